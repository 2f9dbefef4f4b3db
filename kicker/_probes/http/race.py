"""Asks several servers with staggered starts, and takes the first answer."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, TypeVar

from ..base import Host
from ..network.lookup import NameLookupError
from ..network.sockets import is_silence

T = TypeVar('T')
E = TypeVar('E', bound=BaseException)

# How long a URL has to itself before the next is asked too (RFC 8305's figure). With that start,
# the same one wins each time, and the data does not flap between servers that differ.
_HEAD_START = 0.25


async def first_answer(
    host: Host, urls: Sequence[str], ask: Callable[[str], Coroutine[Any, Any, T]]
) -> T:
    """If all fail, raise the `deciding` error."""
    head_start = min(_HEAD_START, host.timeout / 2 / len(urls))
    tasks: list[asyncio.Task[T]] = []

    def answered() -> list[asyncio.Task[T]]:
        return [task for task in tasks if task.done() and not task.exception()]

    try:
        while not answered():
            if len(tasks) < len(urls):
                tasks.append(asyncio.create_task(ask(urls[len(tasks)])))
            if not (pending := [task for task in tasks if not task.done()]):
                raise deciding([error for task in tasks if (error := task.exception())])
            timeout = head_start if len(tasks) < len(urls) else None
            await asyncio.wait(pending, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
            if len(tasks) < len(urls) and not answered():
                await host.take_turn()  # Not in the task, so that a watch queues only once.
        return answered()[0].result()
    finally:
        for task in tasks:
            task.cancel()


def deciding(errors: Sequence[E]) -> E | TimeoutError:
    """Return a timeout if any server was silent. A failed lookup counts only if all failed so."""
    if any(map(is_silence, errors)):
        return TimeoutError()
    return next((error for error in errors if not isinstance(error, NameLookupError)), errors[0])
