"""Tells a service that keeps restarting from one that runs. Times are passed in."""

from __future__ import annotations

import collections
import math

# A service keeps restarting once this many automatic restarts have followed each other, each
# after a run shorter than `_SHORT_RUN`.
_RESTARTS = 3
_SHORT_RUN = 60.0
# It has recovered after a run this many times the longest of those, and at least `_MIN_PROOF`.
_PROOF_FACTOR = 3
_MIN_PROOF = 10.0


class Restarts:
    def __init__(self) -> None:
        self._count = 0  # Automatic restarts in quick succession.
        self._runs = collections.deque[float](maxlen=_RESTARTS - 1)  # The lengths between them.
        self._started = math.inf  # While the service runs, since when.
        self._last_run = 0.0
        self._restarting = False

    @property
    def recovers_at(self) -> float:
        """When the service no longer counts as restarting, if it stays as it is."""
        if self._count < _RESTARTS:
            return -math.inf
        return self._started + self._proof()

    @property
    def is_under_way(self) -> bool:
        """Whether systemd is starting the service again by itself, or is about to."""
        return self._restarting

    def assume(self, count: int, started: float | None) -> None:
        """Begin with systemd's count, which does not say how far apart the restarts were."""
        self._count, self._restarting = count, started is None
        self._started = math.inf if started is None else started

    def start(self, now: float) -> None:
        if not self._restarting:  # Somebody started it, and may have repaired it first.
            self.forget()
        self._started, self._restarting = now, False

    def stop(self, now: float) -> None:
        run, self._started = now - self._started, math.inf
        self._last_run = run
        if run >= max(_SHORT_RUN, self._proof() if self._count >= _RESTARTS else 0):
            self.forget()

    def restart(self) -> None:
        """Note that systemd is going to start the service again by itself."""
        if self._count:
            self._runs.append(self._last_run)
        self._count, self._last_run, self._restarting = self._count + 1, 0.0, True

    def forget(self) -> None:
        self._count, self._restarting = 0, False
        self._runs.clear()

    def _proof(self) -> float:
        return max(_MIN_PROOF, _PROOF_FACTOR * max(self._runs, default=0.0))
