"""Run slow builds in parallel."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar('T')


def in_background(work: Callable[[], T]) -> Future[T]:
    """Start `work` in a thread that, unlike a pool's, does not hold up an interrupted exit."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
