"""The one thread on which all scheduling happens, so that none of it needs a lock.

It waits only in ``epoll``, by the monotonic clock. A timed wait on a lock would follow the wall
clock on Python 3.10.
"""

from __future__ import annotations

import collections
import contextlib
import heapq
import logging
import os
import select
import threading
import time

from .probe import Callback

logger = logging.getLogger(__name__)

# Cancelled timers stay in the heap until it has grown by this many beyond twice its live size.
_TIMER_SLACK = 256


class Timer:
    __slots__ = ('callback', 'when')

    def __init__(self, when: float, callback: Callback | None) -> None:
        self.when = when
        self.callback = callback

    def __lt__(self, other: Timer) -> bool:
        return self.when < other.when

    @property
    def pending(self) -> bool:
        return self.callback is not None

    def cancel(self) -> None:
        self.callback = None


NO_TIMER = Timer(0.0, None)


class Loop:
    """Runs callbacks. Only `post` and `stop` may be called from other threads."""

    def __init__(self) -> None:
        self._epoll = select.epoll()
        self._readers: dict[int, Callback] = {}
        self._timers: list[Timer] = []
        self._sweep_at = _TIMER_SLACK
        self._posted: collections.deque[Callback] = collections.deque()
        self._wake = os.eventfd(0, os.EFD_CLOEXEC | os.EFD_NONBLOCK)
        # Keeps `post` from writing to a descriptor that was closed, and reused. It is re-entrant
        # because a signal handler may post.
        self._wake_lock = threading.RLock()
        self._running = True
        self.add_reader(self._wake, self._run_posted)
        self.thread = threading.Thread(target=self._run, name='kicker-watches', daemon=True)
        self.thread.start()

    def post(self, callback: Callback) -> bool:
        """Run the callback soon, in order. Return false if the loop has stopped."""
        with self._wake_lock:
            if self._running:
                self._posted.append(callback)
                os.eventfd_write(self._wake, 1)
            return self._running

    def stop(self) -> None:
        """End the thread, once it has run what was posted."""
        with self._wake_lock:
            if self._running:
                self._running = False
                os.eventfd_write(self._wake, 1)

    def after(self, delay: float, callback: Callback) -> Timer:
        if len(self._timers) >= self._sweep_at:
            self._timers = sorted(timer for timer in self._timers if timer.pending)
            self._sweep_at = 2 * len(self._timers) + _TIMER_SLACK
        timer = Timer(time.monotonic() + delay, callback)
        heapq.heappush(self._timers, timer)
        return timer

    def add_reader(self, fd: int, callback: Callback) -> None:
        self._epoll.register(fd, select.EPOLLIN)
        self._readers[fd] = callback

    def remove_reader(self, fd: int) -> None:
        if self._readers.pop(fd, None):
            self._epoll.unregister(fd)

    def _run(self) -> None:
        while self._running:
            for fd, _ in self._epoll.poll(self._time_to_next_timer()):
                if reader := self._readers.get(fd):
                    _call(reader)
            now = time.monotonic()
            while self._timers and self._timers[0].when <= now:
                timer = heapq.heappop(self._timers)
                if callback := timer.callback:
                    timer.cancel()
                    _call(callback)
        self._run_posted()
        with self._wake_lock:
            self._epoll.close()
            os.close(self._wake)

    def _time_to_next_timer(self) -> float | None:
        while self._timers and not self._timers[0].pending:
            heapq.heappop(self._timers)
        return max(0.0, self._timers[0].when - time.monotonic()) if self._timers else None

    def _run_posted(self) -> None:
        with contextlib.suppress(BlockingIOError):
            os.eventfd_read(self._wake)
        for _ in range(len(self._posted)):
            _call(self._posted.popleft())


def _call(callback: Callback) -> None:
    try:
        callback()
    except Exception as error:
        log_bug(error)


_logged_bugs: set[tuple[type, str, int]] = set()


def log_bug(error: Exception) -> None:
    """Log an exception that nothing expected, once for each place that raises it."""
    frame = error.__traceback__
    while frame and frame.tb_next:
        frame = frame.tb_next
    file, line = (frame.tb_frame.f_code.co_filename, frame.tb_lineno) if frame else ('', 0)
    if (type(error), file, line) not in _logged_bugs:
        _logged_bugs.add((type(error), file, line))
        logger.error('unexpected error in a watch', exc_info=error)
