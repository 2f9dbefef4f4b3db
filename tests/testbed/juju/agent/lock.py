"""The lock that the hooks and commands of all units on a machine share."""

from __future__ import annotations

import asyncio
import contextlib
import fcntl
import time
from collections.abc import AsyncIterator
from pathlib import Path

# Juju's agents share the lock through this file. The log is written before it is released.
_FILE = '/tmp/juju-machine-lock'


class MachineLock:
    def __init__(self, log: Path) -> None:
        self._lock = asyncio.Lock()
        self._log = log

    @contextlib.asynccontextmanager
    async def held(self, tag: str, unit: str, purpose: str) -> AsyncIterator[None]:
        asked = time.monotonic()
        async with self._lock, _file_lock():
            acquired = time.monotonic()
            try:
                yield
            finally:
                when = time.strftime('%Y-%m-%d %H:%M:%S', time.gmtime())
                times = f'waited {acquired - asked:.0f}s, held {time.monotonic() - acquired:.0f}s'
                with contextlib.suppress(OSError), self._log.open('a') as log:
                    log.write(f'{when} {tag}: {unit} uniter ({purpose}), {times}\n')


@contextlib.asynccontextmanager
async def _file_lock() -> AsyncIterator[None]:
    with open(_FILE, 'a') as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
