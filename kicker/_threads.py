"""Threads for calls that can block in the kernel or libc, as on a hung mount."""

from __future__ import annotations

import asyncio
import collections
import concurrent.futures
import contextlib
import socket
import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar('T')

# Lets a watch look up a third host name while two hang.
_MAX_THREADS = 3


class Threads:
    """Runs a few calls at a time, and only one for each resource.

    A cancelled call keeps its place until it returns, so a hung resource costs one thread.
    `asyncio.to_thread` would not do: all watches would share its pool, and exit waits for it.
    """

    def __init__(self) -> None:
        self._places = asyncio.Semaphore(_MAX_THREADS)
        self._locks = collections.defaultdict[str, asyncio.Lock](asyncio.Lock)

    async def run(self, resource: str, call: Callable[[], T]) -> T:
        loop, result = asyncio.get_running_loop(), concurrent.futures.Future[T]()
        returned, held = asyncio.Event(), contextlib.ExitStack()

        def work() -> None:
            try:
                result.set_result(call())
            except Exception as error:
                result.set_exception(error)
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(held.close)

        try:
            for lock in (self._locks[resource], self._places):
                await lock.acquire()
                held.callback(lock.release)
            held.callback(returned.set)
            threading.Thread(target=work, name='kicker-probe', daemon=True).start()
        except BaseException:
            held.close()
            raise
        try:
            await returned.wait()
        except asyncio.CancelledError:
            result.add_done_callback(_close_unclaimed_socket)
            raise
        return result.result()


def _close_unclaimed_socket(result: concurrent.futures.Future[T]) -> None:
    if not result.exception() and isinstance(value := result.result(), socket.socket):
        value.close()
