"""Reads the table of mounts, and tells which can hang and which have come or gone."""

from __future__ import annotations

import asyncio
import os
import re
import select
from collections.abc import Callable
from typing import NamedTuple

OWN_TABLE = '/proc/self/mountinfo'
# ext4 keeps `rw` after an error has stopped its writes, and adds one of the last two.
_READ_ONLY = frozenset({'ro', 'emergency_ro', 'shutdown'})
# A machine that runs containers mounts things all the time, and its table is long.
_SETTLE = 0.1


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
        self._mounted: set[tuple[str, str, str]] = set()
        self.followers: set[Callable[[set[str]], None]] = set()
        """Each is called with the points where a mount came or went, which inotify misses."""
        # An open table gives each signal once, and asyncio can wait for it only through an epoll.
        self._signalling = open(OWN_TABLE, 'rb', buffering=0)  # noqa: SIM115
        self._signals = select.epoll()
        self._signals.register(self._signalling, select.EPOLLIN | select.EPOLLET)
        self._signals.poll(0)
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._signals, self._on_signal)
        self._pending: asyncio.TimerHandle | None = None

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
            before, self._mounted = self._mounted, {(m.id, m.device, m.point) for m in mounts}
            if before and (points := {point for *_, point in before ^ self._mounted}):
                for follower in list(self.followers):
                    follower(points)
        return self._version

    def close(self) -> None:
        if self._pending:
            self._pending.cancel()
        self._loop.remove_reader(self._signals)
        for each in self._signals, self._signalling, self._table:
            each.close()

    def _on_signal(self) -> None:
        self._signals.poll(0)
        if self.followers and not self._pending:
            self._pending = self._loop.call_later(_SETTLE, self._on_settled)

    def _on_settled(self) -> None:
        self._pending = None
        self.refresh()


def is_within(path: str, folder: str) -> bool:
    return f'{path}/'.startswith(f'{folder.rstrip("/")}/')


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
