"""Watch a file system's room."""

from __future__ import annotations

import os
from collections.abc import Iterable

from ... import _openings
from ..base import Seconds, Watch, options
from ..sizes import parse_size


class Disk(Watch):
    """Ready when the file system that holds a path has room and inodes, and is not read-only.

    ::

        kicker.Disk('/var/lib/postgresql', min_free='5 GiB')

    The data's ``problems`` lists any of ``inodes``, ``missing``, ``read-only``, ``space`` and
    ``unmounted``.

    Args:
        path: An absolute path on the file system.
        min_free: The room that a user other than root must have, such as ``'10%'``, ``'5 GiB'``
            or a number of bytes. Once there is less, it takes a tenth more to be ready again.
        expect_mount: Whether a volume that has held the path must stay mounted. Pass ``False``
            once the storage is detached for good.
    """

    _kind = 'disk'
    _options = options(path='text', min_free='text', expect_mount='flag')

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        min_free: str | int = '10%',
        expect_mount: bool = True,
        period: Seconds = 10.0,
        timeout: Seconds = 5.0,
        threshold: int = 1,
        jitter: Seconds = 0.0,
        stable: Seconds = 0.0,
        wake_on: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        self.path = self._path('path', path)
        if isinstance(min_free, bool) or not isinstance(min_free, str | int):
            raise self._mistyped('min_free', "a size like '10%' or '5 GiB'", min_free)
        try:
            self.min_free = str(parse_size(str(min_free)))
        except ValueError as error:
            raise self._bad('min_free', str(error)) from None
        self.expect_mount = self._flag('expect_mount', expect_mount)
        super().__init__(period, timeout, threshold, jitter, stable, wake_on)

    def _paths(self) -> list[str]:
        return [self.path, _openings.HOST_MOUNTS, *super()._paths()]
