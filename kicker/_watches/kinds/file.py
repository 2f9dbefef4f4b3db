"""Watch a file."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable

from ..._reading import Reading
from ..base import Seconds, Watch, options
from ..probe import Host, Probe, ProbeError, cause

# A shell's braces and character classes, which would silently match nothing.
_UNSUPPORTED = r'(?<!\[)\{[^{}]*(,|\.\.)[^{}]*\}|\[:[a-z]+:\]'


class File(Watch):
    """Ready when a path exists. Links are followed, and its folders need not exist yet.

    Args:
        path: An absolute path.
        content: Put the file's ``sha256`` in the data, so that an edit is a change.
        glob: Take the path as a pattern, with ``*``, ``?``, ``[a-z]`` and ``**``. The watch is
            then ready when something matches, and the data's ``matches`` lists what does.
    """

    _kind = 'file'
    _options = options(path='text', content='flag', glob='flag')

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        content: bool = False,
        glob: bool = False,
        period: Seconds = 30.0,
        timeout: Seconds = 3.0,
        threshold: int = 1,
        jitter: Seconds = 0.0,
        stable: Seconds = 0.0,
        wake_on: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        self.path = self._path('path', path)
        self.content = self._flag('content', content)
        self.glob = self._flag('glob', glob)
        if self.glob and (found := re.search(_UNSUPPORTED, self.path)):
            raise self._invalid(
                f'a pattern cannot hold {found[0]}: use *, ?, ** or a set like [0-9]'
            )
        super().__init__(period, timeout, threshold, jitter, stable, wake_on)

    def _probe(self, host: Host) -> Probe:
        if self.glob:
            from ..sources.glob_probe import GlobProbe

            return GlobProbe(host, self.path, content=self.content)
        return _FileProbe(self, host)

    def _paths(self) -> list[str]:
        paths = [self.path, *super()._paths()]
        if self.glob and self.path.startswith('/proc/'):
            # Processes that the sandbox hides would not be found, so nothing would ask for them.
            paths.append(re.sub(r'^/proc/+[^/]*[*?[][^/]*', '/proc/1', self.path))
        return paths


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
        from ..sources import digests

        path, cancelled = self.subject, False
        try:
            return await self.host.in_thread(
                path, lambda: digests.of_file(path, lambda: cancelled)
            )
        finally:
            cancelled = True
