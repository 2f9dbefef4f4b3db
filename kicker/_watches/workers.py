"""Threads for the calls that block."""

from __future__ import annotations

import queue
import threading

from .loop import Loop
from .probe import Callback

# Enough that the usual probe finds a thread waiting; the rest end when their call does.
_MAX_IDLE = 2


class Workers:
    """A pool in which no call waits for another, since any of them may hang."""

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[Callback | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._idle = 0
        self._closed = False

    def run(self, call: Callback) -> None:
        with self._lock:
            waiting = self._idle > 0
            self._idle -= waiting
        if not waiting:
            threading.Thread(target=self._work, name='kicker-probe', daemon=True).start()
        self._calls.put(call)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for _ in range(self._idle):
                self._calls.put(None)
            self._idle = 0

    def _work(self) -> None:
        while call := self._calls.get():
            call()
            del call  # An idle thread should not keep a stopped watch alive.
            with self._lock:
                if self._closed or self._idle >= _MAX_IDLE:
                    return
                self._idle += 1


class Lane:
    """Runs one call at a time, so a call that never returns costs one thread and no more."""

    def __init__(self, loop: Loop, workers: Workers) -> None:
        self._loop = loop
        self._workers = workers
        self._busy = False
        self._next: tuple[Callback, Callback] | None = None

    def run(self, call: Callback, then: Callback) -> None:
        """Run `call` on a worker, then `then` on the loop. This replaces a call that waits."""
        if self._busy:
            self._next = call, then
            return

        def work() -> None:
            try:
                call()
            finally:
                self._loop.post(lambda: self._ended(then))

        self._workers.run(work)
        self._busy = True

    def when_idle(self, callback: Callback) -> None:
        """Call back once no call is running, in place of any that waits."""
        if self._busy:
            self._next = (lambda: None), callback
        else:
            callback()

    def _ended(self, then: Callback) -> None:
        self._busy = False
        waiting, self._next = self._next, None
        if waiting:
            self.run(*waiting)
        then()
