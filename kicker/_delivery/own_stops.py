"""The services that a charm has stopped. That holds until they start, however long it takes."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from .._unit_events import UnitEvent
from .pacer_inputs import Answer

# Instances come and go.
_MAX_SERVICES = 16384


class _Question(NamedTuple):
    answer: Answer
    on_yes: Callable[[str], None]
    is_down: bool = True


class OwnStops:
    def __init__(self, stored: dict[str, bool], in_real_hook: Callable[[float], Answer]) -> None:
        """`stored` outlives the daemon."""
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
        name = event.unit
        # A hook can also stop a server by telling it to exit, or while it waits to be restarted.
        if event.job == 'stop' or (event.has_ended and name not in self.told_to_stop):
            self.told_to_stop.add(name)
            self._open[watch, name] = _Question(self._in_real_hook(event.stopped_at), on_own_stop)
        elif event.is_starting:
            self.note_start(name)
            if question := self._open.get((watch, name)):
                self._open[watch, name] = question._replace(is_down=False)

    def note_start(self, service: str) -> None:
        self._stored.pop(service, None)
        self.told_to_stop.discard(service)

    def take_answers(self) -> list[str]:
        """Return the services that have turned out to be stopped by a charm."""
        stopped: list[str] = []
        for (watch, name), question in list(self._open.items()):
            if (is_own := question.answer()) is None:
                continue
            del self._open[watch, name]
            if is_own and question.is_down:
                stopped.append(name)
                self._stored[name] = True
            if is_own:
                question.on_yes(name)
        while len(self._stored) > _MAX_SERVICES:
            del self._stored[next(iter(self._stored))]
        return stopped
