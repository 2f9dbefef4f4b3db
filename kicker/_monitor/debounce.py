"""Applies a watch's `threshold` and `stable`, and merges quick steps between failures."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import Callable

from .._reading import Reading
from .._watches.base import Watch

# Failures that are closer than this count once, unless the period is shorter. A burst of signals
# or hints would otherwise use up the threshold in a moment.
_FAILURE_GAP = 1.0


class Debouncer:
    """Reports once for each reading that it takes: that reading, or the last one reported.

    Only `stable` delays becoming ready, and only `threshold` the first change after a quiet spell.
    """

    def __init__(self, watch: Watch, report: Callable[[Reading], None]) -> None:
        self._threshold, self._stable = watch.threshold, watch.stable
        self._failure_gap = min(_FAILURE_GAP, watch.period)
        self._report = report
        self._last: Reading | None = None
        self._changed_at = self._next_failure_at = -math.inf
        self._delayed: asyncio.TimerHandle | None = None
        self._has_failed = False  # Since the watch was last ready, and past the threshold.
        self.failures = 0
        """Failures in a row, even if the threshold hides them."""
        self.stable_at = math.inf
        """While the source passes but the watch is not ready yet, when it can be."""

    @property
    def retry_at(self) -> float:
        """While the threshold hides a failure, when another would count."""
        hidden = self._last is not None and (self._last.ready or self.is_provisional)
        return self._next_failure_at if self.failures and hidden else math.inf

    @property
    def is_provisional(self) -> bool:
        """Whether it is not ready only because it is new or was unknown.

        A ready watch would not count out `stable`, and its threshold would hide the failures.
        """
        return self._last is not None and self._last.state == 'not-ready' and not self._has_failed

    def take(self, reading: Reading, *, at: float, debounce: float, forced: bool = False) -> None:
        """`at` is when the reading's probe began, or when it was pushed."""
        self.cancel()
        if reading.ready:
            self.failures, self._next_failure_at = 0, -math.inf
            self._publish(self._unless_unstable(reading))
            return
        self.stable_at = math.inf
        if at >= self._next_failure_at:
            self.failures, self._next_failure_at = self.failures + 1, at + self._failure_gap
        last, delay = self._last, self._changed_at + debounce - time.monotonic()
        counts = forced or self.failures >= self._threshold
        if last is None or forced or reading == last:
            self._fail(reading, counts)
        elif last.ready and not counts:
            self._publish(last)
        elif not last.ready and delay > 0:
            loop = asyncio.get_running_loop()
            self._delayed = loop.call_later(delay, self._fail, reading, counts)
            self._publish(last)
        else:
            self._fail(reading, counts)

    def cancel(self) -> None:
        if self._delayed:
            self._delayed.cancel()

    def _unless_unstable(self, reading: Reading) -> Reading:
        now, was_ready = time.monotonic(), self._last is not None and self._last.ready
        self.stable_at = min(self.stable_at, now + self._stable)
        if was_ready or now >= self.stable_at:
            self.stable_at = math.inf
            return reading
        reason = f'{reading.reason or "it passes"}, but not yet for {self._stable:g} s'
        return Reading('not-ready', reason, reading.data)

    def _fail(self, reading: Reading, counts: bool) -> None:
        self._has_failed |= counts and reading.state == 'not-ready'
        self._publish(reading)

    def _publish(self, reading: Reading) -> None:
        if self._last is not None and reading != self._last:
            self._changed_at = time.monotonic()
        self._has_failed &= not reading.ready
        self._last = reading
        self._report(reading)
