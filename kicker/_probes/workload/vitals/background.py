"""Runs the looks that can block, or that are costly, beside the checks of each second."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from typing import TypeVar

from ...._threads import Threads
from ...base import Host

T = TypeVar('T')

# A job rests for this many times the processor time that it took.
_REST = 100
_REST_AFTER_ERROR = 5.0


class Background:
    def __init__(self, host: Host, on_result: Callable[[], object]) -> None:
        self._host = host
        self._on_result = on_result
        self._running: dict[str, asyncio.Task[None]] = {}
        self._rests_until: dict[str, float] = {}

    def is_free(self, job: str) -> bool:
        return job not in self._running and time.monotonic() >= self._rests_until.get(job, 0)

    def start(self, job: str, call: Callable[[], T], take: Callable[[T], object]) -> bool:
        """Pass the call's result to `take`, unless the job still runs or rests, or fails."""
        if is_free := self.is_free(job):
            self._running[job] = self._host.spawn(self._run(job, call, take))
        return is_free

    async def wait(self, seconds: float) -> None:
        if self._running:
            await asyncio.wait(self._running.values(), timeout=seconds)

    async def _run(self, job: str, call: Callable[[], T], take: Callable[[T], object]) -> None:
        def timed() -> tuple[T, float]:
            began = time.thread_time()
            return call(), time.thread_time() - began

        rest = _REST_AFTER_ERROR
        try:
            # Not the watch's own few threads, which three hung mounts would use up.
            result, cost = await Threads().run(job, timed)
            rest = cost * _REST
        except OSError:
            return
        finally:
            now = time.monotonic()
            self._rests_until = {job: end for job, end in self._rests_until.items() if end > now}
            self._rests_until[job] = now + rest
            del self._running[job]
        take(result)
        self._on_result()
