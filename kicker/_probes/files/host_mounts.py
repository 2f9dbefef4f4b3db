"""The mounts as the workload sees them. In the sandbox, the daemon's own are all read-only."""

from __future__ import annotations

import asyncio
import os
import select
from typing import BinaryIO

from ... import _openings
from ..base import Host, ProbeError, cause
from .mounts import OWN_TABLE, Mount, is_within, parse_table


class HostMounts:
    """Gives its followers a hint whenever anything is mounted, unmounted or remounted."""

    def __init__(self) -> None:
        self._path = _table_path()
        self._followers: set[Host] = set()
        self._table: BinaryIO | None = None
        # The kernel signals with POLLPRI, which asyncio cannot wait for but through another epoll.
        self._changes = select.epoll()
        asyncio.get_running_loop().add_reader(self._changes, self._on_change)

    def follow(self, host: Host) -> None:
        self._followers.add(host)
        host.on_close(lambda: self._followers.remove(host))

    def read(self) -> list[Mount]:
        """Reads the table afresh, since a file system that fails sends no signal."""
        try:
            table = self._open()
            table.seek(0)
            return parse_table(table.read())
        except OSError as error:
            raise ProbeError(f'cannot read {self._path}: {cause(error)}') from None

    def close(self) -> None:
        asyncio.get_running_loop().remove_reader(self._changes)
        self._changes.close()
        if self._table:
            self._table.close()

    def _open(self) -> BinaryIO:
        if self._table is None:
            self._table = open(self._path, 'rb', buffering=0)  # noqa: SIM115
            # The table is always readable, so with EPOLLET each event here is one signal.
            self._changes.register(self._table, select.EPOLLIN | select.EPOLLET)
            self._changes.poll(0)
        return self._table

    def _on_change(self) -> None:
        self._changes.poll(0)
        for host in self._followers:
            host.hint()


class PolledHostMounts:
    """The same table, for a caller that looks often and wants no hint."""

    def __init__(self) -> None:
        self._table = open(_table_path(), 'rb', buffering=0)  # noqa: SIM115
        self._changes = select.poll()
        self._changes.register(self._table, select.POLLPRI)
        self._text = b''
        self._mounts: list[Mount] = []

    def has_changed(self) -> bool:
        """A file system that fails, and so turns read-only, gives no such sign."""
        return bool(self._changes.poll(0))

    def read(self) -> list[Mount]:
        """Return the same list for as long as the table is the same."""
        self._table.seek(0)
        if (text := self._table.readall()) != self._text:
            self._text, self._mounts = text, parse_table(text)
        return self._mounts

    def close(self) -> None:
        self._table.close()


def _table_path() -> str:
    return _openings.HOST_MOUNTS if os.environ.get(_openings.SANDBOX_VARIABLE) else OWN_TABLE


def holding(path: str, mounts: list[Mount]) -> Mount | None:
    """Return the mount that a path without links is on. Mounts may cover one another."""
    above = [each for each in mounts if is_within(path, each.point)]
    ids = {each.id for each in above}
    found, choices = None, [m for m in above if m.parent == m.id or m.parent not in ids]
    while choices:
        found = min(choices, key=lambda each: len(each.point))
        choices = [each for each in above if each.parent == found.id and each is not found]
    return found
