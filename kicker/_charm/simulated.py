"""The daemon as a charm's unit tests see it: the real ledger, with readings given by the test."""

from __future__ import annotations

import dataclasses
import datetime
import math
import random
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .. import _notices, _reading
from .._daemon import orders
from .._daemon.ledger import Ledger
from .._reading import Reading
from .._watches.base import Watch
from . import backend
from .backend import Snapshot, UnavailableError, Wishes
from .coordinator import Coordinator
from .definitions import Resolved, Undefined

if TYPE_CHECKING:
    from ops import testing


@dataclasses.dataclass(frozen=True, kw_only=True)
class Timer:
    """A timer as the charm scheduled it: one of the two is set."""

    after: float | None = None
    every: float | None = None


class Daemon:
    """Stands for the daemon of one unit, in every ``ctx.run`` inside its ``with`` block.

    Time does not pass, and nothing is kicked until the test says so. For a :class:`Kicker` with a
    key, write names as ``key/name``.
    """

    health: Reading
    """What ``Kicker.health`` gives. ``unknown`` takes the daemon down, and every reading."""

    def __init__(self, context: testing.Context[Any]) -> None:
        self.health = Reading('ready')
        self._context = context
        self._backend = _Backend(lambda: self.health)

    def __enter__(self) -> Daemon:
        backend.overrides.append(self._backend)
        return self

    def __exit__(self, *_: object) -> None:
        backend.overrides.remove(self._backend)

    def __setitem__(self, name: str, reading: Reading) -> None:
        """Give a watch its reading. If that is a change, the next kick delivers it."""
        if not isinstance(reading, Reading):
            raise TypeError(f'cannot give {name!r} a {type(reading).__name__}: pass a Reading')
        self._backend.give(name, reading)

    @property
    def watches(self) -> dict[str, Watch | None]:
        """What the charm's last dispatch asked to watch; ``None`` where it could not say."""
        return {n: w if isinstance(w, Watch) else None for n, w in self._backend.watches.items()}

    @property
    def timers(self) -> dict[str, Timer]:
        """The timers that are armed."""
        return {
            name: Timer(every=timer.every) if timer.every else Timer(after=timer.due)
            for name, timer in self._backend.ledger.timers.items()
        }

    @property
    def kick_owed(self) -> bool:
        """Whether a real daemon would kick now."""
        return self._backend.ledger.wanted_at() < math.inf

    def kick(self, state: testing.State) -> testing.State:
        """Run a kick that delivers all that is owed. If the charm raises, it stays owed."""
        if self._backend not in backend.overrides:
            raise RuntimeError(
                'cannot kick outside the block of "with kicker.testing.Daemon(ctx)"'
            )
        self._backend.in_kick = True
        try:
            return self._context.run(self._context.on.custom(Coordinator.on.kick), state)
        finally:
            self._backend.in_kick = False

    def fire(self, timer: str, state: testing.State) -> testing.State:
        """Let a timer come due, and run the kick. The charm need not have scheduled it."""
        ledger = self._backend.ledger
        if timer in ledger.timers and ledger.timers[timer].every is None:
            ledger.cancel(timer)
        ledger.fire(timer)
        return self.kick(state)

    def notify(
        self,
        key: str,
        state: testing.State,
        *,
        data: Mapping[str, str] | None = None,
        count: int = 1,
    ) -> testing.State:
        """Do what ``kicker notify`` does, ``count`` times, and run the kick."""
        self._backend.ledger.notify(key, _notices.order(key, data or {})['data'], count)
        return self.kick(state)


class _Backend:
    def __init__(self, health: Callable[[], Reading]) -> None:
        self._health = health
        self.in_kick = False
        self.watches: Mapping[str, Resolved] = {}
        self.ledger = Ledger(self.now, random.Random(0))
        self.ledger.acknowledge(self.ledger.generation, {})  # It has been running for a while.

    def now(self) -> float:
        return 0.0

    def give(self, name: str, reading: Reading) -> None:
        if name not in self.ledger.readings:
            self.ledger.define(name)
        since = reading.since or datetime.datetime.now(datetime.timezone.utc)
        self.ledger.record(name, dataclasses.replace(reading, since=since))

    def snapshot(self) -> Snapshot:
        health = self._health()
        if health.state == 'unknown':
            raise UnavailableError(health.reason)
        return {
            **self.ledger.snapshot(),
            # A reading that the test gave is for whatever the charm defines.
            'definitions': dict.fromkeys({*self.watches, *self.ledger.readings}),
            'health': _reading.to_json(health),
        }

    def check(self, name: str, watch: Resolved) -> Snapshot:
        return self.snapshot()

    def watch_names(self) -> Sequence[str]:
        return list(self.watches)

    def commit(self, wishes: Callable[[], Wishes]) -> None:
        watches, _, _, wanted = wishes()
        for name, watch in watches.items():
            before = self.watches.get(name)
            if isinstance(watch, Undefined):
                self.give(name, watch.reading)
            elif isinstance(before, Undefined) and self.ledger.readings[name] == before.reading:
                self.ledger.define(name)
        self.watches = watches
        for order in wanted:
            orders.carry_out(self.ledger, order, age=0.0)

    def acknowledge(self, snapshot: Snapshot) -> None:
        notices = {key: notice['times'] for key, notice in snapshot['notices'].items()}
        self.ledger.acknowledge(snapshot['generation'], notices)
