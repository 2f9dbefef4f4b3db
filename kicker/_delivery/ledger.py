"""The current readings, timers and notices, and which of them the charm has not seen.

- The generation rises on every change, so a change that is undone is still pending.
- Only an acknowledged snapshot clears a pending change, and only one that the snapshot held.
- Repeats merge: a watch, a timer or a notice key is pending once, however often it changed.

There is no I/O here and the clock is injected, so that all of it can be simulated.
"""

from __future__ import annotations

import dataclasses
import math
import random
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from .. import _reading
from .._json import ReadingJson
from .._names import DEFERRED, EVERY_KEY, MAX_PER_UNIT, OWN_TIMERS, LimitError
from .._protocol.messages import LedgerSnapshot, NoticeJson, PrincipalField, Transitions
from .._protocol.notices import limit_for, refusal, sender_of
from .._protocol.settings import as_text
from .._reading import Reading
from .baselines import Baselines

# A new daemon waits this long for first readings, so that it kicks once and not once per watch.
# It leaves time for a TLS handshake and a list of nodes on a busy machine.
SETTLE = 1.5

# Users' notices that a kick left out are offered again after this long, doubling to the second.
_FIRST_NOTICE_DELAY, _MAX_NOTICE_DELAY = 1.0, 60.0

Kind = Literal['watch', 'timer', 'notice', 'leader-work', 'principal']


class Change(NamedTuple):
    generation: int
    at: float
    kick_at: float
    """Later than `at` by the watch's jitter."""


class Pending(NamedTuple):
    """The undelivered changes of one watch, timer or notice key."""

    first: Change
    last: Change


@dataclasses.dataclass
class ArmedTimer:
    due: float
    every: float | None
    jitter: float = 0.0
    data: Mapping[str, Any] | None = None


class Notice(NamedTuple):
    times: int
    data: Mapping[str, str]

    def to_json(self) -> NoticeJson:
        return {'times': self.times, 'data': self.data}


