"""Hands programs to the supervisor, which it starts for the first of them."""

from __future__ import annotations

import asyncio
import errno
import os
import socket
import subprocess
import sys
from collections.abc import Sequence

_SCRIPT = os.path.join(os.path.dirname(os.path.abspath(__file__)), 'supervisor.py')
_BUSY_RETRY = 0.02


class Launcher:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._socket: socket.socket | None = None

    async def send(self, descriptors: Sequence[int]) -> None:
        while True:
            try:
                socket.send_fds(self._connection(), [b'\0'], descriptors)
                return
            except OSError as error:
                # The socket is full, or the user has too many descriptors on their way.
                if error.errno not in (errno.EAGAIN, errno.ETOOMANYREFS):
                    raise
            await asyncio.sleep(_BUSY_RETRY)

    def close(self) -> None:
        """End the supervisor. Each program's subreaper ends by itself, after the program."""
        if self._socket and self._process:
            self._socket.close()
            self._process.kill()
            self._process.wait()
        self._socket = self._process = None

    def _connection(self) -> socket.socket:
        if self._socket and self._process and self._process.poll() is None:
            return self._socket
        self.close()
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with ours, theirs:
            self._process = subprocess.Popen(
                [sys.executable, '-I', '-S', '-X', 'utf8', _SCRIPT],  # Whatever the locale.
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd='/',
                start_new_session=True,
            )
            self._socket = ours.dup()
        self._socket.setblocking(False)
        return self._socket
