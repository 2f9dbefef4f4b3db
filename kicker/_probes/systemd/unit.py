"""What is known of one systemd unit."""

from __future__ import annotations

import dataclasses
import re
import time
from collections.abc import Mapping
from typing import Any

from ..._unit_events import Job, UnitEvent, UnitState
from .restarts import Restarts

ROOT = '/org/freedesktop/systemd1'

_RUNNING = ('active', 'reloading', 'refreshing')
_BETWEEN_RUNS = ('auto-restart', 'auto-restart-queued', 'dead')


@dataclasses.dataclass(eq=False)
class Unit:
    name: str
    path: str
    """Where its signals come from. For an alias that is the real unit's path."""
    active_state: str = ''
    """Empty until systemd has answered."""
    sub_state: str = ''
    load_state: str = ''
    parts: tuple[Unit, ...] = ()
    """The units that it pulls in, and that are ``PartOf=`` it."""
    has_no_process: bool = False
    """Whether it is a target or a one-shot, so that only its parts can tell how it is."""
    runs_once: bool = False
    """Whether it is a one-shot that is inactive when it has succeeded. Known only of a part."""
    skipped: bool = False
    """Whether it did not start because a ``Condition`` was not met."""
    exited_cleanly: bool = False
    """Whether it is inactive because it exited with 0, and not because it was stopped."""
    has_job: bool = False
    was_seen_up: bool = False
    never_started: bool = False
    restarts: Restarts = dataclasses.field(default_factory=Restarts)

    @property
    def running(self) -> bool:
        return self.active_state in _RUNNING

    @property
    def at_rest(self) -> bool:
        return self.active_state in ('inactive', 'failed')

    @property
    def is_absent(self) -> bool:
        return self.load_state in ('not-found', 'masked')

    @property
    def restarting(self) -> bool:
        """Whether it keeps restarting, even if it runs at this moment."""
        return time.monotonic() < self.restarts.recovers_at

    @property
    def is_umbrella(self) -> bool:
        return self.running and self.has_no_process

    def state(self, label: str = '') -> UnitState:
        has_stop_job = self.has_job and self.active_state == 'deactivating'
        facts = has_stop_job, self.restarting, self.was_seen_up, self.never_started
        return UnitState(self.active_state, label or self.load_state, *facts)

    def event(self, properties: Mapping[str, Any]) -> UnitEvent:
        """Describe a signal. Call this before `update` takes it."""
        active_state, sub_state = properties['ActiveState'], properties['SubState']
        is_starting = active_state in _RUNNING or sub_state.startswith('start')
        job = self._job(active_state, sub_state, has_job=has_job(properties))
        was_in_use = not self.at_rest and not self.sub_state.startswith('start')  # No one-shot.
        has_ended = was_in_use and active_state == 'inactive' and not has_job(properties)
        stopped_at = properties.get('ActiveExitTimestamp', 0) / 1e6 if self.running else 0
        return UnitEvent(self.name, job, is_starting, has_ended, stopped_at or time.time())

    def update(self, active_state: str, sub_state: str, *, has_job: bool) -> bool:
        """Take a new state, and return whether it is another."""
        self.has_job = has_job
        if active_state == 'inactive' and has_job:
            active_state = 'activating'  # A restart passes through inactive.
        if (active_state, sub_state) == (self.active_state, self.sub_state):
            return False
        was_running, known = self.running, bool(self.active_state)
        restarts = sub_state == 'auto-restart' != self.sub_state
        if active_state == 'inactive' and self.sub_state in _BETWEEN_RUNS:
            self.restarts.forget()  # It was stopped while it waited to restart.
        if active_state != 'inactive':
            self.was_seen_up, self.never_started = True, False
        if active_state == 'active':  # A reload has a sub-state of its own.
            self.has_no_process = sub_state == 'exited' or self.name.endswith('.target')
        self.active_state, self.sub_state, self.exited_cleanly = active_state, sub_state, False
        if known and self.running != was_running:
            (self.restarts.start if self.running else self.restarts.stop)(time.monotonic())
        if known and restarts:
            self.restarts.restart()
        if self.running and self.load_state == 'not-found':
            self.load_state = 'loaded'  # A transient unit comes with no reload.
        return True

    def _job(self, active_state: str, sub_state: str, *, has_job: bool) -> Job | None:
        if self.at_rest:
            leaves_rest = has_job or active_state not in ('inactive', 'failed')
            return 'start' if leaves_rest and not sub_state.startswith('auto-restart') else None
        return 'stop' if self.running and has_job and active_state not in _RUNNING else None


def has_job(properties: Mapping[str, Any]) -> bool:
    return 'Job' in properties and bool(properties['Job'][0])


def path_of(name: str) -> str:
    return f'{ROOT}/unit/' + re.sub(r'^\d|[^A-Za-z0-9]', lambda c: f'_{ord(c[0]):02x}', name)


def name_of(path: str) -> str:
    return re.sub(r'_([0-9a-f]{2})', lambda c: chr(int(c[1], 16)), path.rpartition('/')[2])
