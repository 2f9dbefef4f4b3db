"""The controller's copies of charms and resources."""

from __future__ import annotations

import asyncio
import hashlib
import shutil
from pathlib import Path

from tests.testbed.juju.common import JujuError
from tests.testbed.juju.common.link import Json


class Blobs:
    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._folder = folder
        self._copies: dict[str, asyncio.Task[object]] = {}

    async def add(self, source: Path) -> Json:
        """Copy a file, unless it is unchanged since it was last copied: resources can be huge."""
        try:
            stat = source.stat()
            identity = f'{source} {stat.st_ino} {stat.st_size} {stat.st_ctime_ns}'
            blob_id = hashlib.sha256(identity.encode()).hexdigest()
            if blob_id not in self._copies:
                copy = asyncio.to_thread(shutil.copyfile, source, self._folder / blob_id)
                self._copies[blob_id] = asyncio.create_task(copy)
            await self._copies[blob_id]
        except OSError as error:
            raise JujuError(f'cannot read {source}: {error.strerror}') from error
        return {'id': blob_id, 'size': stat.st_size}

    def path(self, blob_id: str) -> Path:
        if blob_id not in self._copies:
            raise JujuError(f'blob "{blob_id}" not found')
        return self._folder / blob_id
