"""Turns what probes saw into what is reported: thresholds, and an end to chatter."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

from .._reading import Reading
from .loop import NO_TIMER, Loop


class Verdict:
    """Reports once for each reading that it takes: that one, or the one that still stands.

    Becoming ready is never held back, nor is the first change after a quiet spell.
    """

    def __init__(self, loop: Loop, threshold: int, report: Callable[[Reading], None]) -> None:
        self._loop = loop
        self._threshold = threshold
        self._report = report
        self._standing: Reading | None = None
        self._changed_at = -math.inf
        self._failures = 0
        self._settling = NO_TIMER

    @property
    def passing(self) -> bool:
        """Whether the last probe passed, even if the threshold hides that it did not."""
        return self._failures == 0

    def take(self, reading: Reading, *, settle: float, forced: bool = False) -> None:
        self._settling.cancel()
        self._failures = 0 if reading.ready else self._failures + 1
        standing = self._standing
        unsettled = self._changed_at + settle - time.monotonic()
        if standing is None or forced or reading.ready or reading == standing:
            self._publish(reading)
        elif standing.ready:
            self._publish(reading if self._failures >= self._threshold else standing)
        elif unsettled > 0:
            self._settling = self._loop.after(unsettled, lambda: self._publish(reading))
            self._publish(standing)
        else:
            self._publish(reading)

    def close(self) -> None:
        self._settling.cancel()

    def _publish(self, reading: Reading) -> None:
        if self._standing is not None and reading != self._standing:
            self._changed_at = time.monotonic()
        self._standing = reading
        self._report(reading)
