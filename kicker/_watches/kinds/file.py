"""Watch a file."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from ..base import Seconds, Watch, options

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

    def _paths(self) -> list[str]:
        paths = [self.path, *super()._paths()]
        if self.glob and self.path.startswith('/proc/'):
            # Processes that the sandbox hides would not be found, so nothing would ask for them.
            paths.append(re.sub(r'^/proc/+[^/]*[*?[][^/]*', '/proc/1', self.path))
        return paths
