"""Decides whether a service that was found is part of the workload, and should run. No I/O."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from typing import Literal, NamedTuple

from ..systemd.conditions import Condition, has_process, judge, step
from ..systemd.unit import Unit

# Why it has no process: somebody stopped it, it ended by itself, or it was skipped or had no work.
Ending = Literal['requested', 'by-itself', 'needless']

# A service that exits with 0 sooner than this is a job, or has found that it is not needed.
SHORT_RUN = 10.0


class Traits(NamedTuple):
    """What a service's unit files say. Only a reload changes it."""

    long_running: bool
    is_daemon: bool = False
    """Whether it forks, reports that it is ready, or is restarted. A job does none of these."""
    enabled: bool = False
    sockets: tuple[str, ...] = ()
    has_enabled_socket: bool = False

    @property
    def wanted(self) -> bool:
        return self.enabled or self.has_enabled_socket


class Member:
    """A service that the filter admits. It counts only while it has a `condition`."""

    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.traits: Traits | None = None
        self.condition: Condition | None = None
        self.ending: Ending | None = None
        self.running_since = math.inf
        self.has_run_long = False
        self._judged_at = -math.inf
        self._was_disabled = False

    @property
    def on_demand_sockets(self) -> tuple[str, ...]:
        return self.traits.sockets if self.traits and not self.traits.enabled else ()

    @property
    def is_settled(self) -> bool:
        """Whether new traits can wait for its next change. If it is enabled anew, they cannot."""
        can_be_enabled = not (self.traits and self.traits.enabled) and '@' not in self.unit.name
        return self.condition == 'running' and not can_be_enabled

    @property
    def changes_at(self) -> float:
        """When its condition will be another if no signal comes."""
        if self.condition == 'restarting':
            return self.unit.restarts.recovers_at
        return math.inf if self._is_slow else self.unit.slow_at

    def take_traits(self, traits: Traits) -> None:
        was_wanted = self.traits is not None and self.traits.wanted
        self._was_disabled = not traits.wanted and (was_wanted or self._was_disabled)
        self.traits = traits

    def update(
        self, active_state: str, sub_state: str, *, has_job: bool, is_answer: bool = False
    ) -> bool:
        """As `Unit.update`."""
        had_process, now = has_process(self.unit), time.monotonic()
        if not self.unit.update(active_state, sub_state, has_job=has_job, is_answer=is_answer):
            return False
        if has_process(self.unit) and not had_process:
            self.ending, self.running_since, self._was_disabled = None, now, False
        elif had_process and not has_process(self.unit):
            self.ending = 'requested' if has_job else 'by-itself'
            self.has_run_long |= now - self.running_since >= SHORT_RUN
        return True

    def judge(self, sockets: Mapping[str, Unit]) -> Condition | None:
        self._judged_at = time.monotonic()
        self.condition = self._judge(self.traits, sockets) if self.traits else None
        return self.condition

    @property
    def _is_slow(self) -> bool:
        return self._judged_at >= self.unit.slow_at

    def _judge(self, traits: Traits, sockets: Mapping[str, Unit]) -> Condition | None:
        unit = self.unit
        # One that runs on after its file was deleted is still what it was.
        if not traits.long_running or (unit.is_absent and not unit.running):
            return None
        listens = traits.sockets and all(sockets[name].running for name in traits.sockets)
        is_idle = listens and (not traits.enabled or self.ending in ('by-itself', 'needless'))
        show_step = self._is_slow and not is_idle
        condition = judge(unit, self.condition, show_step=show_step, needs_process=True)
        if condition != 'stopped':
            return condition
        if is_idle:
            return 'running'
        if step(unit) == 'stopping':  # A quick stop is one change, at its end.
            return self.condition
        if not self._should_run(traits):
            return None
        return 'stopped' if unit.load_state == 'loaded' else 'failed'  # Its file is broken.

    def _should_run(self, traits: Traits) -> bool:
        if self.unit.sub_state == 'exited':  # An init script, which may have started no daemon.
            return self.ending == 'by-itself'
        if traits.wanted:
            return self.ending != 'needless'
        if not self.condition or not self.unit.at_rest:
            return self.condition is not None
        if self._was_disabled or '@' in self.unit.name:  # Instances come and go.
            return False
        is_job = not traits.sockets and not (traits.is_daemon and self.has_run_long)
        return not (is_job and self.ending == 'by-itself')
