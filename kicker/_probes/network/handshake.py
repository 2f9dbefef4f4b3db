"""Makes a TLS handshake only to see the server's certificates."""

from __future__ import annotations

import asyncio
import contextlib
import socket
import ssl
from typing import Any

from ..._tasks import within

# Far above any real chain, and above what OpenSSL accepts.
_MAX_BYTES = 1024 * 1024
# A record of TLS begins with one of these: an alert, or a part of the handshake.
_FIRST_BYTES = b'\x15\x16'
# TLS 1.2's names for the ciphers that need each kind of key.
_CIPHERS = {'rsa': 'aRSA', 'ec': 'aECDSA'}
_POSTGRESQL_SSL_REQUEST = bytes.fromhex('00000008 04d2162f')


class NotTLSError(Exception):
    """The server speaks something else."""

    def __init__(self, answer: bytes) -> None:
        super().__init__()
        self.answer = answer


def context(algorithm: str | None = None) -> ssl.SSLContext:
    """Trust anything, since nothing is sent. `algorithm` asks for that kind of key."""
    settings = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    settings.check_hostname, settings.verify_mode = False, ssl.CERT_NONE
    if algorithm in _CIPHERS:  # For TLS 1.3, `ssl` has no way to choose.
        settings.maximum_version = ssl.TLSVersion.TLSv1_2
        settings.set_ciphers(_CIPHERS[algorithm])
    return settings


async def ask_postgresql_for_tls(sock: socket.socket) -> None:
    loop = asyncio.get_running_loop()
    await loop.sock_sendall(sock, _POSTGRESQL_SSL_REQUEST)
    if (answer := await loop.sock_recv(sock, 16)) != b'S':
        raise NotTLSError(answer) if answer else ConnectionResetError


async def served_chain(
    sock: socket.socket, settings: ssl.SSLContext, name: str, *, linger: float
) -> bytes:
    """Return the certificates in PEM, the server's own first.

    Raises:
        NotTLSError, ssl.SSLError or OSError: if there are none.
    """
    loop, incoming, outgoing = asyncio.get_running_loop(), ssl.MemoryBIO(), ssl.MemoryBIO()
    tls, received = settings.wrap_bio(incoming, outgoing, server_hostname=name), 0
    try:
        while not _is_finished(tls):
            await loop.sock_sendall(sock, outgoing.read())
            if not (data := await loop.sock_recv(sock, 16 * 1024)):
                raise ConnectionResetError
            if (not received and data[0] not in _FIRST_BYTES) or received > _MAX_BYTES:
                raise NotTLSError(data[:5])
            received += incoming.write(data)
    except OSError:
        # A server that demands a client's certificate has sent its own by now.
        if chain := _chain(tls):
            return chain
        raise
    chain = _chain(tls)
    with contextlib.suppress(OSError):
        tls.unwrap()
    # Leave in good order, since many servers log a reset.
    with contextlib.suppress(OSError):
        await loop.sock_sendall(sock, outgoing.read())
        await within(linger, _until_closed(sock))
    return chain


def _is_finished(tls: ssl.SSLObject) -> bool:
    try:
        tls.do_handshake()
    except ssl.SSLWantReadError:
        return False
    return True


def _chain(tls: Any) -> bytes:
    # The public method came with Python 3.13, and wraps this one of 3.10.
    return ''.join(
        each.public_bytes() for each in tls._sslobj.get_unverified_chain() or ()
    ).encode()


async def _until_closed(sock: socket.socket) -> None:
    with sock.dup() as own:  # When this is cancelled, the caller closes `sock` before it ends.
        while await asyncio.get_running_loop().sock_recv(own, 16 * 1024):
            await asyncio.sleep(0)  # A server that never pauses must not hold the loop.
