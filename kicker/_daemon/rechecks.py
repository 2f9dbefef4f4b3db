"""When to repeat a kick that left the unit not active. Times are passed in."""

from __future__ import annotations

import math

from .damping import Damping, Source

# For a service that runs and does not serve yet. Most are quick, and some take minutes.
FIRST_AFTER_WORKLOAD = 0.25
WORKLOAD_SPAN = 300.0

FIRST_RECHECK = 2.0
MAX_RECHECK = 300.0  # Juju's own default interval.


class Rechecks:
    def __init__(self, damping: Damping) -> None:
        self.endless = False
        """Whether to go on for as long as the unit is not active, whatever changed."""
        self._damping = damping
        self._causes: set[Source] = set()
        self._gap = FIRST_RECHECK
        self._ends_at = -math.inf

    def note_change(self, source: Source, now: float, *, of_workload: bool) -> None:
        self._causes.add(source)
        if of_workload:
            self._ends_at = now + WORKLOAD_SPAN
        if not self._damping.gap(source):
            self._gap = min(self._gap, FIRST_AFTER_WORKLOAD if of_workload else FIRST_RECHECK)

    def next_gap(self, now: float, *, is_active: bool) -> float | None:
        """Return how long after this kick to send another, if at all."""
        # Rechecks must not bring back the kicks that backing off has saved.
        gap = max(self._gap, min(map(self._damping.gap, self._causes), default=0.0))
        if is_active or not (self.endless or now + gap <= self._ends_at):
            self._causes, self._gap, self._ends_at = set(), FIRST_RECHECK, -math.inf
            return None
        self._gap = min(MAX_RECHECK, self._gap * 2)
        return gap
