"""Connections that a deadline can cut, whatever they are waiting for."""

from __future__ import annotations

import contextlib
import errno
import socket
from typing import Any

from ..attempt import Deadline

# A host and a port, or the path of a Unix socket.
Address = tuple[str, int] | str


def connect(address: Address, deadline: Deadline) -> socket.socket:
    """Connect directly: proxy variables mean nothing here."""
    if isinstance(address, str):
        return _connect(socket.AF_UNIX, address, deadline, 1)
    try:
        *others, last = socket.getaddrinfo(*address, type=socket.SOCK_STREAM)
    except UnicodeError:
        raise socket.gaierror(socket.EAI_NONAME, 'not a valid host name') from None
    for tried, (family, *_, target) in enumerate(others):
        with contextlib.suppress(OSError):
            return _connect(family, target, deadline, len(others) + 1 - tried)
    return _connect(last[0], last[-1], deadline, 1)


def cut_by(deadline: Deadline, connection: socket.socket) -> contextlib.AbstractContextManager:
    return deadline.interrupted_by(lambda: connection.shutdown(socket.SHUT_RDWR))


def is_silence(error: BaseException) -> bool:
    """Whether nothing answered. A dead machine gives these errors in turn, which is no news."""
    return isinstance(error, TimeoutError) or (
        isinstance(error, OSError) and error.errno in (errno.EHOSTUNREACH, errno.EHOSTDOWN)
    )


def is_shortage(error: BaseException) -> bool:
    """Whether this process ran out of something, which says nothing about the other end."""
    shortages = (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOBUFS)
    return isinstance(error, OSError) and error.errno in shortages


def _connect(family: int, target: Any, deadline: Deadline, shares: int) -> socket.socket:
    connection = socket.socket(family, socket.SOCK_STREAM)
    try:
        connection.settimeout(deadline.remaining() / shares)
        with cut_by(deadline, connection):
            connection.connect(target)
        if family != socket.AF_UNIX:
            # Now and then the kernel connects a socket to itself, if its port is a free one.
            if connection.getsockname() == target:
                raise ConnectionRefusedError(errno.ECONNREFUSED, 'Connection refused')
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    except BaseException:
        connection.close()
        raise
    return connection
