"""Runs any number of watches on the running asyncio loop."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

from .._probes.files.sandbox import Sandbox
from .._reading import Reading
from .._tasks import Tasks
from .._watches.base import Watch
from .runner import Runner

T = TypeVar('T')


class Monitor:
    def __init__(self) -> None:
        self._sources: dict[type, Any] = {}
        self._cleanup = contextlib.ExitStack()
        self._runners: set[Runner] = set()
        self._tasks = Tasks()
        self._closed = False

    def start(self, watch: Watch, report: Callable[[Reading], None]) -> Runner:
        """Call `report` after every probe of the watch, in order. It must not block."""
        if self._closed:
            raise RuntimeError('cannot start a watch: the monitor is closed')
        runner = Runner(watch, report, self._shared)
        self._runners.add(runner)
        self._tasks.spawn(runner.run()).add_done_callback(lambda _: self._runners.remove(runner))
        return runner

    @property
    def lacking_openings(self) -> set[tuple[str, str]]:
        """Paths that lead into what the sandbox hides, each with the opening that it needs."""
        return self._shared(Sandbox).lacking

    async def close(self) -> None:
        """Stop every watch, kill their child processes, and close what they shared."""
        self._closed = True
        for runner in self._runners:
            runner.stop()
        await self._tasks.wait()
        self._cleanup.close()

    def _shared(self, kind: type[T]) -> T:
        if kind not in self._sources:
            source = self._sources[kind] = kind()
            self._cleanup.callback(getattr(source, 'close', lambda: None))
        return self._sources[kind]
