"""Applies a watch's threshold, and merges quick steps between not-ready readings."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import Callable

from .._reading import Reading


class Debouncer:
    """Reports once for each reading that it takes: that reading, or the last one reported.

    Becoming ready is never delayed, nor is the first change after a quiet spell.
    """

    def __init__(self, threshold: int, report: Callable[[Reading], None]) -> None:
        self._threshold = threshold
        self._report = report
        self._last: Reading | None = None
        self._changed_at = -math.inf
        self._delayed: asyncio.TimerHandle | None = None
        self.failures = 0
        """Failed probes in a row, even if the threshold hides them."""

    def take(self, reading: Reading, *, debounce: float, forced: bool = False) -> None:
        self.cancel()
        self.failures = 0 if reading.ready else self.failures + 1
        last, delay = self._last, self._changed_at + debounce - time.monotonic()
        if last is None or forced or reading.ready or reading == last:
            self._publish(reading)
        elif last.ready:
            self._publish(reading if self.failures >= self._threshold else last)
        elif delay > 0:
            self._delayed = asyncio.get_running_loop().call_later(delay, self._publish, reading)
            self._publish(last)
        else:
            self._publish(reading)

    def cancel(self) -> None:
        if self._delayed:
            self._delayed.cancel()

    def _publish(self, reading: Reading) -> None:
        if self._last is not None and reading != self._last:
            self._changed_at = time.monotonic()
        self._last = reading
        self._report(reading)
