"""The services that a charm has stopped. That holds until they start, however long it takes."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from .._unit_events import UnitEvent
from .pacer_inputs import Answer

# Instances come and go.
_MAX_SERVICES = 16384
# A service that exits this soon after a start has failed to start, and was not told to exit.
_START_TIME = 5.0


class _Question(NamedTuple):
    answer: Answer
    on_yes: Callable[[str], None]
    is_down: bool = True


class OwnStops:
    def __init__(
        self,
        stored: dict[str, list[str]],
        in_real_hook: Callable[[float], Answer],
        clock: Callable[[], float],
    ) -> None:
        """`stored` outlives the daemon. It lists the other watches that failed with each."""
        self._clock = clock
        self._started_at: dict[str, float] = {}
        self._stopped_at: dict[str, float] = {}
        self._stored = stored
        self._in_real_hook = in_real_hook
        self._open: dict[tuple[str, str], _Question] = {}
        self.told_to_stop: set[str] = set()
        """By anybody, since they last started."""

    def __contains__(self, service: str) -> bool:
        return service in self._stored

    @property
    def undecided(self) -> set[str]:
        """Those that were stopped while a unit ran something that is not known yet."""
        return {service for _, service in self._open}

    def note_event(self, watch: str, event: UnitEvent, on_own_stop: Callable[[str], None]) -> None:
        """`on_own_stop` is also called for a restart, and perhaps only after it."""
        name, now = event.unit, self._clock()
        if event.job == 'start' or (event.is_starting and name in self.told_to_stop):
            self._started_at[name] = now
        has_quit = now < self._started_at.get(name, -math.inf) + _START_TIME
        # A hook can also stop a server by telling it to exit, or while it waits to be restarted.
        if event.job == 'stop' or (
            event.has_ended and not has_quit and name not in self.told_to_stop
        ):
            self.told_to_stop.add(name)
            self._open[watch, name] = _Question(self._in_real_hook(event.stopped_at), on_own_stop)
        elif event.is_starting:
            self.note_start(name)
            if question := self._open.get((watch, name)):
                self._open[watch, name] = question._replace(is_down=False)

    def note_start(self, service: str) -> None:
        self._stored.pop(service, None)
        self._stopped_at.pop(service, None)
        self.told_to_stop.discard(service)

    def explains(self, watch: str) -> bool:
        return any(watch in watches for watches in self._stored.values())

    def blame(self, watch: str, *, since: float) -> None:
        """Put a watch's failure down to the latest stop, if there has been one since then."""
        service = next(reversed(self._stopped_at), '')
        if self._stopped_at.get(service, -math.inf) > since:
            self._stored[service] = sorted({*self._stored[service], watch})

    def note_recovery(self, watch: str) -> None:
        for service, watches in self._stored.items():
            if watch in watches:
                self._stored[service] = [each for each in watches if each != watch]

    def take_answers(self) -> None:
        now = self._clock()
        for (watch, name), question in list(self._open.items()):
            if (is_own := question.answer()) is None:
                continue
            del self._open[watch, name]
            if is_own and question.is_down:
                self._stored.setdefault(name, [])
                self._stopped_at[name] = now
            if is_own:
                question.on_yes(name)
        self._started_at = {n: at for n, at in self._started_at.items() if now < at + _START_TIME}
        while len(self._stored) > _MAX_SERVICES:
            self.note_start(next(iter(self._stored)))
