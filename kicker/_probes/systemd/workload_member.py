"""Decides whether a service that was found is part of the workload, and how it is. No I/O."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from typing import Literal, NamedTuple

from .unit import Unit

State = Literal['starting', 'running', 'stopping', 'stopped', 'failed', 'restarting']
# Why it has no process: somebody stopped it, it ended by itself, or it was skipped or had no work.
Ending = Literal['requested', 'by-itself', 'needless']

# A service that exits with 0 sooner than this is a job, or has found that it is not needed.
SHORT_RUN = 10.0
# A server may answer from early in its start until the end of its stop, so both ends of those are
# changes. But one that takes less than this is a single change.
_QUICK = 0.1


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
    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.traits: Traits | None = None
        self.state: State | None = None  # None while it is no part of the workload.
        self.ending: Ending | None = None
        self.running_since = math.inf
        self.has_run_long = False
        self._slow_at = math.inf  # While it starts or stops, when that counts as slow.
        self._judged_slow = self._was_disabled = False

    @property
    def on_demand_sockets(self) -> tuple[str, ...]:
        return self.traits.sockets if self.traits and not self.traits.enabled else ()

    @property
    def is_settled(self) -> bool:
        """Whether new traits can wait for its next change. If it is enabled anew, they cannot."""
        can_be_enabled = not (self.traits and self.traits.enabled) and '@' not in self.unit.name
        return self.state == 'running' and not can_be_enabled

    @property
    def changes_at(self) -> float:
        """When its state will be another if no signal comes."""
        if self.state == 'restarting':
            return self.unit.restarts.recovers_at
        return math.inf if self._judged_slow else self._slow_at

    def take_traits(self, traits: Traits) -> None:
        was_wanted = self.traits is not None and self.traits.wanted
        self._was_disabled = not traits.wanted and (was_wanted or self._was_disabled)
        self.traits = traits

    def update(self, active_state: str, sub_state: str, *, has_job: bool) -> bool:
        """Take a new state, and return whether it is another."""
        had_process, phase, now = self._has_process, self._phase, time.monotonic()
        if not self.unit.update(active_state, sub_state, has_job=has_job):
            return False
        if self._phase != phase:
            self._slow_at, self._judged_slow = now + _QUICK if self._phase else math.inf, False
        if self._has_process and not had_process:
            self.ending, self.running_since, self._was_disabled = None, now, False
        elif had_process and not self._has_process:
            self.ending = 'requested' if has_job else 'by-itself'
            self.has_run_long |= now - self.running_since >= SHORT_RUN
        return True

    def judge(self, sockets: Mapping[str, Unit]) -> State | None:
        self._judged_slow = time.monotonic() >= self._slow_at
        self.state = self._judge(self.traits, sockets) if self.traits else None
        return self.state

    @property
    def _has_process(self) -> bool:
        return self.unit.running and self.unit.sub_state != 'exited'

    @property
    def _phase(self) -> Literal['starting', 'stopping'] | None:
        if self.unit.active_state == 'deactivating':
            return 'stopping'
        return 'starting' if self.unit.sub_state.startswith('start') else None

    def _judge(self, traits: Traits, sockets: Mapping[str, Unit]) -> State | None:
        unit = self.unit
        # One that runs on after its file was deleted is still what it was.
        if not traits.long_running or (unit.is_absent and not unit.running):
            return None
        if unit.restarting:
            return 'restarting'
        if self._has_process:
            return 'running'
        listens = traits.sockets and all(sockets[name].running for name in traits.sockets)
        is_idle = listens and (not traits.enabled or self.ending in ('by-itself', 'needless'))
        if self._phase and self._judged_slow and not is_idle:
            return self._phase
        # A failed service stays so while it tries again.
        if unit.active_state == 'failed' or (self.state == 'failed' and not unit.at_rest):
            return 'failed'
        if is_idle:
            return 'running'
        if self._phase == 'stopping':
            return self.state
        if not self._should_run(traits):
            return None
        return 'stopped' if unit.load_state == 'loaded' else 'failed'  # Its file is broken.

    def _should_run(self, traits: Traits) -> bool:
        if self.unit.sub_state == 'exited':  # An init script, which may have started no daemon.
            return self.ending == 'by-itself'
        if traits.wanted:
            return self.ending != 'needless'
        if not self.state or not self.unit.at_rest:
            return self.state is not None
        if self._was_disabled or '@' in self.unit.name:  # Instances come and go.
            return False
        is_job = not traits.sockets and not (traits.is_daemon and self.has_run_long)
        return not (is_job and self.ending == 'by-itself')
