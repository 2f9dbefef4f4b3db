"""Decides whether a service that was found is part of the workload, and how it is. No I/O."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Literal, NamedTuple

from .unit import Unit

State = Literal['running', 'stopped', 'failed', 'restarting']


class Traits(NamedTuple):
    """What a service's unit files say. Only a reload changes it."""

    long_running: bool
    enabled: bool = False
    sockets: tuple[str, ...] = ()


@dataclasses.dataclass(eq=False)
class FoundService:
    unit: Unit
    traits: Traits | None = None
    is_stale: bool = True
    """Whether its traits have to be read again."""
    is_unexplained: bool = True
    """Whether it has stopped since systemd was last asked why."""
    is_needless: bool = False
    """Whether it was skipped, or exited with 0 at once, as a daemon does that has no work."""
    ended_by_itself: bool = False
    state: State | None = None
    """None while it is no part of the workload."""
    _was_disabled: bool = False

    def take_traits(self, traits: Traits) -> None:
        was_enabled = self.traits is not None and self.traits.enabled
        self._was_disabled = not traits.enabled and (was_enabled or self._was_disabled)
        self.traits = traits

    def update(self, active_state: str, sub_state: str, *, has_job: bool) -> bool:
        """Take a new state, and return whether it is another."""
        had_process = self._has_process
        if not self.unit.update(active_state, sub_state, has_job=has_job):
            return False
        self.is_unexplained = True
        if self._has_process and not had_process:
            self.is_needless = self.ended_by_itself = self._was_disabled = False
        elif had_process and not self._has_process:
            self.ended_by_itself = not has_job
        return True

    @property
    def on_demand_sockets(self) -> tuple[str, ...]:
        return self.traits.sockets if self.traits and not self.traits.enabled else ()

    def judge(self, sockets: Mapping[str, Unit]) -> State | None:
        self.state = self._judge(self.traits, sockets) if self.traits else None
        return self.state

    @property
    def _has_process(self) -> bool:
        return self.unit.running and self.unit.sub_state != 'exited'

    def _judge(self, traits: Traits, sockets: Mapping[str, Unit]) -> State | None:
        unit = self.unit
        # One that runs on after its file was deleted is still what it was.
        if not traits.long_running or (unit.load_state != 'loaded' and not unit.running):
            return None
        if unit.restarting:
            return 'restarting'
        if self._has_process:
            return 'running'
        # A failed service stays so while it tries again.
        if unit.active_state == 'failed' or (self.state == 'failed' and not unit.at_rest):
            return 'failed'
        listens = traits.sockets and all(sockets[name].running for name in traits.sockets)
        if listens and (self.ended_by_itself or not traits.enabled):
            return 'running'
        return 'stopped' if self._should_run(traits) else None

    def _should_run(self, traits: Traits) -> bool:
        """One that is not enabled should if it ran, and somebody stopped it without disabling."""
        if self.unit.sub_state == 'exited':  # An init script, which may have started no daemon.
            return self.ended_by_itself
        if traits.enabled:
            return not self.is_needless
        if not self.state or not self.unit.at_rest:
            return self.state is not None
        is_done = self._was_disabled or (self.ended_by_itself and not traits.sockets)
        return not is_done and '@' not in self.unit.name  # Instances come and go.
