"""Answers scrapes. Any local user can connect, so each cost that a client can cause is bounded."""

from __future__ import annotations

import asyncio
import contextlib
import math
import socket
from collections.abc import Callable
from http import HTTPStatus

import h11

from .._clock import uptime
from .._protocol.exposition import CONTENT_TYPE, Exposition
from .._protocol.metrics import Figures

_MAX_REQUEST_BYTES = 8 << 10
_CONNECTION_TIMEOUT = 10.0  # Prometheus's own default.
# One more closes the oldest, so that idle connections cannot keep a scraper out.
_MAX_CONNECTIONS = 16
_ACCEPT_GAP = 0.01
_TEXT_LIFETIME = 0.5


class MetricsServer:
    def __init__(self, unit_path: str, figures: Callable[[], Figures]) -> None:
        self._url_paths = {b'/metrics', unit_path.encode()}
        self._figures = figures
        self._connections: list[asyncio.Task[None]] = []
        self._text, self._text_at = b'', -math.inf

    async def serve(self, listener: socket.socket) -> None:
        """Serve until cancelled."""
        listener.setblocking(False)
        try:
            while True:
                with contextlib.suppress(OSError):  # Such as a lack of descriptors, which passes.
                    self._start((await asyncio.get_running_loop().sock_accept(listener))[0])
                await asyncio.sleep(_ACCEPT_GAP)
        finally:
            for task in self._connections:
                task.cancel()

    def _start(self, connection: socket.socket) -> None:
        if len(self._connections) >= _MAX_CONNECTIONS:
            self._connections[0].cancel()
        task = asyncio.create_task(self._exchange(connection))
        deadline = asyncio.get_running_loop().call_later(_CONNECTION_TIMEOUT, task.cancel)
        self._connections.append(task)

        def on_done(_: object) -> None:
            deadline.cancel()
            self._connections.remove(task)
            connection.close()

        task.add_done_callback(on_done)

    async def _exchange(self, connection: socket.socket) -> None:
        # Nothing is logged: a client must not be able to fill the journal.
        loop = asyncio.get_running_loop()
        http = h11.Connection(h11.SERVER, max_incomplete_event_size=_MAX_REQUEST_BYTES)
        with contextlib.suppress(OSError):
            try:
                while (event := http.next_event()) is h11.NEED_DATA:
                    http.receive_data(await loop.sock_recv(connection, _MAX_REQUEST_BYTES))
            except h11.RemoteProtocolError:
                event = None
            if not isinstance(event, h11.ConnectionClosed):
                await loop.sock_sendall(connection, self._answer(http, event))

    def _answer(self, http: h11.Connection, request: object) -> bytes:
        method = request.method if isinstance(request, h11.Request) else None
        if not isinstance(request, h11.Request):
            status = HTTPStatus.BAD_REQUEST
        elif request.target.partition(b'?')[0] not in self._url_paths:
            status = HTTPStatus.NOT_FOUND
        else:
            status = (
                HTTPStatus.OK if method in (b'GET', b'HEAD') else HTTPStatus.METHOD_NOT_ALLOWED
            )
        body = self._recent_text() if status == HTTPStatus.OK else f'{status.phrase}\n'.encode()
        headers = [
            ('Allow', 'GET, HEAD'),
            ('Connection', 'close'),
            ('Content-Length', str(len(body))),
            ('Content-Type', CONTENT_TYPE),
        ]
        head = http.send(h11.Response(status_code=status, reason=status.phrase, headers=headers))
        return head if method == b'HEAD' else head + body

    def _recent_text(self) -> bytes:
        if uptime() >= self._text_at + _TEXT_LIFETIME:
            self._text, self._text_at = Exposition(self._figures()).text(), uptime()
        return self._text
