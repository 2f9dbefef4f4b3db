"""The daemon's one thread of decisions: it sleeps until a socket or another thread has news."""

from __future__ import annotations

import collections
import contextlib
import selectors
import socket
from collections.abc import Callable


class Loop:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._calls: collections.deque[Callable[[], object]] = collections.deque()
        self._bell, self._ear = socket.socketpair()
        self._bell.setblocking(False)
        self.watch(self._ear, lambda: self._ear.recv(4096))

    def watch(self, source: socket.socket, on_readable: Callable[[], object]) -> None:
        self._selector.register(source, selectors.EVENT_READ, on_readable)

    def unwatch(self, source: socket.socket) -> None:
        self._selector.unregister(source)

    def call(self, function: Callable[[], object]) -> None:
        """Have the loop's thread call a function. Safe from any thread."""
        self._calls.append(function)
        self.wake()

    def wake(self) -> None:
        with contextlib.suppress(OSError):  # It is ringing already, or the loop has closed.
            self._bell.send(b'!')

    def turn(self, timeout: float) -> None:
        """Wait for news, and handle all that there is."""
        ready = self._selector.select(max(timeout, 0))
        # The bell is silenced first and calls run next, so that none is missed and a request is
        # answered from the newest readings.
        for key, _ in ready:
            if key.fileobj is self._ear:
                key.data()
        for _ in range(len(self._calls)):
            self._calls.popleft()()
        for key, _ in ready:
            if key.fileobj is not self._ear:
                key.data()

    def close(self) -> None:
        self._selector.close()
        self._bell.close()
        self._ear.close()
