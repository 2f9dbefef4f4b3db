"""The serving end of client.c.

A frame is one byte of kind, four of length, and the data. The client sends its scope (`s`), its
directory (`d`), its arguments (`a`) and an end mark (`.`). It is sent standard output (`o`) and
error (`e`), requests for its standard input (`i`), and at last an exit code (`x`) or a command to
exec (`b`).
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import socket
import struct
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from pathlib import Path

from . import JujuError

_HEADER = struct.Struct('!cI')


class Invocation:
    """One run of the client."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self.scope = ''
        """JUJU_CONTEXT_ID for a hook tool, JUJU_MODEL for `juju`."""
        self.folder = Path('/')
        self.argv: list[str] = []

    async def read_stdin(self) -> bytes:
        self._send(b'i', b'')
        return b''.join([data async for _, data in self._frames()])

    def write(self, stdout: str | bytes = b'', stderr: str | bytes = b'') -> None:
        for kind, data in ((b'o', stdout), (b'e', stderr)):
            if data:
                self._send(kind, os.fsencode(data))

    def exit(self, code: int) -> None:
        self._send(b'x', b'%d' % code)
        self._writer.close()

    def become(self, argv: Sequence[str]) -> None:
        self._send(b'b', b''.join(os.fsencode(word) + b'\0' for word in argv))
        self._writer.close()

    async def wait_closed(self) -> None:
        """Return once the client has gone, or has been told to exit."""
        with contextlib.suppress(ConnectionError):
            await self._reader.read()

    async def answer(self, handler: Callable[[Invocation], Awaitable[None]]) -> None:
        try:
            await self._read_request()
            await handler(self)
            self.exit(0)
        except JujuError as error:
            self.write(stderr=f'ERROR {error}\n')
            self.exit(error.exit_code)
        except (asyncio.IncompleteReadError, ConnectionError):
            pass  # The client was killed.
        except Exception:
            self.write(stderr=f'ERROR bug in the stand-in for Juju:\n{traceback.format_exc()}')
            self.exit(1)
        finally:
            self._writer.close()

    async def _read_request(self) -> None:
        async for kind, data in self._frames():
            text = os.fsdecode(data)
            if kind == b's':
                self.scope = text
            elif kind == b'd':
                self.folder = Path(text)
            else:
                self.argv.append(text)

    async def _frames(self) -> AsyncIterator[tuple[bytes, bytes]]:
        while True:
            kind, size = _HEADER.unpack(await self._reader.readexactly(_HEADER.size))
            if kind == b'.':
                return
            yield kind, await self._reader.readexactly(size)

    def _send(self, kind: bytes, data: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(_HEADER.pack(kind, len(data)) + data)


async def serve(path: Path, handler: Callable[[Invocation], Awaitable[None]]) -> asyncio.Server:
    """Answer root's clients at `path`, which is renamed into place already listening."""
    answering: set[asyncio.Task[None]] = set()  # The loop itself holds tasks only weakly.

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(Invocation(reader, writer).answer(handler))
        answering.add(task)
        task.add_done_callback(answering.discard)

    temporary = path.with_name(f'.{path.stem}')
    temporary.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(temporary))
    temporary.chmod(0o700)
    listener.listen()
    temporary.rename(path)
    return await asyncio.start_unix_server(accept, sock=listener)
