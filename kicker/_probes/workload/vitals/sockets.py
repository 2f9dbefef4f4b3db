"""Keeps the machine's listening sockets, each with its age and, once that matters, its holder."""

from __future__ import annotations

import math
import time
from collections.abc import Collection

from ...network.sock_diag import Listener, ListenerTable, Protocol
from . import processes
from .background import Background
from .owners import Socket

# The kernel walks every UDP or Unix socket to list a few. Each list gets this share of a core.
_SHARE = 0.0005
_MAX_GAP = 10.0


class Sockets:
    """The sockets of one protocol."""

    def __init__(self, protocol: Protocol, background: Background) -> None:
        self.protocol: Protocol = protocol
        self.by_inode: dict[int, Socket] = {}
        self.with_queue: list[Socket] = []
        self.is_known = False
        """False if the kernel refuses to list them."""
        self.previous_look = self._latest_look = time.time()
        """When the sockets that have just gone were last seen, by the wall clock."""
        self._background = background
        self._table = ListenerTable(protocol)
        self._listeners: list[Listener] | None = None
        self._rests_until = -math.inf
        self._has_changed = False

    def look(self, now: float, *, afresh: bool = False) -> None:
        if now < self._rests_until and not afresh:
            return
        began = time.thread_time()
        try:
            listeners = self._table.read()
        except OSError:
            self._has_changed |= self.is_known
            self.is_known, self.with_queue, self._listeners = False, [], None
            self._rests_until = now + _MAX_GAP
            return
        self.previous_look, self._latest_look = self._latest_look, time.time()
        if listeners is not self._listeners:
            self._take(listeners, now)
        elif self.protocol != 'tcp':
            self._rests_until = now + min(_MAX_GAP, (time.thread_time() - began) / _SHARE)

    def take_change(self) -> bool:
        """Whether a socket has come or gone, or a holder was found, since the last call."""
        has_changed, self._has_changed = self._has_changed, False
        return has_changed

    def find_holders(self, sockets: Collection[Socket], now: float, job: str = 'ports') -> bool:
        """Begin the search, unless the last one was too recent."""

        def take(holders: dict[int, processes.Holder]) -> None:
            for each in sockets:
                each.holder, each.holder_found = holders[each.listener.inode], now
            self._has_changed = True

        inodes = [each.listener.inode for each in sockets]
        job = f'holders of {self.protocol} {job}'
        return self._background.start(job, lambda: processes.find_holders(inodes), take)

    def close(self) -> None:
        self._table.close()

    def _take(self, listeners: list[Listener], now: float) -> None:
        before, self.by_inode = self.by_inode, {}
        for listener in listeners:
            socket = before.get(listener.inode) or Socket(listener, now, not self.is_known)
            socket.listener = listener
            self.by_inode[listener.inode] = socket
        self.with_queue = [each for each in self.by_inode.values() if each.listener.queued]
        self._has_changed |= not self.is_known or before.keys() != self.by_inode.keys()
        self._listeners, self.is_known = listeners, True
