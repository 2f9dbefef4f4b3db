"""What is known of one systemd unit."""

from __future__ import annotations

import dataclasses
import math
import re
import time
from collections.abc import Mapping
from typing import Any

from ..._unit_events import Job, UnitEvent, UnitState
from . import conditions
from .conditions import ABSENT, ACTIVE, AT_REST, SLOW_STEP
from .restarts import Restarts

ROOT = '/org/freedesktop/systemd1'

# How long after a unit has stopped to read why. By then any automatic restart has shown itself.
READ_AFTER_STOP = 0.2

# The sub-states of an automatic restart, after the one in which the unit has ended:
#
#   systemd 252     failed or dead, auto-restart, dead with a job, start
#   254 and later   failed- or dead-before-auto-restart, auto-restart, auto-restart-queued, start
#
# `RestartMode=direct` skips the first of those.
_AWAITS_RESTART = ('auto-restart', 'auto-restart-queued')
# A stop that is asked for ends in one of these, first with its job and then without.
_DEAD = ('dead', 'dead-resources-pinned')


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
    is_wanted: bool = False
    """Whether another unit pulls it in, as when it is enabled. Known only of an instance."""
    has_job: bool = False
    will_stay_down: bool = False
    """Whether it is stopping, and its job is known to be a stop and no restart."""
    was_seen_up: bool = False
    never_started: bool = False
    slow_at: float = math.inf
    """While it starts or stops, when that counts as slow."""
    restarts: Restarts = dataclasses.field(default_factory=Restarts)
    _quit_starting: bool = False  # Whether it went straight from starting to dead.

    @property
    def running(self) -> bool:
        return self.active_state in ACTIVE

    @property
    def at_rest(self) -> bool:
        return self.active_state in AT_REST

    @property
    def is_absent(self) -> bool:
        return self.load_state in ABSENT

    @property
    def keeps_restarting(self) -> bool:
        return time.monotonic() < self.restarts.recovers_at

    @property
    def awaits_restart(self) -> bool:
        return self.sub_state in _AWAITS_RESTART

    @property
    def is_umbrella(self) -> bool:
        return self.running and self.has_no_process

    def state(self, label: str = '') -> UnitState:
        # The cleanup after a crash has no job.
        is_changing = self.has_job and not self.running and not self.will_stay_down
        return UnitState(
            'active' if self.running else self.active_state,
            is_down=conditions.is_down(self),
            label=label or self.load_state,
            has_stop_job=self.has_job and self.active_state == 'deactivating',
            keeps_restarting=self.keeps_restarting,
            was_seen_up=self.was_seen_up,
            never_started=self.never_started,
            is_changing_on_request=is_changing and not self.restarts.is_under_way,
        )

    def event(self, properties: Mapping[str, Any]) -> UnitEvent:
        """Describe a signal. Call this before `update` takes it."""
        active_state, sub_state = properties['ActiveState'], properties['SubState']
        is_starting = active_state in ACTIVE or sub_state.startswith('start')
        job = self._job(active_state, sub_state, has_job=has_job(properties))
        was_in_use = not self.at_rest and not self.sub_state.startswith('start')  # No one-shot.
        has_ended = was_in_use and active_state == 'inactive' and not has_job(properties)
        stopped_at = properties.get('ActiveExitTimestamp', 0) / 1e6 if self.running else 0
        return UnitEvent(self.name, job, is_starting, has_ended, stopped_at or time.time())

    def update(
        self, active_state: str, sub_state: str, *, has_job: bool, is_answer: bool = False
    ) -> bool:
        """Take the state from a signal or from an answer, and return whether it is another."""
        self.has_job = has_job
        self.will_stay_down &= has_job and active_state == 'deactivating'
        if active_state == 'inactive' and has_job:
            active_state = 'activating'  # A restart passes through inactive.
        is_new = (active_state, sub_state) != (self.active_state, self.sub_state)
        if is_new:
            self._enter(active_state, sub_state)
        # A signal may show a unit at rest on its way to a restart. An answer never does.
        if is_answer and self.at_rest:
            self.restarts.forget()
        return is_new

    def _enter(self, active_state: str, sub_state: str) -> None:
        now, step = time.monotonic(), conditions.step(self)
        if self.active_state:
            self._count_restarts(active_state, sub_state, now)
        if active_state != 'inactive':
            self.was_seen_up, self.never_started = True, False
        if active_state == 'active':  # A reload has a sub-state of its own.
            self.has_no_process = sub_state == 'exited' or self.name.endswith('.target')
        self.active_state, self.sub_state, self.exited_cleanly = active_state, sub_state, False
        if (next_step := conditions.step(self)) != step:
            self.slow_at = now + SLOW_STEP if next_step else math.inf
        if self.running and self.load_state == 'not-found':
            self.load_state = 'loaded'  # A transient unit comes with no reload.

    def _count_restarts(self, active_state: str, sub_state: str, now: float) -> None:
        """Go by the states, since systemd's count has no times and other starts reset it."""
        # One that exits with 0 as it starts is dead with a job too, though nobody stopped it.
        was_stopped = self.sub_state in (*_AWAITS_RESTART, *_DEAD) and not self._quit_starting
        if active_state == 'inactive' and was_stopped:
            self.restarts.forget()
        self._quit_starting = conditions.step(self) == 'starting' and sub_state in _DEAD
        if (active_state in ACTIVE) != self.running:
            (self.restarts.stop if self.running else self.restarts.start)(now)
        # After an outage of the bus, the first that is seen of a restart may be its queued job.
        if sub_state in _AWAITS_RESTART and self.sub_state not in ('auto-restart', sub_state):
            self.restarts.restart()

    def _job(self, active_state: str, sub_state: str, *, has_job: bool) -> Job | None:
        if self.at_rest:
            leaves_rest = has_job or active_state not in AT_REST
            return 'start' if leaves_rest and not sub_state.startswith('auto-restart') else None
        return 'stop' if self.running and has_job and active_state not in ACTIVE else None


def has_job(properties: Mapping[str, Any]) -> bool:
    return 'Job' in properties and bool(properties['Job'][0])


def path_of(name: str) -> str:
    return f'{ROOT}/unit/' + re.sub(r'^\d|[^A-Za-z0-9]', lambda c: f'_{ord(c[0]):02x}', name)


def name_of(path: str) -> str:
    return re.sub(r'_([0-9a-f]{2})', lambda c: chr(int(c[1], 16)), path.rpartition('/')[2])
