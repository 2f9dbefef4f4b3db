"""The daemon as a charm's unit tests see it."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .._names import DELIVERY
from .._protocol import notices
from .._reading import Reading
from .._watches.base import Watch
from . import backend
from .coordinator import Coordinator
from .simulated_backend import SimulatedBackend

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

    Args:
        context: The context that runs the charm.
        principal: The principal unit's name, to test a charm that has a ``PrincipalKicker``.
    """

    health: Reading
    """What ``Kicker.health`` gives. ``unknown`` takes the daemon down, and every reading."""

    def __init__(self, context: testing.Context[Any], *, principal: str = '') -> None:
        self.health = Reading('ready')
        self._context = context
        self._backend = SimulatedBackend(lambda: self.health, principal)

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

    def set_delivery(self, reading: Reading) -> None:
        """Give ``PrincipalKicker.delivery`` its reading."""
        self[DELIVERY] = reading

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
        """Run a kick that delivers all that is pending. If the charm raises, it stays so."""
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
        self._backend.ledger.notify(key, notices.operation(key, data or {})['data'], count)
        return self.kick(state)
