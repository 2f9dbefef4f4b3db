"""Which of the watches' problems somebody has to look at. The first rule that fits decides.

1. A service that a charm has stopped, or that has never run, is down on purpose.
2. An alarm stands until its problem ends.
3. While the charm is being set up or the machine boots, or if a watch cannot tell, it waits.
4. A start or a restart that was asked for is in progress, and so are a shutdown and a package
   manager's work. After a minute of that, it waits. A package manager hides no crash.
5. A service that systemd restarts by itself, or that is stopping, has half a second.
6. Anything else is an alarm.

There is no I/O here and the clock is injected.
"""

from __future__ import annotations

import enum
import functools
import math
from collections.abc import Callable, Set
from typing import Protocol

from .._protocol.settings import Spec
from .._unit_events import SHUTDOWN, UnitEvent, UnitState
from .courier import POLL_PERIOD
from .followed_services import Units, snaps_of
from .ledger import Ledger
from .own_stops import OwnStops
from .pacer_inputs import Answer
from .problems import Problem, problems_of

QUICK_RESTART = 0.5
LASTING = 60.0
# A watch that fails this soon after a service was told to stop or start may be probing it.
_SAME_CAUSE = 2.0
# What a charm may set up only after a relation or a bootstrap.
_SET_UP_LATER = ('snap', 'k8sd', 'kube-')
# Every rollout has pods that are not ready yet.
_ROLLED_OUT = ('kube-pods', 'k8sd-features')


class Level(enum.IntEnum):
    ON_PURPOSE = enum.auto()
    IN_PROGRESS = enum.auto()
    WAITING = enum.auto()
    UNDECIDED = enum.auto()
    ALARM = enum.auto()


class RunningWatch(Protocol):
    def units(self) -> Units: ...

    def note_intended_stop(self, service: str) -> None: ...


class Machine(Protocol):
    def in_real_hook(self, stopped_at: float, /) -> Answer: ...

    def package_work(self, snaps: Set[str], /) -> str | None: ...


