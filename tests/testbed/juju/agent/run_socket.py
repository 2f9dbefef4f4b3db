"""The commands that `juju-exec` has sent, first in, first out."""

from __future__ import annotations

import asyncio
import collections
from collections.abc import Callable
from pathlib import Path

from ..common import JujuError
from ..common.invocation import Invocation, serve


class RunSocket:
    def __init__(self, on_command: Callable[[], None]) -> None:
        self.queue: collections.deque[Invocation] = collections.deque()
        """A command stays when its client is killed. If it is dropped, its client hangs."""
        self._on_command = on_command
        self._clients: set[Invocation] = set()
        self._server: asyncio.Server | None = None

    async def listen(self, path: Path) -> None:
        self._server = await serve(path, self._accept)

    def close(self) -> None:
        """Abort every command, running or waiting, and refuse connections from now on."""
        if self._server:
            self._server.close()
        for client in self._clients:
            refuse(client, 'command execution aborted')

    async def _accept(self, client: Invocation) -> None:
        if self._server and not self._server.is_serving():
            raise JujuError('r.runner.RunCommands: command execution aborted')
        self.queue.append(client)
        self._clients.add(client)
        self._on_command()
        await client.wait_closed()
        self._clients.remove(client)


def refuse(client: Invocation, cause: object) -> None:
    client.write(stderr=f'ERROR r.runner.RunCommands: {cause}\n')
    client.exit(1)
