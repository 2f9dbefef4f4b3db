"""Tells which mounts can hang, so that a path that avoids them needs no thread."""

from __future__ import annotations

import os
import re
import select


class Mounts:
    def __init__(self) -> None:
        self._table = open('/proc/self/mountinfo', 'rb', buffering=0)  # noqa: SIM115
        self._changes = select.poll()
        self._changes.register(self._table, select.POLLPRI)
        self._slow: set[str] | None = None

    def can_hang(self, path: str) -> bool:
        """Whether this is the mount point of anything but memory or the root's own device."""
        if self._changes.poll(0) or self._slow is None:
            self._table.seek(0)
            rows = [line.split(b' ') for line in self._table.readall().splitlines()]
            root = {row[2] for row in rows if row[4] == b'/'}
            slow = (row[4] for row in rows if row[2] not in root and row[-3] != b'tmpfs')
            self._slow = {os.fsdecode(re.sub(rb'\\(\d{3})', _unescape, point)) for point in slow}
        return path in self._slow

    def close(self) -> None:
        self._table.close()


def _unescape(octal: re.Match[bytes]) -> bytes:
    return bytes([int(octal[1], 8)])