class Alarms:
    def __init__(
        self,
        ledger: Ledger,
        own_stops: dict[str, list[str]],
        machine: Machine,
        clock: Callable[[], float],
        *,
        after_reboot: bool,
    ) -> None:
        self._ledger = ledger
        self._package_work = functools.cache(machine.package_work)  # For one step.
        self._clock = clock
        self._stops = OwnStops(own_stops, machine.in_real_hook, clock)
        self._boot_ends = clock() + LASTING if after_reboot else -math.inf
        self._watches: dict[str, tuple[str, RunningWatch]] = {}
        self._was_ready: set[str] = set()
        self._snaps: set[str] = set()
        self._job_at = -math.inf
        self._is_shutting_down = False
        self._began: dict[tuple[str, str], float] = {}
        self._follows_job: set[tuple[str, str]] = set()
        self._standing: set[tuple[str, str]] = set()
        self._levels: dict[Problem, Level] = {}
        self.is_set_up: bool | None = True
        """Whether the charm has started. None until that is known."""
        self.awaits_job = False
        """Whether a start or a restart is about to show whether there is a fault."""
        self.due_at = math.inf
        """When to call `step` again at the latest."""

    @property
    def raised(self) -> list[Problem]:
        """Without those of a Service or a Snap watch that repeat one of a Workload."""
        alarms = self.at_level(Level.ALARM)
        named = {each.service for each in alarms if each.service}
        return [each for each in alarms if not (named and self._repeats(each, named))]

    def at_level(self, level: Level) -> list[Problem]:
        return [problem for problem, its_level in self._levels.items() if its_level is level]

    def began(self, problem: Problem) -> float:
        return self._began[problem.key]

    def attach(self, name: str, spec: Spec, running: RunningWatch) -> None:
        self._watches = {n: each for n, each in self._watches.items() if self._is_defined(n)}
        self._watches[name] = spec['kind'], running
        self._was_ready.discard(name)
        self._snaps |= {spec['name']} if spec['kind'] == 'snap' else set[str]()

    def note_event(self, watch: str, event: UnitEvent) -> None:
        if event.unit == SHUTDOWN:
            self._is_shutting_down = event.job is not None
            return
        self._stops.note_event(watch, event, self._watches[watch][1].note_intended_stop)
        self._snaps |= snaps_of([event.unit])
        if event.job:
            self._job_at = self._clock()

    def note_change(self, watch: str) -> None:
        if watch not in self._watches:
            return
        if self._ledger.readings[watch]:
            self._was_ready.add(watch)
            self._stops.note_recovery(watch)
        is_booting = self._clock() < self._boot_ends
        for name, state in self._watches[watch][1].units().items():
            # It may have been started, and at boot have crashed too, before the daemon ran.
            has_run = state.active_state == 'active' or (is_booting and state.has_failed)
            if has_run and name not in self._stops.told_to_stop:
                self._stops.note_start(name)

    def step(self) -> None:
        now = self._clock()
        self._package_work.cache_clear()
        self._stops.take_answers()
        self.awaits_job = False
        undecided, levels = self._stops.undecided, dict[Problem, Level]()
        for watch, reading in self._ledger.readings.items():
            if reading is None or reading.ready or watch not in self._watches:
                continue
            kind, running = self._watches[watch]
            units = running.units()
            for problem in problems_of(watch, kind, reading, units):
                self._note_beginning(problem, now)
                level = self._judge(problem, kind, units, undecided)
                is_long = level is Level.IN_PROGRESS and now >= self.began(problem) + LASTING
                if (state := units.get(problem.service)) and state.is_changing_on_request:
                    self.awaits_job = now < self._job_at + LASTING
                levels[problem] = Level.WAITING if is_long else level
        self._levels, keys = levels, {each.key for each in levels}
        self._began = {key: at for key, at in self._began.items() if key in keys}
        self._follows_job &= keys
        standing = [p for p in self.at_level(Level.ALARM) if self._stands(p, now)]
        self._standing = {p.key for p in standing}
        self._standing |= {(p.watch, p.fault[1]) for p in standing if p.fault and p.fault[1]}
        self.due_at = self._next_step(now, is_asking=bool(undecided))

    def _repeats(self, alarm: Problem, services: Set[str]) -> bool:
        if alarm.watch not in self._watches:
            return False
        kind, running = self._watches[alarm.watch]
        return kind in ('service', 'snap') and not services.isdisjoint(running.units())

    def _stands(self, alarm: Problem, now: float) -> bool:
        """A crash looks like a stop for a moment before systemd says that it will restart it."""
        is_old = alarm.key in self._standing or now >= self.began(alarm) + QUICK_RESTART
        return is_old or alarm.fault is not None

    def _is_defined(self, watch: str) -> bool:
        return watch in self._ledger.readings

    def _note_beginning(self, problem: Problem, now: float) -> None:
        if problem.key not in self._began:
            self._began[problem.key] = now
            if not problem.service and not problem.fault and self._is_job_at_work(now):
                self._follows_job.add(problem.key)

    def _is_job_at_work(self, now: float) -> bool:
        running = (each for name, (_, each) in self._watches.items() if self._is_defined(name))
        states = (state for each in running for state in each.units().values())
        return now < self._job_at + _SAME_CAUSE or any(s.is_changing_on_request for s in states)

    def _next_step(self, now: float, *, is_asking: bool) -> float:
        ends = [at + wait for at in self._began.values() for wait in (QUICK_RESTART, LASTING)]
        ends.append(self._boot_ends)
        levels = {*self._levels.values()}
        if is_asking or levels & {Level.IN_PROGRESS, Level.UNDECIDED}:
            ends.append(now + (POLL_PERIOD / 5 if Level.UNDECIDED in levels else POLL_PERIOD))
        return min((at for at in ends if at > now), default=math.inf)

    def _judge(self, problem: Problem, kind: str, units: Units, undecided: Set[str]) -> Level:
        if state := units.get(problem.service):
            return self._judge_service(problem, problem.service, state, undecided)
        reading = self._ledger.readings[problem.watch]
        if reading is not None and reading.state == 'unknown':
            return Level.WAITING
        if kind == 'workload' and not (problem.service or problem.fault):
            return Level.ON_PURPOSE  # It has found no service, as before one is installed.
        # A snap has spare services, which say nothing of why its watch is not ready.
        levels = [
            self._judge_service(problem, name, state, undecided)
            for name, state in (units.items() if kind != 'workload' else ())
            if state.active_state != 'active' or state.keeps_restarting
            if state.was_seen_up or state.is_unused or name in self._stops
        ]
        return max(levels) if levels else self._judge_watch(problem, kind, undecided)

    def _judge_service(
        self, problem: Problem, name: str, state: UnitState, undecided: Set[str]
    ) -> Level:
        now = self._clock()
        if name in self._stops or state.is_unused:
            return Level.ON_PURPOSE
        if problem.key in self._standing:
            return Level.ALARM
        if self._is_shutting_down:
            return Level.IN_PROGRESS
        if not self.is_set_up:
            return Level.UNDECIDED if self.is_set_up is None else Level.WAITING
        # At boot a server often fails and is tried again, until its network or its peer is there.
        is_changing = state.active_state not in ('inactive', 'failed', 'active')
        if now < self._boot_ends and (is_changing or not state.was_seen_up):
            return Level.WAITING
        if state.keeps_restarting:
            return Level.ALARM
        if state.is_changing_on_request:
            return Level.IN_PROGRESS
        if name in undecided or state.may_be_needless:
            return Level.UNDECIDED
        has_died = state.has_failed or state.active_state == 'active'  # An init script stays so.
        has_crashed = has_died and name not in self._stops.told_to_stop
        if not has_crashed and self._package_work(frozenset(snaps_of([name]))):
            return Level.IN_PROGRESS
        if is_changing and now < self.began(problem) + QUICK_RESTART:
            return Level.UNDECIDED
        return Level.ALARM

    def _judge_watch(self, problem: Problem, kind: str, undecided: Set[str]) -> Level:
        """For a problem that is not a service's being down."""
        now, began = self._clock(), self.began(problem)
        if problem.key in self._standing:
            return Level.ALARM
        if not problem.fault:
            self._stops.blame(problem.watch, since=began - LASTING)  # A polled watch is late.
            if self._stops.explains(problem.watch):
                return Level.ON_PURPOSE
        if self._is_shutting_down:
            return Level.IN_PROGRESS
        if not self.is_set_up:
            return Level.UNDECIDED if self.is_set_up is None else Level.WAITING
        is_starting = now < self._boot_ends or kind.startswith(_SET_UP_LATER)
        if is_starting and kind != 'workload' and problem.watch not in self._was_ready:
            return Level.WAITING
        if kind in _ROLLED_OUT and now < began + LASTING:
            return Level.WAITING
        if problem.key in self._follows_job and now < began + LASTING:
            return Level.UNDECIDED if undecided else Level.IN_PROGRESS
        is_excusable = not problem.fault or problem.fault[0] == 'port'
        may_be_upgrade = is_excusable and now < began + LASTING
        is_upgrade = may_be_upgrade and self._package_work(frozenset(self._snaps))
        return Level.IN_PROGRESS if is_upgrade else Level.ALARM
