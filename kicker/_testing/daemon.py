"""The daemon as a charm's unit tests see it."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import warnings
from collections.abc import Mapping
from typing import Any, overload

from ops import testing

from .._charm import backend
from .._charm.coordinator import Coordinator
from .._names import DEFERRED
from .._protocol import notices
from .._reading import Reading
from .._watches.base import Watch
from .backend import SimulatedBackend
from .harness import HarnessDispatcher
from .names import GivenNames


@dataclasses.dataclass(frozen=True, kw_only=True)
class Timer:
    """A timer as the charm scheduled it: either ``after`` or ``every`` is set."""

    after: float | None = None
    every: float | None = None
    jitter: float = 0.0
    data: Mapping[str, Any] | None = dataclasses.field(default=None, hash=False)


class Daemon:
    """Stands for the daemon of one unit, inside its ``with`` block.

    Time does not pass, and nothing is kicked until the test says so. For a :class:`Kicker` with a
    key, write names as ``key/name``. With a ``Context``, each method that kicks takes a ``State``
    and returns the next. With a ``Harness``, it takes none.

    Args:
        context: The ``Context`` or the ``Harness`` that runs the charm. A ``Harness`` may begin
            before the block or inside it.
        principal: The principal unit's name, to test a charm that has a ``PrincipalKicker``.
    """

    def __init__(
        self, context: testing.Context[Any] | testing.Harness[Any], *, principal: str = ''
    ) -> None:
        self._health = Reading('ready')
        self._context = context
        self._backend = SimulatedBackend(lambda: self._health, principal)
        self._given_names = GivenNames()
        self._cleanups = contextlib.ExitStack()
        self._harness = None
        if isinstance(context, testing.Harness):
            self._harness = HarnessDispatcher(context, self._backend)

    def __enter__(self) -> Daemon:
        backend.overrides.append(self._backend)
        if self._harness:
            self._cleanups.enter_context(self._harness.attached())
        return self

    def __exit__(self, *_: object) -> None:
        backend.overrides.remove(self._backend)
        with self._cleanups:
            if self._harness and self._given_names.outside(self._backend.ever_watched or ()):
                self._harness.commit()
        if self._backend.ever_watched is not None:
            self._given_names.warn(self._backend.ever_watched)

    def __setitem__(self, name: str, reading: Reading) -> None:
        """Give a watch its reading. If that is a change, the next kick delivers it.

        A name that the charm does not watch gets a ``UserWarning``, at a kick or at the end of
        the block.
        """
        self._backend.give(name, _checked(name, reading))
        self._forget_readings()
        self._given_names.add(name)

    def will_read(self, name: str, *readings: Reading) -> None:
        """Give the readings that a watch's next probes will take, in order.

        ``check`` takes one. ``wait`` takes them until it is satisfied, and times out at once
        after the last. With none left, each sees the watch's reading as it is.
        """
        self._backend.upcoming[name] = [_checked(name, reading) for reading in readings]
        self._given_names.add(name)

    def set_delivery(self, reading: Reading) -> None:
        """Give ``PrincipalKicker.delivery`` its reading."""
        self._backend.give_delivery(_checked('delivery', reading))
        self._forget_readings()

    def set_backed_off(self, *names: str) -> None:
        """Name the services that ``PrincipalKicker.readiness`` has as backed off."""
        self._backend.backed_off = names
        self._backend.report_readiness()
        self._forget_readings()

    @property
    def health(self) -> Reading:
        """What ``Kicker.health`` gives. ``unknown`` takes the daemon down, and every reading."""
        return self._health

    @health.setter
    def health(self, reading: Reading) -> None:
        self._health = reading
        self._forget_readings()

    @property
    def watches(self) -> dict[str, Watch | None]:
        """What the charm's last dispatch asked to watch; ``None`` where it could not say."""
        if self._harness and self._is_entered():
            self._harness.commit()
        return {n: w if isinstance(w, Watch) else None for n, w in self._backend.watches.items()}

    @property
    def timers(self) -> dict[str, Timer]:
        """The timers that are armed."""
        self._commit_requests()
        return {
            name: Timer(
                after=None if t.every else t.due, every=t.every, jitter=t.jitter, data=t.data
            )
            for name, t in self._backend.ledger.timers.items()
            if name != DEFERRED
        }

    @property
    def retry_after(self) -> float | None:
        """In how many seconds a real daemon would kick for deferred events, come what may."""
        self._commit_requests()
        timer = self._backend.ledger.timers.get(DEFERRED)
        return timer.due if timer else None

    @property
    def kick_owed(self) -> bool:
        """Whether a real daemon would kick now."""
        self._commit_requests()
        return self._backend.ledger.wanted_at() < math.inf

    def restart(self) -> None:
        """Restart the daemon, as a reboot or a refresh does. The next kick redelivers everything.

        Timers and notices stay, and a reading that is as the charm last saw it is no transition.
        """
        self._backend.ledger.mark_all_changed()
        self._forget_readings()

    @overload
    def kick(self) -> None: ...
    @overload
    def kick(self, state: testing.State) -> testing.State: ...
    def kick(self, state: testing.State | None = None) -> testing.State | None:
        """Run a kick that delivers all that is pending. If the charm raises, it stays so."""
        self._prepare_kick(state)
        return self._kick(state)

    @overload
    def fire(self, timer: str) -> None: ...
    @overload
    def fire(self, timer: str, state: testing.State) -> testing.State: ...
    def fire(self, timer: str, state: testing.State | None = None) -> testing.State | None:
        """Let a timer come due, and run the kick. The charm need not have scheduled it."""
        self._prepare_kick(state)
        ledger = self._backend.ledger
        armed = ledger.timers.get(timer)
        if armed and armed.every is None:
            ledger.cancel(timer)
        ledger.fire(timer, armed.data if armed else None)
        return self._kick(state)

    @overload
    def notify(
        self, key: str, *, data: Mapping[str, str] | None = ..., count: int = ..., user: str = ...
    ) -> None: ...
    @overload
    def notify(
        self,
        key: str,
        state: testing.State,
        *,
        data: Mapping[str, str] | None = ...,
        count: int = ...,
        user: str = ...,
    ) -> testing.State: ...
    def notify(
        self,
        key: str,
        state: testing.State | None = None,
        *,
        data: Mapping[str, str] | None = None,
        count: int = 1,
        user: str = 'root',
    ) -> testing.State | None:
        """Do what ``kicker notify`` does, ``count`` times, and run the kick.

        A ``user`` who is not in the charm's ``notices_from`` gets a ``UserWarning``, and the charm
        no event.
        """
        self._prepare_kick(state)
        name = key if user == 'root' else notices.name_of(key, user)
        self._backend.ledger.notify(name, notices.operation(key, data or {})['data'], count)
        state = self._kick(state)
        senders = self._backend.last_settings().notices_from
        if user not in ('root', *senders.get(notices.route(key, senders)[0], ())):
            warnings.warn(f'the charm does not take the notice {key} from {user!r}', stacklevel=2)
        return state

    def _is_entered(self) -> bool:
        return self._backend in backend.overrides

    def _forget_readings(self) -> None:
        if self._harness and self._is_entered():
            self._harness.forget_readings()

    def _commit_requests(self) -> None:
        if self._harness and self._is_entered():
            self._harness.commit_requests()

    def _prepare_kick(self, state: testing.State | None) -> None:
        if not self._is_entered():
            raise RuntimeError(
                'cannot kick outside the block of "with kicker.testing.Daemon(ctx)"'
            )
        if self._harness and state is not None:
            raise TypeError('cannot kick a Harness with a State: it keeps its own')
        if not self._harness and state is None:
            raise TypeError('cannot kick a Context without a State')
        self._commit_requests()

    def _kick(self, state: testing.State | None) -> testing.State | None:
        self._backend.fire_deferred()
        self._backend.in_kick = True
        try:
            if self._harness:
                self._harness.kick()
            elif state is not None and not isinstance(self._context, testing.Harness):
                state = self._context.run(self._context.on.custom(Coordinator.on.kick), state)
        finally:
            self._backend.in_kick = False
        self._given_names.warn(self._backend.ever_watched or (), late_keys=self._backend.late_keys)
        return state


def _checked(name: str, reading: Reading) -> Reading:
    if not isinstance(reading, Reading):
        raise TypeError(f'cannot give {name!r} a {type(reading).__name__}: pass a Reading')
    return reading
