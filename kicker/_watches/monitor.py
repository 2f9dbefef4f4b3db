"""Runs watches."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._reading import Reading
from .base import Watch
from .loop import Loop
from .probe import SourceT
from .running import Running as Running
from .workers import Workers


class Monitor:
    """Probes any number of watches, on one thread and a few workers.

    `start` and `close` may be called from any thread, and do not block.
    """

    def __init__(self) -> None:
        self.loop = Loop()
        self.workers = Workers()
        self._sources: dict[type, Any] = {}
        self._running: set[Running] = set()

    def start(self, watch: Watch, report: Callable[[Reading], None]) -> Running:
        """Call `report` after every probe of the watch, in order. It must not block."""
        running = Running(self, watch, report)

        def begin() -> None:
            self._running.add(running)
            running.begin()

        if not self.loop.post(begin):
            raise RuntimeError('cannot start a watch: the monitor is closed')
        return running

    def close(self) -> None:
        """Stop every watch, and end the threads and child processes."""
        self.loop.post(self._close)
        self.loop.stop()

    def wait_closed(self) -> None:
        """Block until `close` has taken effect, as a process should before it exits."""
        self.loop.thread.join()

    def shared(self, source: type[SourceT]) -> SourceT:
        if source not in self._sources:
            self._sources[source] = source(self.loop)
        return self._sources[source]

    def forget(self, running: Running) -> None:
        self._running.discard(running)

    def _close(self) -> None:
        for running in list(self._running):
            running.close()
        for source in self._sources.values():
            source.close()
        self.workers.close()
