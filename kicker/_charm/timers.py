"""What a dispatch has scheduled and cancelled. It takes effect only when the dispatch commits."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any

from .._names import DEFERRED, MAX_PER_UNIT

if TYPE_CHECKING:
    from .._protocol.messages import Operation, Schedule


class _Scheduled:
    def __init__(
        self,
        at: float,
        after: float,
        every: float | None,
        jitter: float,
        data: Mapping[str, Any] | None,
    ) -> None:
        self.at, self.after, self.every, self.jitter, self.data = at, after, every, jitter, data


class TimerChanges:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._cancelled: set[str] = set()
        self._scheduled: dict[str, _Scheduled] = {}

    def schedule(
        self,
        name: str,
        after: float,
        every: float | None,
        jitter: float,
        data: Mapping[str, Any] | None,
        armed: Collection[str],
    ) -> None:
        others = (set(armed) - self._cancelled | self._scheduled.keys()) - {name, DEFERRED}
        if len(others) >= MAX_PER_UNIT:
            raise ValueError(f'cannot schedule {name!r}: a unit may have {MAX_PER_UNIT} timers')
        self._scheduled[name] = _Scheduled(self._clock(), after, every, jitter, data)

    def schedule_for_deferred(self, after: float) -> None:
        self._scheduled[DEFERRED] = _Scheduled(self._clock(), after, None, 0.0, None)

    def cancel(self, name: str) -> None:
        self._cancelled.add(name)
        self._scheduled.pop(name, None)

    def withdrew(self, name: str) -> bool:
        """Say whether a tick of this timer is no longer wanted."""
        scheduled = self._scheduled.get(name)
        return name in self._cancelled or (scheduled is not None and scheduled.every is None)

    def operations(self, *, handling: Collection[str]) -> list[Operation]:
        """`handling` names the timers whose ticks this dispatch delivers."""
        operations: list[Operation] = [
            {'do': 'cancel', 'name': name, 'handling': name in handling}
            for name in sorted(self._cancelled)
        ]
        for name, timer in self._scheduled.items():
            operation: Schedule = {
                'do': 'schedule',
                'name': name,
                'after': timer.after - (self._clock() - timer.at),
                'every': timer.every,
                'jitter': timer.jitter,
                'handling': name in handling,
            }
            if timer.data:
                operation['data'] = timer.data
            operations.append(operation)
        return operations
