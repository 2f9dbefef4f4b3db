"""Decides whether a service that was found is part of the workload, and should run. No I/O."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from typing import Literal, NamedTuple

from ..._unit_events import UnitState
from ..systemd.conditions import Condition, has_process, judge, step
from ..systemd.unit import Unit
from .memory import Memory
from .vitals.services import LASTING, RunningService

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
    is_one_shot: bool = False
    """Whether it is at work for as long as it is active, even with no process."""
    is_setup: bool = False
    """Whether it is a one-shot with no stop command, which may well leave nothing running."""

    @property
    def wanted(self) -> bool:
        return self.enabled or self.has_enabled_socket


class Member:
    """A service that the filter admits. It counts only while it has a `condition`."""

    def __init__(self, unit: Unit, memory: Memory | None = None) -> None:
        self.unit = unit
        self._memory = memory or Memory()
        self.traits: Traits | None = None
        self.condition: Condition | None = None
        self.ending: Ending | None = None
        self.running_since = math.inf
        self.has_run_long = False
        self.never_ran = False
        """Whether systemd has started neither it nor its sockets since the machine booted."""
        self.running: RunningService | None = None
        """While it is up, where its processes are, once that has been read."""
        self.stays_inactive = False
        """Whether it is inactive, or has only been given a job since it was."""
        self.is_read = False
        """Whether systemd has been asked about it since its state last changed."""
        self._has_process = False
        self._judged_at = -math.inf
        self._was_disabled = False

    @property
    def is_up(self) -> bool:
        return self.unit.running if self.traits and self.traits.is_one_shot else self._has_process

    @property
    def has_lasted(self) -> bool:
        return self.unit.name in self._memory.lasted

    @property
    def is_retired(self) -> bool:
        """Whether it is remembered, but has been removed or disabled, or has done its work."""
        is_known = self.traits and (self.traits.long_running or self.unit.is_absent)
        return bool(self.has_lasted and is_known and not self.condition and self.unit.at_rest)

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
        """When its condition will be another, or it will have lasted, if no signal comes."""
        if self.condition == 'restarting':
            return self.unit.restarts.recovers_at
        return min(self._lasts_at, math.inf if self._is_slow else self.unit.slow_at)

    def state(self) -> UnitState:
        is_unused = self.condition == 'stopped' and self.never_ran and not self.has_lasted
        has_quit = self.ending == 'by-itself' and self.unit.active_state == 'inactive'
        may_be_needless = has_quit and not (self.is_read or self.has_run_long or self.has_lasted)
        state = self.unit.state(self.condition or '')
        return state._replace(is_unused=is_unused, may_be_needless=may_be_needless)

    def forget(self) -> bool:
        """Do not expect it until it runs again. Return whether it was missed."""
        if self.condition in (None, 'running'):
            return False
        self._memory.lasted.discard(self.unit.name)
        self._memory.forgotten.add(self.unit.name)
        self.condition, self.has_run_long = None, False
        return True

    def note_intended_stop(self) -> None:
        self._memory.lasted.discard(self.unit.name)
        if self.running_since == math.inf and self.condition == 'stopped':
            self.condition = None  # Unless it is enabled, only the memory made it count.

    def take_traits(self, traits: Traits) -> None:
        was_wanted = self.traits is not None and self.traits.wanted
        self._was_disabled = not traits.wanted and (was_wanted or self._was_disabled)
        self.traits = traits
        if self.is_up:  # A one-shot is known for one only now.
            self.running_since = min(self.running_since, time.monotonic())

    def update(
        self, active_state: str, sub_state: str, *, has_job: bool, is_answer: bool = False
    ) -> bool:
        """As `Unit.update`."""
        was_up, was_active, now = self.is_up, self.unit.running, time.monotonic()
        if not self.unit.update(active_state, sub_state, has_job=has_job, is_answer=is_answer):
            return False
        self.is_read = False
        self.stays_inactive = active_state == 'inactive' and (self.stays_inactive or not has_job)
        # A reload says nothing of whether an init script's daemon is there.
        if not (was_active and self.unit.running and active_state != 'active'):
            self._has_process = has_process(self.unit)
        if self.is_up and not was_up:
            self.ending, self.running_since, self._was_disabled = None, now, False
        elif was_up and not self.is_up:
            self.ending = 'requested' if has_job and not self.unit.running else 'by-itself'
            self.running = None
            self.has_run_long |= now - self.running_since >= SHORT_RUN
        return True

    def judge(self, sockets: Mapping[str, Unit]) -> Condition | None:
        self._judged_at = time.monotonic()
        condition = self._judge(self.traits, sockets) if self.traits else None
        if condition == 'running':
            self._memory.forgotten.discard(self.unit.name)
            self.never_ran = False
        self.condition = None if self.unit.name in self._memory.forgotten else condition
        # systemd keeps no sure sign that an init script has had a daemon.
        has_lost_daemon = self.condition == 'stopped' and self.unit.running and self.ending
        if self._judged_at >= self._lasts_at or has_lost_daemon:
            self._memory.lasted.add(self.unit.name)
        return self.condition

    @property
    def _lasts_at(self) -> float:
        is_new = self.condition == 'running' and self.is_up and not self.has_lasted
        return self.running_since + LASTING if is_new else math.inf

    @property
    def _is_slow(self) -> bool:
        return self._judged_at >= self.unit.slow_at

    def _judge(self, traits: Traits, sockets: Mapping[str, Unit]) -> Condition | None:
        unit = self.unit
        # One that runs on after its file was deleted is still what it was.
        if not traits.long_running or (unit.is_absent and not unit.running):
            return None
        # Many a machine has a one-shot that fails at every boot, and is none the worse.
        if traits.is_setup and self.running_since == math.inf and not self.has_lasted:
            return None
        listens = traits.sockets and all(sockets[name].running for name in traits.sockets)
        is_idle = listens and (not traits.enabled or self.ending in ('by-itself', 'needless'))
        show_step = self._is_slow and not is_idle
        condition = judge(unit, self.condition, show_step=show_step)
        if condition == 'running' and not self.is_up:
            condition = 'stopped'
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
        has_served = self.has_run_long or self.has_lasted
        if self.unit.running:  # An init script, which may have started no daemon.
            return self.ending == 'by-itself' or has_served
        if traits.wanted:  # A one-shot may be meant for the first boot alone.
            return self.ending != 'needless' or (self.has_lasted and not traits.is_one_shot)
        is_expected = self.condition is not None or (self.has_lasted and not traits.is_setup)
        if not is_expected or not self.unit.at_rest:
            return is_expected
        is_passing = '@' in self.unit.name and not (self.has_lasted or traits.is_one_shot)
        if self._was_disabled or is_passing:  # Instances come and go.
            return False
        is_job = not traits.sockets and not (traits.is_daemon and has_served)
        return not (is_job and self.ending == 'by-itself')
