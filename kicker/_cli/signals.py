"""Ends a command that runs an event loop, on SIGINT or SIGTERM."""

from __future__ import annotations

import asyncio
import contextlib
import signal
from collections.abc import Callable, Generator

from .errors import SignalError


class StopSignals:
    """Create it on the running loop, which puts the default handlers back when it closes."""

    def __init__(self, wake: Callable[[], object]) -> None:
        self._received: int | None = None
        self._interruptible = False
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, wake)
            signal.signal(number, self._on_signal)  # This one runs even if the loop is blocked.

    @contextlib.contextmanager
    def interruptible(self) -> Generator[None]:
        """Raise `SignalError` for a signal that came before this block, or comes during it."""
        self._interruptible = True
        try:
            if self._received:
                raise SignalError(self._received)
            yield
        finally:
            self._interruptible = False

    def _on_signal(self, number: int, _: object) -> None:
        self._received = number
        if self._interruptible:
            raise SignalError(number)