class Ledger:
    def __init__(self, clock: Callable[[], float], rng: random.Random) -> None:
        self._clock = clock
        self._rng = rng
        self._settled_at = clock() + SETTLE
        self._jitter: dict[str, float] = {}
        # Invariant: acknowledged < last.generation <= generation, for each of these.
        self._pending: dict[tuple[Kind, str], Pending] = {}
        self.generation = 0
        self.acknowledged = 0
        self.acknowledged_for_users = 0  # The last that left out no user's notice.
        self._notice_delay = _FIRST_NOTICE_DELAY
        self.readings: dict[str, Reading | None] = {}  # None until the first probe has ended.
        self.baselines = Baselines()
        self.timers: dict[str, ArmedTimer] = {}
        self.tick_data: dict[str, Mapping[str, Any]] = {}  # Of the ticks that are pending.
        self.notices: dict[str, Notice] = {}
        self.paused_until: float | None = None
        self.kicks_by_hand = 0
        self.has_principal = False
        self._principal: dict[PrincipalField, Reading] = {}
        # These rise whenever something changes that must outlive the process.
        self.schedule_edits = self.notice_edits = 0
        # The previous daemon may have left leader work undelivered.
        self.request_leader_work(EVERY_KEY)
        self.resync_generation = self.generation  # Rises with each `mark_all_changed`.

    def define(
        self,
        name: str,
        *,
        jitter: float = 0.0,
        definition: int | None = None,
        subject: int | None = None,
    ) -> None:
        """Add a watch, or drop the reading of one whose definition changed.

        Without the digest of a `definition`, it gets no baseline.
        """
        self.readings[name] = None
        self._jitter[name] = jitter
        self.baselines.define(name, definition, subject)

    def forget(self, name: str) -> None:
        """Remove a watch. That is a change: the charm may have published its reading."""
        del self.readings[name], self._jitter[name]
        self.baselines.forget(name)
        self._mark_pending('watch', name)

    def record(
        self, name: str, reading: Reading, *, provisional: bool = False, passing: bool = False
    ) -> bool:
        """Take a probe's result, and say whether it is a change.

        The same reading is one if it has stopped being provisional, and so makes a transition.
        """
        was_known = self.baselines.known(name) is not None
        self.baselines.record(name, reading, provisional=provisional, passing=passing)
        if reading == self.readings[name] and (was_known or self.baselines.known(name) is None):
            return False
        self.readings[name] = reading
        self._mark_pending('watch', name, delay=self._rng.uniform(0, self._jitter[name]))
        return True

    def record_principal(self, field: PrincipalField, reading: Reading | None) -> bool:
        """Set or clear what a subordinate is told of its principal. Say if that is a change."""
        if is_new := self.show_principal(field, reading):
            self.mark_principal(field)
        return is_new

    def show_principal(self, field: PrincipalField, reading: Reading | None) -> bool:
        """As `record_principal`, but only for hooks that run anyway."""
        if reading == self._principal.get(field):
            return False
        if reading is None:
            del self._principal[field]
        else:
            self._principal[field] = reading
        return True

    def mark_principal(self, field: PrincipalField) -> None:
        self._mark_pending('principal', field)

    def mark_all_changed(self) -> None:
        """Count every watch as changed, because the charm may have published anything."""
        for name in self.readings:
            self._mark_pending('watch', name)
        self.request_leader_work(EVERY_KEY)
        self.resync_generation = self.generation

    def request_leader_work(self, key: str) -> None:
        self._mark_pending('leader-work', key)

    def schedule(
        self,
        name: str,
        *,
        after: float,
        every: float | None = None,
        jitter: float = 0.0,
        data: Mapping[str, Any] | None = None,
        handling: bool = False,
    ) -> None:
        """Arm a timer in place of any of that name. The same period and jitter keep its phase."""
        old = self.timers.get(name)
        if old and every is not None and (old.every, old.jitter) == (every, jitter):
            if as_text(old.data) != as_text(data):
                old.data = data
                self.schedule_edits += 1
            return
        if not old and name != DEFERRED and len(self.timers.keys() - {DEFERRED}) >= MAX_PER_UNIT:
            raise LimitError(f'cannot schedule {name!r}: the unit has {MAX_PER_UNIT} timers')
        self.cancel(name, handling=handling)
        delay = self._rng.uniform(0, jitter) if jitter else 0.0
        self.timers[name] = ArmedTimer(self._clock() + after + delay, every, jitter, data)
        self.schedule_edits += 1

    def cancel(self, name: str, *, handling: bool = False) -> None:
        """Disarm a timer, and drop a tick that has not been delivered.

        A kick that is `handling` that tick leaves it pending, since Juju may yet refuse the kick.
        """
        timer = self.timers.pop(name, None)
        pending = self._pending.pop(('timer', name), None)
        if pending and handling:
            self._pending['timer', name] = Pending(pending.first, pending.first)
        else:
            self.tick_data.pop(name, None)
        if timer or pending:
            self.schedule_edits += 1

    def fire(self, name: str, data: Mapping[str, Any] | None = None) -> None:
        """Ticks merge, and the latest one's data stands."""
        self.tick_data.pop(name, None)
        if data:
            self.tick_data[name] = data
        self._mark_pending('timer', name)

    def notify(self, name: str, data: Mapping[str, str], times: int = 1) -> None:
        """Each sender has its own keys, and its own limit."""
        old, senders = self.notices.get(name), list(map(sender_of, self.notices))
        if not old and senders.count(sender_of(name)) >= limit_for(name):
            raise LimitError(refusal(name))
        self.restore_notice(name, Notice(times + (old.times if old else 0), data))

    def restore_notice(self, name: str, notice: Notice) -> None:
        """No limit applies, since its sender was told that it is kept."""
        self.notices[name] = notice
        self._mark_pending('notice', name)
        self.notice_edits += 1

    def pause(self, duration: float = math.inf) -> None:
        self.paused_until = self._clock() + duration
        self.schedule_edits += 1

    def resume(self) -> None:
        if self.paused_until is not None:
            self.paused_until = None
            self.schedule_edits += 1
            self.mark_all_changed()  # A hook may have published that kicks are paused.

    def advance(self) -> None:
        """Fire the timers that are due, and end a pause that has run out."""
        now = self._clock()
        if self.paused_until is not None and now >= self.paused_until:
            self.resume()
        for name, timer in list(self.timers.items()):
            if timer.due > now:
                continue
            self.fire(name, timer.data)
            if timer.every is None:
                del self.timers[name]
            else:
                timer.due += timer.every * (1 + (now - timer.due) // timer.every)

    def next_due(self) -> float:
        """Return when `advance` next has something to do."""
        return min([self.paused_until or math.inf, *(t.due for t in self.timers.values())])

    def wanted_at(self, *, newer_than: int = 0, timers: bool = True) -> float:
        """Return when a kick is first wanted for changes past a generation; infinity if never."""
        if not self._pending:
            return math.inf
        times = [math.inf]
        for (kind, _), pending in self._pending.items():
            if kind == 'timer' and not timers:
                continue
            if pending.first.generation > newer_than:
                times.append(pending.first.kick_at)
            # A timer that ticks again must not cut the courier's backoff short.
            elif pending.last.generation > newer_than and kind != 'timer':
                times.append(pending.last.kick_at)
        unread = any(reading is None for reading in self.readings.values())
        unread |= self.has_principal and 'delivery' not in self._principal
        return max(min(times), self._settled_at) if unread else min(times)

    def pending(self, kind: Kind) -> dict[str, float]:
        """Return the pending names of one kind, each with the time of its first change."""
        return {
            name: pending.first.at for (of, name), pending in self._pending.items() if of == kind
        }

    def causes(self, generation: int) -> dict[str, float]:
        """Describe what a snapshot held, each with the time of its first change."""
        return {
            _describe(kind, name): pending.first.at
            for (kind, name), pending in self._pending.items()
            if pending.first.generation <= generation
        }

    def snapshot(self, *, retrying: bool = False, from_users: bool = True) -> LedgerSnapshot:
        """Return all that one dispatch may see, as JSON.

        Juju drops a failed kick's writes, so a retry emits leader_work again.
        """
        snapshot: LedgerSnapshot = {
            'generation': self.generation,
            'readings': _to_json(self.readings),
            'changed': self.pending('watch'),
            'in_doubt': self.resync_generation > self.acknowledged,
            'armed': sorted(self.timers.keys() - {DEFERRED}),
            'fired': sorted(self.pending('timer')),
            'notices': {
                name: notice.to_json()
                for name, notice in self.notices.items()
                if from_users or not sender_of(name)
            },
            'leader_work': [EVERY_KEY] if retrying else sorted(self.pending('leader-work')),
        }
        if self.tick_data:
            snapshot['timer_data'] = dict(self.tick_data)
        if self._principal:
            snapshot['principal'] = {
                field: _reading.to_json(reading) for field, reading in self._principal.items()
            }
        return snapshot

    def has_transitions(self) -> bool:
        return bool(self.baselines.transitions(self.pending('watch')))

    def has_postponed_notices(self) -> bool:
        pending = (self._pending['notice', name] for name in self.notices)
        return any(each.first.kick_at > self._clock() for each in pending)

    def show_transitions(self) -> Transitions:
        """Return what a kick gets beside its snapshot. Acknowledging that moves the baselines."""
        self.baselines.show(self.generation)
        changed = self.pending('watch')
        return {
            'previous': _to_json({name: self.baselines.previous(name) for name in changed}),
            'last_ready': _to_json({name: self.baselines.last_ready(name) for name in changed}),
            'transitions': self.baselines.transitions(changed),
        }

    def acknowledge(self, generation: int, notices: Mapping[str, int]) -> None:
        """Clear what the snapshot of this generation held. `notices` has the counts it held."""
        if not self.acknowledged < generation <= self.generation:
            return
        self.acknowledged = generation
        self.baselines.acknowledge(generation)
        self._postpone_notices_left_out(generation, notices)
        for (kind, name), pending in list(self._pending.items()):
            if pending.first.generation > generation:
                continue
            if pending.last.generation > generation:
                self._pending[kind, name] = Pending(pending.last, pending.last)
            else:
                del self._pending[kind, name]
            if kind == 'notice':
                times, data = self.notices.pop(name)
                if (kind, name) in self._pending:
                    self.notices[name] = Notice(times - notices.get(name, 0), data)
                self.notice_edits += 1
            elif kind == 'timer':
                if (kind, name) not in self._pending:
                    self.tick_data.pop(name, None)
                self.schedule_edits += 1

    def _postpone_notices_left_out(self, generation: int, held: Mapping[str, int]) -> None:
        due = [
            name
            for name in filter(sender_of, self.notices)
            if self._pending['notice', name].first.generation <= generation
        ]
        left_out = [name for name in due if name not in held]
        for name in left_out:
            self.generation += 1
            since = self._pending['notice', name].first.at
            change = Change(self.generation, since, self._clock() + self._notice_delay)
            self._pending['notice', name] = Pending(change, change)
        if left_out:
            self._notice_delay = min(2 * self._notice_delay, _MAX_NOTICE_DELAY)
        else:
            self.acknowledged_for_users, self._notice_delay = generation, _FIRST_NOTICE_DELAY

    def _mark_pending(self, kind: Kind, name: str, *, delay: float = 0.0) -> None:
        self.generation += 1
        now = self._clock()
        change = Change(self.generation, now, now + delay)
        old = self._pending.get((kind, name))
        first = old.first._replace(kick_at=min(old.first.kick_at, now + delay)) if old else change
        self._pending[kind, name] = Pending(first, change)


def _to_json(readings: Mapping[str, Reading | None]) -> dict[str, ReadingJson]:
    return {name: _reading.to_json(each) for name, each in readings.items() if each is not None}


def _describe(kind: Kind, name: str) -> str:
    if kind == 'leader-work':
        return 'leader work'
    if kind == 'principal':
        return f"the principal's {name}"
    if name in OWN_TIMERS:
        return OWN_TIMERS[name]
    return name if kind == 'watch' else f'{kind} {name}'
