"""HTTP GET over TCP, TLS or a Unix socket, bounded in time and in size."""

from __future__ import annotations

import contextlib
import http.client
import json
import socket
import ssl
import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ..attempt import Deadline
from ..probe import ProbeError, cause
from . import sockets

MAX_BODY = 1024 * 1024
# A connection that is kept cannot show that new ones fail, or that a certificate has expired.
_MAX_AGE = 30.0

_CLOSED = (
    ConnectionResetError,
    BrokenPipeError,
    http.client.IncompleteRead,
    ssl.SSLEOFError,
    ssl.SSLZeroReturnError,
    ssl.SSLSyscallError,
)


class Reply(NamedTuple):
    status: int
    body: bytes


class _Response(http.client.HTTPResponse):
    def _read_next_chunk_size(self) -> int:
        """http.client takes a negative size to mean all that there is, whatever the limit."""
        size: int = super()._read_next_chunk_size()  # pyright: ignore[reportAttributeAccessIssue]
        if size < 0:
            raise http.client.HTTPException
        return size


class Client:
    """Asks one server, and keeps the connection until `close`. For one thread at a time.

    Its methods raise `OSError` if the server is not there or goes away, and `ProbeError` if it is
    there but cannot be understood or trusted.
    """

    def __init__(
        self,
        url: str,
        subject: str,
        *,
        unix: str | None = None,
        tls: ssl.SSLContext | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        parts = urlsplit(url)
        self._host = parts.hostname or ''
        self._port = parts.port or (443 if parts.scheme == 'https' else 80)
        self._subject = subject
        self._unix = unix
        self._tls = tls if parts.scheme == 'https' else None
        given = {name.title(): value for name, value in (headers or {}).items()}
        self._headers = {'User-Agent': 'charm-kicker', **given}
        self._http = http.client.HTTPConnection(self._host, self._port)
        self._http.default_port = 443 if self._tls else 80
        self._http.auto_open = 0
        self._http.response_class = _Response
        # A second handle on the connection: TLS and http.client take the first for their own.
        self._handle: socket.socket | None = None
        self._opened = 0.0

    def get(self, target: str, deadline: Deadline, *, limit: int = MAX_BODY) -> Reply:
        with self.open(target, deadline) as response:
            body = response.read(limit + 1)
            if len(body) > limit:
                raise ProbeError(f'{self._subject} sent more than {limit >> 20} MiB')
            if response.length:
                raise http.client.IncompleteRead(b'')
            return Reply(response.status, body)

    def get_json(
        self, target: str, deadline: Deadline, *, limit: int = MAX_BODY
    ) -> tuple[int, Any]:
        status, body = self.get(target, deadline, limit=limit)
        return status, parse_json(body, self._subject)

    @contextlib.contextmanager
    def open(self, target: str, deadline: Deadline) -> Iterator[http.client.HTTPResponse]:
        """Yield the response, with its body still to be read."""
        reusable = False
        try:
            with self._request(target, deadline) as response:
                assert self._handle
                with sockets.cut_by(deadline, self._handle):
                    yield response
                reusable = response.isclosed() and not response.will_close and not deadline.over
        except (OSError, http.client.HTTPException) as error:
            raise self._plain(error) from None
        finally:
            if not reusable:
                self.close()

    def close(self) -> None:
        self._http.close()
        if self._handle:
            self._handle.close()
            self._handle = None

    def _request(self, target: str, deadline: Deadline) -> http.client.HTTPResponse:
        if self._handle and time.monotonic() - self._opened < _MAX_AGE:
            # A server may close an idle connection. Only a new one can tell that from its death.
            with contextlib.suppress(*_CLOSED):
                return self._exchange(self._handle, target, deadline)
        self.close()
        connection = sockets.connect(self._unix or (self._host, self._port), deadline)
        self._http.sock = connection
        self._handle, self._opened = connection.dup(), time.monotonic()
        if self._tls:
            connection.settimeout(deadline.remaining())
            with sockets.cut_by(deadline, self._handle):
                self._http.sock = self._tls.wrap_socket(connection, server_hostname=self._host)
        return self._exchange(self._handle, target, deadline)

    def _exchange(
        self, handle: socket.socket, target: str, deadline: Deadline
    ) -> http.client.HTTPResponse:
        self._http.sock.settimeout(deadline.remaining())
        with sockets.cut_by(deadline, handle):
            try:
                self._http.request('GET', target, headers=self._headers)
            except _CLOSED:
                if self._tls and self._http.sock:
                    # TLS 1.3 refuses a certificate after the handshake. Hear the server's reason
                    # whether or not it beat the request, or the reading would flap.
                    self._http.sock.recv(1)
                raise
            return self._http.getresponse()

    def _plain(self, error: Exception) -> Exception:
        """Give one name to each thing that can go wrong, whichever layer noticed it."""
        if isinstance(error, _CLOSED):
            return ConnectionResetError(0, 'connection closed')
        if isinstance(error, ssl.SSLCertVerificationError):
            return ProbeError(f'cannot trust {self._subject}: {error.verify_message}')
        if isinstance(error, ssl.SSLError):
            why = (error.reason or 'unknown error').lower().replace('_', ' ')
            return ProbeError(f'cannot speak TLS with {self._subject}: {why}')
        if isinstance(error, http.client.HTTPException):
            return ProbeError(f'{self._subject} answered with something other than HTTP')
        if sockets.is_shortage(error):
            return ProbeError(f'cannot probe {self._subject}: {cause(error)}')
        return error


def parse_json(body: bytes, subject: str) -> Any:
    try:
        return json.loads(body, parse_constant=lambda name: name)
    except (ValueError, RecursionError):
        raise ProbeError(f'{subject} answered with something other than JSON') from None


@contextlib.contextmanager
def expected_of(subject: str) -> Iterator[None]:
    """Pick apart a JSON answer inside this block, trusting that it has the documented shape."""
    try:
        yield
    except (LookupError, TypeError, AttributeError):
        raise ProbeError(f'{subject} answered with JSON of an unexpected shape') from None
