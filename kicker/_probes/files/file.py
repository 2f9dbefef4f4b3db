"""Reads whether a path exists, and what it holds."""

from __future__ import annotations

import os
import stat

from ..._reading import Reading
from ..._watches.kinds.file import File
from ..base import Host, Probe, ProbeError, cause
from .inotify import PathWatcher


def create(watch: File, host: Host) -> Probe:
    if not watch.glob:
        return FileProbe(watch, host)
    from .pattern import PatternProbe  # Loads watchdog.

    return PatternProbe(watch, host)


class FileProbe(Probe):
    pushed = True
    timeout_reason = 'cannot read {subject} within {timeout:g} s'

    def __init__(self, watch: File, host: Host) -> None:
        super().__init__(host, watch.path)
        self._content = watch.content
        self._watcher = PathWatcher(host, watch.path, host.hint, content=watch.content)

    async def read(self) -> Reading:
        path = self.subject
        await self._watcher.follow()
        self._watcher.require_visible()
        try:
            status = await self._watcher.call(lambda: os.stat(path))
            if self._content and not stat.S_ISREG(status.st_mode):
                raise ProbeError(f'cannot read {path}: it is not a regular file')
            data = {'sha256': await self._digest()} if self._content else {}
        except (FileNotFoundError, NotADirectoryError):
            return Reading('not-ready', f'{path} does not exist')
        except OSError as error:
            raise ProbeError(f'cannot read {path}: {cause(error)}') from None
        return Reading('ready', f'{path} exists', data)

    def interval(self, ready: bool) -> float:
        return self._watcher.interval

    async def _digest(self) -> str:
        from . import digests  # hashlib loads OpenSSL, which takes memory.

        path, cancelled = self.subject, False
        try:
            return await self.host.in_thread(
                path, lambda: digests.of_file(path, lambda: cancelled)
            )
        finally:
            cancelled = True
