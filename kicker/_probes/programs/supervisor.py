"""Forks a subreaper for each run of a program. Starting Python for each would cost far more.

For a daemon it is a service of its own, so that programs run outside the daemon's sandbox. It
reads nothing that a program or a server sends, and runs only what a hook has permitted.
"""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import time
from collections.abc import Iterator
from pathlib import Path

from ..._paths import Paths
from . import environment, subreaper

# Beats are up to twice this apart, well within the unit file's WatchdogSec.
_HEARTBEAT = 4.0


def serve_daemon(paths: Paths) -> None:
    """Serve until the socket is deleted. systemd then starts this again."""
    paths.programs_socket.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(os.fspath(paths.programs_socket))
        listener.listen(socket.SOMAXCONN)
        listener.settimeout(_HEARTBEAT)
        _serve(listener, _accepted(listener, paths.programs_socket), paths.permits)


def serve_parent() -> None:
    """Run whatever the parent asks for, until it closes the socket that is standard input."""
    parent = socket.socket(fileno=os.dup(0))
    os.dup2(1, 0)
    _serve(parent, _passed_by(parent), None)


def _serve(own: socket.socket, connections: Iterator[socket.socket], permits: Path | None) -> None:
    inherited = environment.for_programs()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel reaps the subreapers.
    for connection in connections:
        with connection:
            subreaper.fork(connection, inherited, permits, first=own.close)


def _passed_by(parent: socket.socket) -> Iterator[socket.socket]:
    while descriptors := socket.recv_fds(parent, 1, 1)[1]:
        yield socket.socket(fileno=descriptors[0])


def _accepted(listener: socket.socket, path: Path) -> Iterator[socket.socket]:
    beat_at = 0.0
    while path.exists():
        if time.monotonic() >= beat_at:  # Not for each probe, since it wakes systemd.
            beat_at = time.monotonic() + _HEARTBEAT
            _feed_watchdog()
        with contextlib.suppress(TimeoutError):
            yield listener.accept()[0]


def _feed_watchdog() -> None:
    if address := os.environ.get('NOTIFY_SOCKET'):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as own:
            own.sendto(b'WATCHDOG=1', socket.MSG_DONTWAIT, address.replace('@', '\0', 1))
