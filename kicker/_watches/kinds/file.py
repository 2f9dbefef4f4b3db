"""Watch a file."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable

from ..._reading import Reading
from ..base import Seconds, Watch, options
from ..probe import Host, Probe, ProbeError, cause

# How often to look at a path that inotify cannot follow.
_POLL_INTERVAL = 1.0


class File(Watch):
    """Ready when a path exists. Links are followed, and its folders need not exist yet.

    Args:
        path: An absolute path.
        content: Put the file's ``sha256`` in the data, so that an edit is a change.
    """

    _kind = 'file'
    _options = options(path='text', content='flag')

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        content: bool = False,
        period: Seconds = 30.0,
        timeout: Seconds = 3.0,
        threshold: int = 1,
        jitter: Seconds = 0.0,
        stable: Seconds = 0.0,
        wake_on: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        self.path = self._path('path', path)
        self.content = self._flag('content', content)
        super().__init__(period, timeout, threshold, jitter, stable, wake_on)

    def _probe(self, host: Host) -> Probe:
        return _FileProbe(self, host)

    def _paths(self) -> list[str]:
        return [self.path, *super()._paths()]


class _FileProbe(Probe):
    pushed = True
    timeout_reason = 'cannot read {subject} within {timeout:g} s'

    def __init__(self, watch: File, host: Host) -> None:
        from ..sources.inotify import PathWatcher

        super().__init__(host, watch.path)
        self._content = watch.content
        self._watcher = PathWatcher(host, watch.path, host.hint, content=watch.content)

    async def read(self) -> Reading:
        path = self.subject
        await self._watcher.follow()
        if self._watcher.hidden:
            raise ProbeError(f'cannot see {path} until a kick opens the sandbox for it')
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
        return _POLL_INTERVAL if self._watcher.needs_polling else super().interval(ready)

    async def _digest(self) -> str:
        import hashlib

        digest, cancelled = hashlib.sha256(), False

        def hash_file() -> None:
            with open(self.subject, 'rb', buffering=0) as file:
                while not cancelled and (chunk := file.read(256 * 1024)):
                    digest.update(chunk)

        try:
            await self.host.in_thread(self.subject, hash_file)
        finally:
            cancelled = True
        return digest.hexdigest()
