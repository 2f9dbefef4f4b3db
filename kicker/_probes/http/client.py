"""HTTP GET with h11, over TCP, TLS or a Unix socket, with a limit on the answer's size."""

from __future__ import annotations

import asyncio
import base64
import contextlib
import functools
import json
import socket
import ssl
import string
import time
from collections.abc import Generator, Mapping
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import h11

from ..base import Caller, ProbeError, cause
from ..network import sockets
from ..network.lookup import Resolver

MAX_BODY = 1024 * 1024
# h11 allows only 16 KiB by default, which cookies and security policies can exceed.
_MAX_HEAD = 128 * 1024
# A connection that is kept cannot show that new ones fail, or that a certificate has expired.
_MAX_AGE = 30.0
_TLS_CLOSED = (ssl.SSLEOFError, ssl.SSLZeroReturnError, ssl.SSLSyscallError)
_CLOSED = (ConnectionResetError, BrokenPipeError, *_TLS_CLOSED)
# OpenSSL's X509_V_ERR_CERT_NOT_YET_VALID and X509_V_ERR_CERT_HAS_EXPIRED. Its own words vary.
_OUT_OF_DATE = {9: 'certificate is not yet valid', 10: 'certificate has expired'}


class CertificateDateError(ProbeError):
    """The server's chain is trusted, but not valid now. Every client that verifies refuses it."""


