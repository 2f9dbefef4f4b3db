"""Juju's machine lock, and the log of who has held it. Both are internal to Juju."""

from __future__ import annotations

import fcntl
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

_LINE = re.compile(r'^(\S+ \S+) (\S+): .*?\((.*)\), waited ', re.MULTILINE)
_READ_SIZE = 4096


class Release(NamedTuple):
    time: str
    agent: str
    """Such as `unit-web-0`."""
    purpose: str
    """Such as `run install hook`, `run action 12` or `run commands`."""


class MachineLock:
    def __init__(self, root: Path) -> None:
        self._file = root / 'tmp/juju-machine-lock'
        self.log = root / 'var/log/juju/machine-lock.log'

    def is_held(self) -> bool | None:
        """Juju waits for the lock, so taking it for a moment does no harm."""
        try:
            descriptor = os.open(self._file, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
        except OSError:
            return None
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError:
            return True
        finally:
            os.close(descriptor)
        return False

    def releases_since(self, moment: float) -> list[Release]:
        """Return the last few. Their times are whole seconds, so one may be a little older."""
        if not (log := stat(self.log)) or log.st_mtime < moment:
            return []
        earliest = time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(moment))
        return [each for each in self._read(log.st_size - _READ_SIZE) if each.time >= earliest]

    def next_release(self) -> Callable[[], Release | None]:
        """Return a function that gives the first after this call. It is logged before it ends."""
        before = stat(self.log)

        def read() -> Release | None:
            is_same = before and (now := stat(self.log)) and now.st_ino == before.st_ino
            return next(iter(self._read(before.st_size if before and is_same else 0)), None)

        return read

    def _read(self, offset: int) -> list[Release]:
        try:
            with open(self.log, 'rb') as file:
                file.seek(max(0, offset))
                text = file.read(_READ_SIZE).decode(errors='replace')
        except OSError:
            return []
        return [Release(*fields) for fields in _LINE.findall(text)]


def stat(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except OSError:
        return None
