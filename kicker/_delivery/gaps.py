"""How long to leave the unit alone after a kick, and after a kick that failed."""

from __future__ import annotations

import math
import random

# Juju ranks commands above hooks, so a waiting hook starts only if there is a gap to start in.
MIN_GAP = 0.1
MAX_GAP = 3.0

# A workload that starts goes through a few states in a row. Those are not yet flapping.
_BURST = 4
_HALF_LIFE = 10.0

FIRST_BACKOFF = 1.0
MAX_BACKOFF = 60.0
_SHORTEST_SHARE = 0.75  # Of a backoff, after its jitter.
_MAX_DOUBLINGS = 16  # Past every limit, and far from overflow.


class Gap:
    """Doubles with each recent kick beyond a burst, and narrows as those kicks recede."""

    def __init__(self) -> None:
        self._recent = 0.0
        self._counted_at = -math.inf

    def count_kick(self, now: float) -> None:
        self._recent = self._recent_at(now) + 1
        self._counted_at = now

    def width(self, now: float) -> float:
        return min(MAX_GAP, MIN_GAP * 2 ** max(0.0, self._recent_at(now) - _BURST))

    def _recent_at(self, now: float) -> float:
        return self._recent * 0.5 ** ((now - self._counted_at) / _HALF_LIFE)


def backoff(failures: int, rng: random.Random) -> float:
    """Return the wait after so many failures in a row. Jitter keeps a fleet out of step."""
    return doubled(FIRST_BACKOFF, failures - 1, MAX_BACKOFF) * rng.uniform(_SHORTEST_SHARE, 1.0)


def doubled(first: float, times: int, limit: float) -> float:
    return min(limit, first * 2 ** min(times, _MAX_DOUBLINGS))
