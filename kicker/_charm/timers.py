"""What a dispatch has scheduled and cancelled. It takes effect only when the dispatch commits."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import NamedTuple

from .._inbox import Order
from .._names import MAX_PER_UNIT


class _Wish(NamedTuple):
    made_at: float
    after: float
    every: float | None


class TimerOrders:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._cancelled: set[str] = set()
        self._scheduled: dict[str, _Wish] = {}

    def schedule(
        self, name: str, after: float, every: float | None, armed: Collection[str]
    ) -> None:
        others = (set(armed) - self._cancelled | self._scheduled.keys()) - {name}
        if len(others) >= MAX_PER_UNIT:
            raise ValueError(f'cannot schedule {name!r}: a unit may have {MAX_PER_UNIT} timers')
        self._scheduled[name] = _Wish(self._clock(), after, every)

    def cancel(self, name: str) -> None:
        self._cancelled.add(name)
        self._scheduled.pop(name, None)

    def withdrew(self, name: str) -> bool:
        """Say whether a tick of this timer is no longer wanted."""
        wish = self._scheduled.get(name)
        return name in self._cancelled or (wish is not None and wish.every is None)

    def orders(self, *, handling: Collection[str]) -> list[Order]:
        """`handling` names the timers whose ticks this dispatch delivers."""
        now = self._clock()
        cancels = [{'do': 'cancel', 'name': name} for name in sorted(self._cancelled)]
        schedules = [
            {'do': 'schedule', 'name': name, 'after': after - (now - made_at), 'every': every}
            for name, (made_at, after, every) in self._scheduled.items()
        ]
        return [{**order, 'handling': order['name'] in handling} for order in cancels + schedules]
