"""The daemon's side of the control socket."""

from __future__ import annotations

import contextlib
import json
import logging
import os
import socket
import struct
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from .. import _control, _files
from .._text import describe
from .loop import Loop

logger = logging.getLogger(__name__)

Answer = Callable[[Mapping[str, Any]], None]

_MAX_REQUEST_BYTES = 8 << 20  # The most watches that a unit may have, each with a CA bundle.
_SEND_TIMEOUT = 1.0  # Only an answer larger than the socket's buffer waits for its reader.


class Server:
    """Hands each request, and a function to answer it with now or later, to `handle`."""

    def __init__(
        self, path: Path, loop: Loop, handle: Callable[[dict[str, Any], Answer], None]
    ) -> None:
        self._path = path
        self._loop = loop
        self._handle = handle
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(path))
        path.chmod(0o600)
        self._listener.listen(128)
        loop.watch(self._listener, self._accept)

    def is_reachable(self) -> bool:
        return self._path.is_socket()

    def close(self) -> None:
        self._listener.close()

    def _accept(self) -> None:
        connection, _ = self._listener.accept()
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        if struct.unpack('iII', credentials)[1] != os.geteuid():
            connection.close()
            return
        connection.settimeout(_SEND_TIMEOUT)
        received = bytearray()
        self._loop.watch(connection, lambda: self._receive(connection, received))

    def _receive(self, connection: socket.socket, received: bytearray) -> None:
        try:
            chunk = connection.recv(1 << 16)
        except OSError:
            chunk = b''
        received += chunk
        if chunk and not received.endswith(b'\n') and len(received) <= _MAX_REQUEST_BYTES:
            return
        self._loop.unwatch(connection)

        def answer(message: Mapping[str, Any]) -> None:
            with connection, contextlib.suppress(OSError):  # The client need not have waited.
                connection.sendall(_control.encode(message))

        if not received:
            connection.close()
            return
        try:
            request = json.loads(received)
            if request['format'] != _files.FORMAT:
                raise ValueError(f'format {request["format"]!r} is not {_files.FORMAT}')
            self._handle(request, answer)
        except (ValueError, TypeError, LookupError) as error:
            logger.warning('Cannot serve a request: %s', describe(error))
            answer({'error': describe(error)})
