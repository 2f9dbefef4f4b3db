"""What is true, and what the charm has yet to be told.

- The generation rises on every change, so a change that is undone is still owed.
- Only an acknowledged snapshot pays a debt, and only debts that the snapshot held.
- Repeats merge: a watch, a timer or a notice key is owed once, however often it changed.

There is no I/O here and the clock is injected, so that all of it can be simulated.
"""

from __future__ import annotations

import dataclasses
import math
import random
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from .. import _reading
from .._names import EVERY_KEY, MAX_PER_UNIT
from .._reading import Reading

# A new daemon waits this long for first readings, so that it kicks once and not once per watch.
# It is what importing the Kubernetes client takes on a busy machine.
SETTLE = 1.5

Kind = Literal['watch', 'timer', 'notice', 'leader-work']


class LimitError(Exception):
    """The unit has as many timers or notices as it may."""


class Change(NamedTuple):
    generation: int
    at: float
    kick_at: float
    """Later than `at` by the watch's jitter."""


class Debt(NamedTuple):
    first: Change
    last: Change


@dataclasses.dataclass
class Timer:
    due: float
    every: float | None


class Notice(NamedTuple):
    times: int
    data: Mapping[str, str]


class Ledger:
    def __init__(self, clock: Callable[[], float], rng: random.Random) -> None:
        self._clock = clock
        self._rng = rng
        self._settled_at = clock() + SETTLE
        self._jitter: dict[str, float] = {}
        # Invariant: acknowledged < debt.last.generation <= generation, for every debt.
        self._debts: dict[tuple[Kind, str], Debt] = {}
        self.generation = 0
        self.acknowledged = 0
        self.readings: dict[str, Reading | None] = {}  # None until the first probe has ended.
        self.timers: dict[str, Timer] = {}
        self.notices: dict[str, Notice] = {}
        self.paused_until: float | None = None
        self.edits = 0  # Rises whenever something changes that must outlive the process.
        # Nobody knows what the daemon before this one still owed.
        self.request_leader_work(EVERY_KEY)
        self.doubted_in = self.generation  # Rises with each `owe_everything`.

    def define(self, name: str, *, jitter: float = 0.0) -> None:
        """Add a watch, or drop the reading of one whose definition changed."""
        self.readings[name] = None
        self._jitter[name] = jitter

    def forget(self, name: str) -> None:
        """Remove a watch. That is a change: the charm may have published its reading."""
        del self.readings[name], self._jitter[name]
        self._owe('watch', name)

    def record(self, name: str, reading: Reading) -> bool:
        """Take a probe's result, and say whether it is a change."""
        if reading == self.readings[name]:
            return False
        self.readings[name] = reading
        self._owe('watch', name, delay=self._rng.uniform(0, self._jitter[name]))
        return True

    def owe_everything(self) -> None:
        """Count every watch as changed, because the charm may have published anything."""
        for name in self.readings:
            self._owe('watch', name)
        self.request_leader_work(EVERY_KEY)
        self.doubted_in = self.generation

    def request_leader_work(self, key: str) -> None:
        self._owe('leader-work', key)

    def schedule(
        self, name: str, *, after: float, every: float | None = None, handling: bool = False
    ) -> None:
        """Arm a timer in place of any of that name. The same `every` keeps its phase."""
        old = self.timers.get(name)
        if old and every is not None and old.every == every:
            return
        if not old and len(self.timers) >= MAX_PER_UNIT:
            raise LimitError(f'cannot schedule {name!r}: the unit has {MAX_PER_UNIT} timers')
        self.cancel(name, handling=handling)
        self.timers[name] = Timer(self._clock() + after, every)
        self.edits += 1

    def cancel(self, name: str, *, handling: bool = False) -> None:
        """Disarm a timer, and forgive a tick that has not been delivered.

        A kick that is `handling` that tick cannot forgive it, since Juju may yet refuse the kick.
        """
        timer = self.timers.pop(name, None)
        debt = self._debts.pop(('timer', name), None)
        if debt and handling:
            self._debts['timer', name] = Debt(debt.first, debt.first)
        if timer or debt:
            self.edits += 1

    def fire(self, name: str) -> None:
        self._owe('timer', name)

    def notify(self, key: str, data: Mapping[str, str], times: int = 1) -> None:
        old = self.notices.get(key)
        if not old and len(self.notices) >= MAX_PER_UNIT:
            raise LimitError(f'cannot take notice {key!r}: {MAX_PER_UNIT} others are undelivered')
        self.notices[key] = Notice(times + (old.times if old else 0), data)
        self._owe('notice', key)
        self.edits += 1

    def pause(self, duration: float = math.inf) -> None:
        self.paused_until = self._clock() + duration
        self.edits += 1

    def resume(self) -> None:
        if self.paused_until is not None:
            self.paused_until = None
            self.edits += 1
            self.owe_everything()  # A hook may have published that kicks are paused.

    def advance(self) -> None:
        """Do what time alone brings about."""
        now = self._clock()
        if self.paused_until is not None and now >= self.paused_until:
            self.resume()
        for name, timer in list(self.timers.items()):
            if timer.due > now:
                continue
            self.fire(name)
            if timer.every is None:
                del self.timers[name]
            else:
                timer.due += timer.every * (1 + (now - timer.due) // timer.every)

    def next_due(self) -> float:
        """Return when `advance` next has something to do."""
        return min([self.paused_until or math.inf, *(t.due for t in self.timers.values())])

    def wanted_at(self, *, newer_than: int = 0, timers: bool = True) -> float:
        """Return when a kick is first wanted for changes past a generation; infinity if never."""
        if not self._debts:
            return math.inf
        times = [math.inf]
        for (kind, _), debt in self._debts.items():
            if kind == 'timer' and not timers:
                continue
            if debt.first.generation > newer_than:
                times.append(debt.first.kick_at)
            elif debt.last.generation > newer_than and kind != 'timer':  # A tick is no news.
                times.append(debt.last.kick_at)
        unread = any(reading is None for reading in self.readings.values())
        return max(min(times), self._settled_at) if unread else min(times)

    def owed(self, kind: Kind) -> dict[str, float]:
        """Return what is owed of one kind, each with when it first became so."""
        return {name: debt.first.at for (of, name), debt in self._debts.items() if of == kind}

    def paid_by(self, generation: int) -> dict[str, float]:
        """Describe what a snapshot held, each with when it first became owed."""
        return {
            _describe(kind, name): debt.first.at
            for (kind, name), debt in self._debts.items()
            if debt.first.generation <= generation
        }

    def snapshot(self, *, retrying: bool = False) -> dict[str, Any]:
        """Return all that one dispatch may see, as JSON.

        A kick that failed may have asked for leader work and done it, all in vain and unseen here.
        """
        return {
            'generation': self.generation,
            'readings': {
                n: _reading.to_json(r) for n, r in self.readings.items() if r is not None
            },
            'changed': self.owed('watch'),
            'in_doubt': self.doubted_in > self.acknowledged,
            'armed': sorted(self.timers),
            'fired': sorted(self.owed('timer')),
            'notices': {key: notice._asdict() for key, notice in self.notices.items()},
            'leader_work': [EVERY_KEY] if retrying else sorted(self.owed('leader-work')),
        }

    def acknowledge(self, generation: int, notices: Mapping[str, int]) -> None:
        """Pay what a snapshot held. A timer's tick is known by the generation that it fired in."""
        if not self.acknowledged < generation <= self.generation:
            return
        self.acknowledged = generation
        for (kind, name), debt in list(self._debts.items()):
            if debt.first.generation > generation:
                continue
            if debt.last.generation > generation:
                self._debts[kind, name] = Debt(debt.last, debt.last)
            else:
                del self._debts[kind, name]
            if kind == 'notice':
                times, data = self.notices.pop(name)
                if (kind, name) in self._debts:
                    self.notices[name] = Notice(times - notices.get(name, 0), data)
            if kind in ('timer', 'notice'):
                self.edits += 1

    def _owe(self, kind: Kind, name: str, *, delay: float = 0.0) -> None:
        self.generation += 1
        now = self._clock()
        change = Change(self.generation, now, now + delay)
        old = self._debts.get((kind, name))
        first = old.first._replace(kick_at=min(old.first.kick_at, now + delay)) if old else change
        self._debts[kind, name] = Debt(first, change)


def _describe(kind: Kind, name: str) -> str:
    if kind == 'leader-work':
        return 'leader work'
    return name if kind == 'watch' else f'{kind} {name}'
