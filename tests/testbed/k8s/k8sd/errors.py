"""Errors with Go-style chained messages, and deadlines that raise them."""

import contextlib
import http.client
import logging
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

T = TypeVar('T')
logger = logging.getLogger(__name__)


class Error(Exception):
    """A failure, with the HTTP status that reports it."""

    def __init__(self, message: str, status: int = 500) -> None:
        super().__init__(message)
        self.status = status


EXPECTED = (Error, OSError, http.client.HTTPException)


@contextlib.contextmanager
def failing_as(prefix: str, status: int = 500, *, only_log: bool = False) -> Iterator[None]:
    try:
        yield
    except EXPECTED as error:
        if not only_log:
            raise Error(f'{prefix}: {error}', status) from error
        logger.warning('%s: %s', prefix, error)


class Deadline:
    """A Go context: it ends when its time is up or its caller has gone."""

    def __init__(self, seconds: float, cancelled: Callable[[], bool] = lambda: False) -> None:
        self._end = time.monotonic() + seconds
        self._cancelled = cancelled

    def check(self) -> None:
        if self._cancelled():
            raise Error('context canceled')
        if time.monotonic() >= self._end:
            raise Error('context deadline exceeded')

    def limit(self, seconds: float) -> float:
        """Return a timeout of at most this long that does not outlast the deadline."""
        self.check()
        return max(0.001, min(seconds, self._end - time.monotonic()))

    def retry(self, attempt: Callable[[], T], *, pause: float = 0.5) -> T:
        self.check()
        while True:
            try:
                return attempt()
            except EXPECTED as error:
                time.sleep(pause)
                with failing_as(str(error)):
                    self.check()
