"""The two timers that start hooks: `update-status`, and the retry of a failed hook."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

FIRST_RETRY = 5.0  # Juju retries a failed hook after this long, doubling up to LAST_RETRY.
LAST_RETRY = 300.0


class Timer:
    def __init__(self, on_due: Callable[[], None]) -> None:
        self._on_due = on_due
        self._handle: asyncio.TimerHandle | None = None
        self._delay: float | None = None
        self.due = False

    def ensure(self, delay: float | None) -> None:
        """Start the timer, unless it was already started with this delay. None stops it."""
        if delay != self._delay:
            self.reset()
            self._delay = delay
            if delay is not None:
                self._handle = asyncio.get_running_loop().call_later(delay, self._fire)

    def reset(self) -> None:
        if self._handle:
            self._handle.cancel()
        self._handle = self._delay = None
        self.due = False

    def _fire(self) -> None:
        self.due = True
        self._on_due()