class Client(contextlib.AbstractContextManager['Client']):
    """Asks one server, and keeps the connection until `close`. For one task at a time.

    Its methods raise `OSError` if the server is not there or goes away, and `ProbeError` if it
    cannot be looked up, understood or trusted.
    """

    def __init__(
        self,
        host: Caller,
        url: str,
        subject: str,
        unix: str | None = None,
        tls: ssl.SSLContext | None = None,
        headers: Mapping[str, str] | None = None,
        server_name: str | None = None,
        resolver: Resolver | None = None,
    ) -> None:
        self._host, self._url, self._subject, self._unix = host, urlsplit(url), subject, unix
        self._tls = tls if self._url.scheme == 'https' else None
        self._server_name = server_name or self._url.hostname
        self._resolver = resolver or Resolver(host)
        self._headers = {name.title(): value.strip() for name, value in (headers or {}).items()}
        self._http = h11.Connection(h11.CLIENT)
        self._socket: socket.socket | None = None
        self._opened = 0.0
        self._prefix = b''  # The first bytes of the answer.
        self.location: bytes | None = None
        """The last answer's ``Location`` header."""

    def __exit__(self, *_: object) -> None:
        self.close()

    async def read_all(self, limit: int = MAX_BODY) -> bytes:
        body = bytearray()
        while chunk := await self.read():
            body += chunk
            if len(body) > limit:
                self.close()
                raise ProbeError(f'{self._subject} sent more than {limit >> 20} MiB')
        return bytes(body)

    async def get_json(self, target: str) -> tuple[int, Any]:
        return await self.request(target), parse_json(await self.read_all(), self._subject)

    async def request(self, target: str) -> int:
        """Return the final answer's status, and leave its body for `read`."""
        with self._plain_errors():
            idle = self._socket and self._http.our_state is self._http.their_state is h11.DONE
            if idle and time.monotonic() - self._opened < _MAX_AGE:
                self._http.start_next_cycle()
                # A server may close an idle connection. Only a new one shows whether it died.
                with contextlib.suppress(*_CLOSED, h11.RemoteProtocolError):
                    return await self._exchange(target)
            await self._connect()
            return await self._exchange(target)

    async def read(self) -> bytes:
        """Return the next piece of the body, or nothing at its end."""
        with self._plain_errors():
            event = await self._next_event()
        return bytes(event.data) if isinstance(event, h11.Data) else b''

    def close(self) -> None:
        if self._socket:
            self._socket.close()
            self._socket = None

    async def _connect(self) -> None:
        self.close()
        if path := self._unix:
            self._socket = await self._host.in_thread(path, lambda: sockets.connect_unix(path))
        else:
            port = self._url.port or (443 if self._tls else 80)
            addresses = await self._resolver.addresses(self._url.hostname or '', port)
            self._socket = await sockets.connect(addresses, self._host.timeout)
        self._http, self._opened = h11.Connection(h11.CLIENT, _MAX_HEAD), time.monotonic()
        if self._tls:
            self._socket = self._tls.wrap_socket(
                self._socket, server_hostname=self._server_name, do_handshake_on_connect=False
            )
            await sockets.when_ready(self._socket, self._socket.do_handshake)

    async def _exchange(self, target: str) -> int:
        authority = self._url.netloc.rpartition('@')[2].lower()
        if not authority.isascii():
            name, colon, port = authority.partition(':')
            authority = name.encode('idna').decode() + colon + port
        headers = {
            'Host': authority.removesuffix(':443' if self._tls else ':80'),
            'User-Agent': 'charm-kicker',
            'Accept-Encoding': 'identity',
            **self._headers,
        }
        request = h11.Request(method='GET', target=target, headers=list(headers.items()))
        self._prefix = b''
        # TLS 1.3 refuses a certificate after the handshake. Read the server's reason even if it
        # hung up before the request was sent, or the reading would flap.
        with contextlib.suppress(*_CLOSED):
            await self._send(self._http.send(request) + self._http.send(h11.EndOfMessage()))
        while True:
            answer = await self._next_event()
            status = answer.status_code
            if status >= 200 or status == 101:  # Any other 1xx is interim. No HTTP follows a 101.
                self.location = dict(answer.headers).get(b'location')
                return status

    async def _send(self, data: bytes) -> None:
        while data and self._socket:
            send = functools.partial(self._socket.send, data)
            data = data[await sockets.when_ready(self._socket, send, writes=True) :]

    async def _next_event(self) -> Any:
        assert self._socket
        while (event := self._http.next_event()) is h11.NEED_DATA:
            await asyncio.sleep(0)  # A server that never pauses must not hold the loop.
            receive = functools.partial(self._socket.recv, 16 * 1024)
            data = await sockets.when_ready(self._socket, receive)
            # h11 would wait for a whole head from a server that speaks something else.
            self._prefix = (self._prefix + data[:5])[:5]
            if not b'HTTP/'.startswith(self._prefix):
                raise h11.RemoteProtocolError('not HTTP')
            in_head = self._http.their_state is h11.SEND_RESPONSE
            if not data and in_head and self._http.trailing_data[0].endswith(b'\n'):
                self._http.receive_data(b'\r\n')  # `echo HTTP/1.1 200 OK` sends no blank line.
            self._http.receive_data(data)
        return event

    @contextlib.contextmanager
    def _plain_errors(self) -> Generator[None]:
        """Close on any failure, and give each kind one name, whichever layer noticed it."""
        try:
            try:
                yield
            except BaseException:
                self.close()
                raise
        except h11.ProtocolError:
            if self._http.trailing_data[1]:
                raise ConnectionResetError(0, 'connection closed') from None
            raise ProbeError(f'{self._subject} answered with something other than HTTP') from None
        except _CLOSED:
            raise ConnectionResetError(0, 'connection closed') from None
        except ssl.SSLCertVerificationError as error:
            kind = CertificateDateError if error.verify_code in _OUT_OF_DATE else ProbeError
            why = _OUT_OF_DATE.get(error.verify_code, error.verify_message)
            raise kind(f'cannot trust {self._subject}: {why}') from None
        except ssl.SSLError as error:
            why = (error.reason or 'unknown error').lower().replace('_', ' ')
            raise ProbeError(f'cannot speak TLS with {self._subject}: {why}') from None
        except OSError as error:
            if sockets.is_shortage(error):
                raise ProbeError(f'cannot probe {self._subject}: {cause(error)}') from None
            raise


def target_of(url: str) -> str:
    parts = urlsplit(url)
    query = f'?{parts.query}' if parts.query else ''
    return quote((parts.path or '/') + query, safe=string.punctuation)


def basic_auth(url: str, username: str | None, password: str | None) -> dict[str, str]:
    """Return the header for these credentials, or else for those in the URL."""
    if username:
        pair = f'{username}:{password or ""}'
    elif (parts := urlsplit(url)).username is not None:
        pair = unquote(f'{parts.username}:{parts.password or ""}')
    else:
        return {}
    return {'Authorization': f'Basic {base64.b64encode(pair.encode()).decode()}'}


def parse_json(body: bytes, subject: str) -> Any:
    try:
        return json.loads(body, parse_constant=lambda name: name)
    except (ValueError, RecursionError):
        raise ProbeError(f'{subject} answered with something other than JSON') from None


@contextlib.contextmanager
def expected_of(subject: str) -> Generator[None]:
    """Pick apart a JSON answer inside this block, trusting that it has the documented shape."""
    try:
        yield
    except (LookupError, TypeError, AttributeError):
        raise ProbeError(f'{subject} answered with JSON of an unexpected shape') from None
