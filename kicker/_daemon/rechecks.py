"""When to repeat a kick that left the unit not active. Times are passed in."""

from __future__ import annotations

import math

from .damping import Damping, Source

# For a service that runs and does not serve yet. Most are quick, and some take minutes.
FIRST_AFTER_WORKLOAD = 0.25
WORKLOAD_SPAN = 300.0
# A service that keeps changing beside a blocked unit is not why it is blocked. After this many
# changes with no new status, each doubles the first gap, until it has not changed for a while.
_FREE_CHANGES = 8
_MAX_FIRST_GAP = 64.0
_FORGET_AFTER = 600.0

FIRST_RECHECK = 2.0
MAX_RECHECK = 300.0  # Juju's own default interval.


class Rechecks:
    def __init__(self, damping: Damping) -> None:
        self.endless = False
        """Whether to go on for as long as the unit is not active, whatever changed."""
        self._damping = damping
        self._causes: set[Source] = set()
        self._changes: dict[Source, tuple[int, float]] = {}  # How many, and when the last was.
        self._gap: float | None = None  # None unless rechecks are under way.
        self._ends_at = -math.inf

    def note_new_status(self) -> None:
        self._changes.clear()

    def note_change(self, source: Source, now: float, *, of_workload: bool) -> None:
        self._causes.add(source)
        first = FIRST_RECHECK
        if of_workload:
            self._ends_at = now + WORKLOAD_SPAN
            excess = min(max(0, self._count_change(source, now) - _FREE_CHANGES), 16)
            first = min(_MAX_FIRST_GAP, FIRST_AFTER_WORKLOAD * 2**excess)
        if not self._damping.gap(source):
            self._gap = min(first, self._gap or first)

    def next_gap(self, now: float, *, is_active: bool) -> float | None:
        """Return how long after this kick to send another, if at all."""
        own_gap = self._gap or FIRST_RECHECK
        # Rechecks must not bring back the kicks that backing off has saved.
        gap = max(own_gap, min(map(self._damping.gap, self._causes), default=0.0))
        if is_active or not (self.endless or now + gap <= self._ends_at):
            self._causes, self._gap, self._ends_at = set(), None, -math.inf
            return None
        self._gap = min(MAX_RECHECK, own_gap * 2)
        return gap

    def _count_change(self, source: Source, now: float) -> int:
        self._changes = {s: c for s, c in self._changes.items() if now - c[1] < _FORGET_AFTER}
        count = self._changes.get(source, (0, now))[0] + 1
        self._changes[source] = count, now
        return count
