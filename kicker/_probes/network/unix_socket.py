"""Asks the kernel whether a Unix socket would take a connection, and why not.

The question is a `connect` on a socket that is connected already. Linux first finds the listener
and checks its backlog, and only then refuses with EISCONN, so the server hears nothing. Unlike the
kernel's tables, this costs the same beside any number of sockets, follows the file and not its
name, and finds a listener in another namespace.
"""

from __future__ import annotations

import asyncio
import errno
import os
import socket
import stat

from ..._reading import Reading
from ..._watches.kinds.unix_socket import UnixSocket
from ..base import Host, Probe, ProbeError, cause
from ..files.inotify import PathWatcher

_TYPES = (socket.SOCK_STREAM, socket.SOCK_SEQPACKET, socket.SOCK_DGRAM)
# The kernel has no way to wait for room in a backlog without blocking.
_BACKLOG_GAP = 0.05


class UnixSocketProbe(Probe):
    eager = True  # The file appears at `bind`, and the server may `listen` much later.
    timeout_reason = 'cannot reach {subject} within {timeout:g} s'

    def __init__(self, watch: UnixSocket, host: Host) -> None:
        path = watch.path
        super().__init__(host, path)
        self._watcher = None if path.startswith('@') else PathWatcher(host, path, host.hint)
        self._connects = watch.connect
        self._backlog_is_full = False

    async def read(self) -> Reading:
        path, self._backlog_is_full = self.subject, False
        while True:
            try:
                problem = await self._try()
            except BlockingIOError:
                self._backlog_is_full = True
                await asyncio.sleep(_BACKLOG_GAP)
            except (FileNotFoundError, NotADirectoryError):
                return Reading('not-ready', f'{path} does not exist')
            except OSError as error:
                raise ProbeError(f'cannot connect to {path}: {cause(error)}') from None
            else:
                state = 'not-ready' if problem else 'ready'
                return Reading(state, problem or f'{path} accepts connections')

    def failed(self, error: Exception) -> Reading:
        if isinstance(error, TimeoutError) and self._backlog_is_full:
            return Reading('not-ready', f'the backlog of {self.subject} is full')
        return super().failed(error)

    async def _try(self) -> str | None:
        """Return why there is no connection, if there is none."""
        if self._watcher is None:
            return self._connect('\0' + self.subject[1:])
        await self._watcher.follow()
        self._watcher.require_visible()
        return await self._watcher.call(self._connect_to_file)

    def _connect_to_file(self) -> str | None:
        # An address holds only 108 bytes, so a path is reached through its descriptor.
        file = os.open(self.subject, os.O_PATH)
        try:
            if not stat.S_ISSOCK(os.fstat(file).st_mode):
                return f'{self.subject} is not a socket'
            return self._connect(f'/proc/self/fd/{file}')
        finally:
            os.close(file)

    def _connect(self, address: str) -> str | None:
        for kind in _TYPES:
            if (code := self._attempt(kind, address)) in (0, errno.EISCONN):
                return None
            # For the wrong type, a file gives the first of these, and an abstract name the second.
            if code not in (errno.EPROTOTYPE, errno.ECONNREFUSED):
                raise OSError(code, os.strerror(code))
        return f'nothing listens on {self.subject}'

    def _attempt(self, kind: int, address: str) -> int:
        # To connect a datagram socket only notes where it would send.
        if self._connects or kind == socket.SOCK_DGRAM:
            with socket.socket(socket.AF_UNIX, kind | socket.SOCK_NONBLOCK) as connection:
                return connection.connect_ex(address)
        connected, peer = socket.socketpair(socket.AF_UNIX, kind | socket.SOCK_NONBLOCK)
        with connected, peer:
            return connected.connect_ex(address)
