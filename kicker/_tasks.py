"""Background tasks and deadlines, in forms that work on Python 3.10."""

from __future__ import annotations

import asyncio
import logging
import traceback
from collections.abc import Coroutine
from typing import Any, TypeVar

logger = logging.getLogger(__name__)

T = TypeVar('T')

_logged_bugs: set[tuple[type, str]] = set()


class Tasks:
    """Keeps tasks alive until they end, and logs any that fails."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()

    def spawn(self, coroutine: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._on_done)
        return task

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def wait(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks)

    def _on_done(self, task: asyncio.Task[Any]) -> None:
        self._tasks.remove(task)
        if not task.cancelled() and (error := task.exception()):
            log_bug(error)


async def within(seconds: float, coroutine: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.wait_for`, which before Python 3.12 can swallow a cancellation."""
    task = asyncio.create_task(coroutine)
    try:
        if not (await asyncio.wait([task], timeout=seconds))[0]:
            raise TimeoutError
        return task.result()
    finally:
        task.cancel()


async def wait_until_set(event: asyncio.Event, seconds: float) -> None:
    """Wait for the event, and set it after this long. Unlike `within`, this starts no task."""
    timer = asyncio.get_running_loop().call_later(seconds, event.set)
    await event.wait()
    timer.cancel()


def log_bug(error: BaseException) -> None:
    """Log an exception that nothing expected, once for each place that raises it."""
    place = type(error), ''.join(traceback.format_tb(error.__traceback__, limit=-1))
    if place not in _logged_bugs:
        _logged_bugs.add(place)
        logger.error('unexpected error', exc_info=error)
