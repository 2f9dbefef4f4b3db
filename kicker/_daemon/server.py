"""The daemon's side of the control socket."""

from __future__ import annotations

import asyncio
import contextlib
import json
import logging
import os
import socket
import struct
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from pathlib import Path

from .. import _files
from .._protocol import control
from .._protocol.messages import Request
from .._tasks import Tasks
from .._text import describe

logger = logging.getLogger(__name__)

Handler = Callable[[Request], Awaitable[Mapping[str, object]]]

_MAX_REQUEST_BYTES = 8 << 20  # The most watches that a unit may have, each with a CA bundle.
BACKLOG = 128


class Server:
    """Listens from its creation. Requests wait until `serving` begins."""

    def __init__(self, path: Path, handle: Handler) -> None:
        self._path = path
        self._handle = handle
        self._connections = Tasks()
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._listener = listen(path, mode=0o600)

    def is_reachable(self) -> bool:
        return self._path.is_socket()

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncGenerator[None]:
        server = await asyncio.start_unix_server(
            self._accept, sock=self._listener, limit=_MAX_REQUEST_BYTES, backlog=BACKLOG
        )
        try:
            yield
        finally:
            server.close()
            self._connections.cancel()
            await self._connections.wait()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = self._connections.spawn(self._serve(reader, writer))
        task.add_done_callback(lambda _: writer.close())

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if peer_uid(writer) != os.geteuid():
            return
        try:
            if not (line := await reader.readline()):
                return
            request = json.loads(line)
            if request['format'] != _files.FORMAT:
                raise ValueError(f'format {request["format"]!r} is not {_files.FORMAT}')
            answer = await self._handle(request)
        except ConnectionError:
            return
        except (ValueError, TypeError, LookupError) as error:
            logger.warning('Cannot serve a request: %s', describe(error))
            answer = {'error': describe(error)}
        writer.write(control.encode(answer))


def listen(path: Path, *, mode: int) -> socket.socket:
    path.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(path))
    path.chmod(mode)
    listener.listen(BACKLOG)
    return listener


def peer_uid(writer: asyncio.StreamWriter) -> int:
    credentials = writer.get_extra_info('socket').getsockopt(
        socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize('iII')
    )
    return struct.unpack('iII', credentials)[1]
