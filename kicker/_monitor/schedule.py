"""Works out when a watch's next probe is due. Times are passed in, and there is no I/O."""

from __future__ import annotations

import math

# Hints are followed at once up to this many, and then spaced out.
_HINT_BURST = 20
# An eager probe is repeated after this share of the time since its hint, which bounds how late
# it can be by that same share.
_EAGER_SHARE = 1 / 8
_EAGER_GAP = 0.05
# A server may answer well after its unit has started. For this long after a wake-up, a watch that
# fails is probed at least this often.
_WAKE_TIME = 10.0
_WAKE_GAP = 0.15
# After a probe that got no answer, the wait doubles from the first of these to the second.
_FIRST_RETRY, _LAST_RETRY = 1.0, 30.0
# While something waits for a watch, it is probed after this share of the time waited.
_WAIT_SHARE = 1 / 50
# The least gap for a hook that waits, and for a deferred event, whose kick takes longer anyway.
WAIT_GAP, DEFER_GAP = 0.025, 0.2


class Schedule:
    def __init__(self, period: float) -> None:
        self._period = period
        self._hinted_at = self._woken_at = self._hints_allowed_at = -math.inf
        self._hint_due = self._retry_due = math.inf
        self._retry_gap = 0.0
        self._ended = -math.inf
        self.began = -math.inf
        """When the latest probe began."""

    @property
    def hinted(self) -> bool:
        return self._hint_due < math.inf

    def hint(self, now: float, delay: float) -> None:
        self._hinted_at = now
        self._hint_due = min(self._hint_due, max(now + delay, self._hints_allowed_at))

    def wake(self, now: float) -> None:
        """Note a change of one of the watch's `wake_on`."""
        self._woken_at = now
        self.hint(now, 0.0)

    def begin(self, now: float, min_gap: float) -> None:
        self.began, self._retry_due = now, math.inf
        if self.hinted:
            earliest = max(self._hints_allowed_at, now - _HINT_BURST * min_gap)
            self._hints_allowed_at, self._hint_due = earliest + min_gap, math.inf

    def end(self, now: float, *, retry: bool) -> None:
        """Note the end of a probe, and whether it is worth trying again before the period."""
        self._ended = now
        self._retry_gap = min(max(_FIRST_RETRY, 2 * self._retry_gap), _LAST_RETRY) if retry else 0
        self._retry_due = now + self._retry_gap if retry else math.inf

    def due(self, *, failing: bool, eager: bool, interval: float, min_gap: float) -> float:
        """The arguments but `failing` are those of the `Probe`."""
        gaps = [self._period, interval]
        if self._woken_at > -math.inf:
            gaps.append(max(min_gap, _gap_after_wake(self.began - self._woken_at, failing)))
        if eager and failing:
            gaps.append(max(_EAGER_GAP, (self.began - self._hinted_at) * _EAGER_SHARE))
        return min(self.began + min(gaps), self._hint_due, self._retry_due)

    def due_while_awaited(self, since: float, period: float | None, min_gap: float) -> float:
        """Unless a period is given, a slow probe rests for as long as it took."""
        if period is not None:
            return self.began + max(period, min_gap)
        took = self._ended - self.began
        return self._ended + max(min_gap, took, (self._ended - since) * _WAIT_SHARE)


def _gap_after_wake(elapsed: float, failing: bool) -> float:
    if not failing:  # A few probes will do, for a server that takes a moment to go.
        return max(_EAGER_GAP, elapsed)
    backoff = max(0.0, elapsed - _WAKE_TIME) * _EAGER_SHARE
    return max(_EAGER_GAP, min(elapsed * _EAGER_SHARE, _WAKE_GAP + backoff))
