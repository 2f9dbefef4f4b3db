"""Connects to the supervisor: the unit's service for programs, or else a child process."""

from __future__ import annotations

import os
import socket
import subprocess
import sys
from pathlib import Path

from ..._openings import SUPERVISOR_VARIABLE

_ROOT = Path(__file__).parents[3]
_CHILD = (
    'import sys; sys.path[:] = sys.argv[1:]; '
    f'from {__package__}.supervisor import serve_parent; serve_parent()'
)


class Launcher:
    def __init__(self) -> None:
        self._address = os.environ.get(SUPERVISOR_VARIABLE)
        self._process: subprocess.Popen[bytes] | None = None
        self._socket: socket.socket | None = None

    def connect(self) -> socket.socket:
        """Return a connection for one run. It never waits, so an error may pass."""
        if self._address:
            ours = socket.socket(socket.AF_UNIX)
            theirs = None
        else:
            ours, theirs = socket.socketpair()
        try:
            ours.setblocking(False)
            if theirs:
                with theirs:
                    socket.send_fds(self._child(), [b'\0'], [theirs.fileno()])
            else:
                ours.connect(self._address or '')
        except OSError:
            ours.close()
            raise
        return ours

    def close(self) -> None:
        """End any child. Each program's subreaper ends by itself, after the program."""
        if self._socket and self._process:
            self._socket.close()
            self._process.kill()
            self._process.wait()
        self._socket = self._process = None

    def _child(self) -> socket.socket:
        if self._socket and self._process and self._process.poll() is None:
            return self._socket
        self.close()
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        path = map(os.path.abspath, [*sys.path, str(_ROOT)])
        with ours, theirs:
            self._process = subprocess.Popen(
                [sys.executable, '-I', '-S', '-X', 'utf8', '-c', _CHILD, *path],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd='/',
                start_new_session=True,
            )
            self._socket = ours.dup()
        self._socket.setblocking(False)
        return self._socket
