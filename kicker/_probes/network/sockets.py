"""Non-blocking sockets, plain or TLS.

asyncio's streams cost 256 KiB for each TLS connection, and there may be 4,096. They also lose the
alert with which a TLS 1.3 server refuses a client's certificate.
"""

from __future__ import annotations

import asyncio
import contextlib
import errno
import os
import select
import socket
import ssl
import struct
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ..._tasks import within

T = TypeVar('T')


async def connect(
    addresses: Sequence[tuple[int, Any]], timeout: float, *, half_open: bool = False
) -> socket.socket:
    """Try each family and address in turn. Proxy variables are ignored.

    With `half_open`, the kernel holds back the handshake's last packet for 200 ms, and `close`
    sends a reset instead. The server then has nothing to accept. HAProxy checks ports this way.
    """
    *others, last = addresses
    for other in others:
        with contextlib.suppress(OSError):
            return await within(timeout / len(addresses), _connect(*other, half_open))
    return await _connect(*last, half_open)


def connect_unix(path: str) -> socket.socket:
    """Call this in a thread, since it blocks if the path's file system does."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as connection:
        connection.connect(path)
        return connection.dup()


async def when_ready(sock: socket.socket, call: Callable[[], T], *, writes: bool = False) -> T:
    """Make a call on the socket, and repeat it whenever it would have blocked."""
    while True:
        try:
            return call()
        except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError) as error:
            is_tls = isinstance(error, ssl.SSLError)
            await _wait(sock, isinstance(error, ssl.SSLWantWriteError) if is_tls else writes)


def is_silence(error: BaseException) -> bool:
    """Whether nothing answered. A dead machine gives these errors in turn, so they read alike."""
    return isinstance(error, TimeoutError) or (
        isinstance(error, OSError) and error.errno in (errno.EHOSTUNREACH, errno.EHOSTDOWN)
    )


def is_shortage(error: BaseException) -> bool:
    """Whether this process ran out of something, which says nothing about the other end."""
    shortages = (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOBUFS)
    return isinstance(error, OSError) and error.errno in shortages


async def _connect(family: int, address: Any, half_open: bool) -> socket.socket:
    with socket.socket(family, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as connection:
        if half_open:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 0)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack('ii', 1, 0))
        # Not `loop.sock_connect`, whose errors do not name their cause.
        if (code := connection.connect_ex(address)) == errno.EINPROGRESS:
            # On this machine the answer is there already, and the loop may be slow to return.
            if not _is_writable(connection):
                await _wait(connection, writable=True)
            code = connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        # Now and then the kernel connects a socket to itself, if its port is a free one.
        if not code and connection.getsockname() == address:
            code = errno.ECONNREFUSED
        if code:
            raise OSError(code, os.strerror(code))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection.dup()


def _is_writable(sock: socket.socket) -> bool:
    poll = select.poll()
    poll.register(sock, select.POLLOUT)
    return bool(poll.poll(0))


async def _wait(sock: socket.socket, writable: bool) -> None:
    loop, ready, fd = asyncio.get_running_loop(), asyncio.Event(), sock.fileno()
    (loop.add_writer if writable else loop.add_reader)(fd, ready.set)
    try:
        await ready.wait()
    finally:
        (loop.remove_writer if writable else loop.remove_reader)(fd)
