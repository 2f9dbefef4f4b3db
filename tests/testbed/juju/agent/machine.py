"""The machine's agent: it keeps a connection, and over it one uniter for each of its units."""

from __future__ import annotations

import asyncio
import os
import shutil
import sys
import traceback
from pathlib import Path

from ..common import JujuError
from ..common.link import Json
from . import AGENTS, TOOLS
from .api import Connection
from .lock import MachineLock
from .uniter import Uniter

_RETRY_DELAY = 1.0  # Juju starts at 3 s and backs off, which would only make tests wait.


class MachineAgent:
    def __init__(self, controller: str, model: str, machine: str) -> None:
        self._controller = controller
        self._model = model
        self._machine = machine
        self._lock = MachineLock(Path('/var/log/juju/machine-lock.log'))
        self._views: dict[str, Json] = {}
        self._uniters: dict[str, Uniter] = {}
        self._workers: dict[str, asyncio.Task[None]] = {}

    async def run(self) -> None:
        while True:
            try:
                connection = await Connection.dial(self._controller)
            except (OSError, asyncio.TimeoutError) as error:
                print(f'cannot reach the controller: {error!r}', file=sys.stderr)
            else:
                await self._work(connection)
            await asyncio.sleep(_RETRY_DELAY)

    async def _work(self, connection: Connection) -> None:
        async for views in connection.watch(self._model, self._machine):
            self._views = views
            self._update_units(connection)
        for uniter in self._uniters.values():
            uniter.stop()
        # A hook that is running is left to end, although it can no longer commit.
        await asyncio.gather(*self._workers.values(), return_exceptions=True)
        self._workers.clear()

    def _update_units(self, connection: Connection) -> None:
        for name in self._workers.keys() - self._views.keys():
            self._workers.pop(name).cancel()
        tags = {view['tag'] for view in self._views.values()}
        for folder in AGENTS.glob('unit-*'):
            if folder.name not in tags:
                shutil.rmtree(folder, ignore_errors=True)
                shutil.rmtree(TOOLS / folder.name, ignore_errors=True)
        for name, view in self._views.items():
            if name in self._uniters:
                self._uniters[name].update(view)
            elif name not in self._workers:
                self._workers[name] = asyncio.create_task(self._keep_running(connection, name))

    async def _keep_running(self, connection: Connection, name: str) -> None:
        while connection.is_open:
            uniter = self._uniters[name] = Uniter(connection, self._views[name], self._lock)
            try:
                await uniter.run()
                return
            except (JujuError, OSError) as error:
                uniter.api.log('ERROR', 'juju.worker.dependency', f'"uniter" failed: {error}')
            except Exception:
                # Restarting the uniter would hide a bug of ours.
                uniter.api.log('CRITICAL', 'juju.worker.dependency', traceback.format_exc())
                traceback.print_exc()
                os._exit(1)
            finally:
                del self._uniters[name]
            await asyncio.sleep(_RETRY_DELAY)
