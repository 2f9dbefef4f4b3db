"""Reads the table of mounts, and tells which can hang, so that other paths need no thread."""

from __future__ import annotations

import os
import re
import select
from typing import NamedTuple

OWN_TABLE = '/proc/self/mountinfo'
# ext4 keeps `rw` after an error has stopped its writes, and adds one of the last two.
_READ_ONLY = frozenset({'ro', 'emergency_ro', 'shutdown'})


class Mount(NamedTuple):
    id: str
    parent: str
    device: str
    point: str
    type: str
    read_only: bool
    """Whether the mount is, or its whole file system."""


class Mounts:
    def __init__(self) -> None:
        self._table = open(OWN_TABLE, 'rb', buffering=0)  # noqa: SIM115
        self._changes = select.poll()
        self._changes.register(self._table, select.POLLPRI)
        self._slow: set[str] = set()
        self._version = 0

    def can_hang(self, path: str) -> bool:
        """Whether this is the mount point of anything but memory or the root's own device."""
        self.refresh()
        return path in self._slow

    def refresh(self) -> int:
        """Return a number that differs once the mounts have changed."""
        if self._changes.poll(0) or not self._version:
            self._version += 1
            self._table.seek(0)
            mounts = parse_table(self._table.readall())
            root = {each.device for each in mounts if each.point == '/'}
            self._slow = {m.point for m in mounts if m.device not in root and m.type != 'tmpfs'}
        return self._version

    def close(self) -> None:
        self._table.close()


def parse_table(table: bytes) -> list[Mount]:
    mounts: list[Mount] = []
    for line in filter(None, os.fsdecode(table).split('\n')):
        own, _, shared = line.partition(' - ')
        number, parent, device, _, point, options, *_ = own.split(' ')
        kind, _, more_options = shared.split(' ', 2)
        point = re.sub(r'\\(\d{3})', lambda octal: chr(int(octal[1], 8)), point)
        read_only = not _READ_ONLY.isdisjoint(f'{options},{more_options}'.split(','))
        mounts.append(Mount(number, parent, device, point, kind, read_only))
    return mounts
