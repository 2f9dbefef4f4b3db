"""The agent's end of its connection to the controller."""

from __future__ import annotations

import asyncio
import itertools
import json
import shutil
import socket
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from ..common import JujuError
from ..common.link import MAX_LINE, PING_PERIOD, PORT, SILENCE_LIMIT, Json, Link

_DIAL_TIMEOUT = 3.0  # The controller is one bridge away, so a slower dial has lost its packets.


class DisconnectedError(JujuError):
    def __init__(self) -> None:
        super().__init__('connection is shut down')


class Connection:
    def __init__(self, host: str, link: Link) -> None:
        self._host = host
        self._link = link
        self._ids = itertools.count()
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self.is_open = True

    @classmethod
    async def dial(cls, host: str) -> Connection:
        opening = asyncio.open_connection(host, PORT, limit=MAX_LINE)
        return cls(host, Link(*await asyncio.wait_for(opening, _DIAL_TIMEOUT)))

    async def watch(self, model: str, machine: str) -> AsyncIterator[dict[str, Json]]:
        """Log in, and yield the views of the machine's units for as long as the link lasts."""
        self._link.send(model=model, machine=machine)
        pinger = asyncio.create_task(self._ping())
        try:
            async for message in self._link.messages():
                if 'units' in message:
                    yield message['units']
                elif (reply := self._waiting.pop(message['id'], None)) and not reply.done():
                    if 'error' in message:
                        reply.set_exception(JujuError(message['error']))
                    else:
                        reply.set_result(message['result'])
        finally:
            self.is_open = False
            pinger.cancel()
            self._link.close()
            for reply in self._waiting.values():
                if not reply.done():
                    reply.set_exception(DisconnectedError())

    async def call(self, method: str, unit: str | None, **args: Any) -> Any:
        if not self.is_open:
            raise DisconnectedError
        number = next(self._ids)
        reply = self._waiting[number] = asyncio.get_running_loop().create_future()
        self._link.send(id=number, method=method, unit=unit, args=args)
        return await reply

    def notify(self, method: str, unit: str | None, **args: Any) -> None:
        """Call without waiting for the answer."""
        self._link.send(id=None, method=method, unit=unit, args=args)

    async def download(self, blob: Json, target: Path) -> None:
        try:
            await asyncio.to_thread(self._download, blob['id'], target)
            if target.stat().st_size != blob['size']:
                raise OSError('it was cut short')
        except OSError as error:
            target.unlink(missing_ok=True)
            raise JujuError(f'cannot download {target.name}: {error}') from error

    def _download(self, blob_id: str, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        with socket.create_connection((self._host, PORT), SILENCE_LIMIT) as server:
            server.sendall(json.dumps({'download': blob_id}).encode() + b'\n')
            with server.makefile('rb') as source, target.open('wb') as copy:
                shutil.copyfileobj(source, copy, 2**20)

    async def _ping(self) -> None:
        while True:
            await asyncio.sleep(PING_PERIOD)
            self.notify('ping', None)


class UnitApi:
    """A connection, as one unit uses it. server/facade.py has the methods."""

    def __init__(self, connection: Connection, unit: str) -> None:
        self.connection = connection
        self._unit = unit

    async def call(self, method: str, **args: Any) -> Any:
        return await self.connection.call(method, self._unit, **args)

    def log(self, level: str, module: str, message: str) -> None:
        self.connection.notify(
            'log', self._unit, when=time.time(), level=level, module=module, message=message
        )
