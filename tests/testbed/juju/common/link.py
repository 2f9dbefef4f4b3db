"""The connection between a machine agent and the controller: one JSON object a line."""

from __future__ import annotations

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator
from typing import Any

PORT = 17070  # Juju's own.
MAX_LINE = 2**26
SILENCE_LIMIT = 90.0  # Juju gives up on a controller that has been silent for this long.
PING_PERIOD = SILENCE_LIMIT / 3

Json = dict[str, Any]


class Link:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self.writer = writer

    def send(self, **message: Any) -> None:
        if not self.writer.is_closing():
            self.writer.write(json.dumps(message).encode() + b'\n')

    async def messages(self) -> AsyncIterator[Json]:
        """Yield what arrives, until the other end closes or falls silent."""
        loop = asyncio.get_running_loop()
        while True:
            silence = loop.call_later(SILENCE_LIMIT, self.close)
            line = b''
            with contextlib.suppress(OSError):
                line = await self._reader.readline()
            silence.cancel()
            if not line.endswith(b'\n'):
                return
            yield json.loads(line)

    def close(self) -> None:
        self.writer.transport.abort()
