"""Decides whether what is stopped is frozen, or only paused by a profiler. No I/O."""

from __future__ import annotations

import math
from collections.abc import Iterable

from ...._watches.workload_lists import Fault
from .services import Owner

FROZEN_AFTER = 2.0


class Freezes:
    def __init__(self) -> None:
        self.frozen: set[Owner] = set()
        self._stopped: dict[Owner, tuple[object, float]] = {}

    @property
    def suspects(self) -> set[Owner]:
        return {*self._stopped, *self.frozen}

    @property
    def due(self) -> float:
        times = (at for owner, (_, at) in self._stopped.items() if owner not in self.frozen)
        return min(times, default=math.inf)

    def restore(self, saved: Iterable[list[str]]) -> None:
        self.frozen = {Owner(*each) for each in saved}

    def take(self, owner: Owner, mark: object, now: float) -> None:
        """The mark is None for what runs. Otherwise it differs if it has run in between."""
        before, frozen_at = self._stopped.get(owner, (None, math.inf))
        if mark is None:
            self._stopped.pop(owner, None)
            self.frozen.discard(owner)
        elif mark != before:
            self._stopped[owner] = mark, now + FROZEN_AFTER
            if before is not None:
                self.frozen.discard(owner)
        elif now >= frozen_at:
            self.frozen.add(owner)

    def faults(self) -> list[Fault]:
        return [
            Fault(kind='freeze', service=each.service, subject='', reason=f'{each.name} is frozen')
            for each in sorted(self.frozen)
        ]
