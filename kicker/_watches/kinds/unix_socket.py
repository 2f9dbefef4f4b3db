"""Watch a Unix socket."""

from __future__ import annotations

import os
from collections.abc import Iterable

from ..base import Seconds, Watch, options

# The size of sun_path. A longer path is reached through a descriptor, but an abstract name cannot.
_MAX_ABSTRACT_BYTES = 108


class UnixSocket(Watch):
    """Ready when a Unix socket accepts connections. The server does not notice the probe.

    ::

        kicker.UnixSocket('/run/mysqld/mysqld.sock', wake_on=['mysql.service'])

    Args:
        path: An absolute path, or ``@name`` for an abstract socket. It may be of any type.
        connect: ``True`` makes a connection, and sends nothing on it.
    """

    _kind = 'unix-socket'
    _options = options(path='text', connect='flag')

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        connect: bool = False,
        period: Seconds = 5.0,
        timeout: Seconds = 3.0,
        threshold: int = 1,
        jitter: Seconds = 0.0,
        stable: Seconds = 0.0,
        wake_on: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        if isinstance(path, str) and path.startswith(('@', '\0')):
            self.path = '@' + self._text('the name after @', path[1:])
            if len(os.fsencode(self.path)) > _MAX_ABSTRACT_BYTES:
                raise self._bad('path', f'may have {_MAX_ABSTRACT_BYTES - 1} bytes after the @')
        else:
            self.path = self._path('path', path)
        self.connect = self._flag('connect', connect)
        super().__init__(period, timeout, threshold, jitter, stable, wake_on)

    def _paths(self) -> list[str]:
        return [*([] if self.path.startswith('@') else [self.path]), *super()._paths()]
