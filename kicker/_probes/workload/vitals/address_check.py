"""Lists the addresses for `Addresses`, whenever the kernel says that they have changed."""

from __future__ import annotations

import contextlib
import time

from ...network import netlink
from ...network.netlink_messages import InterruptedDumpError
from .addresses import Addresses
from .background import Background


class AddressCheck:
    def __init__(self, booted: float, background: Background) -> None:
        self.addresses = Addresses(booted)
        self._background = background
        self._changes: netlink.AddressChanges | None = None
        self._is_stale = True
        with contextlib.suppress(OSError):
            self._changes = netlink.AddressChanges()

    def look(self, now: float) -> None:
        if self._changes is None:
            return
        self._is_stale |= self._changes.take()
        if self._is_stale:
            self._is_stale = not self._background.start('addresses', _list, self._take)
        elif now >= self.addresses.due:
            self.addresses.advance(now)

    def close(self) -> None:
        if self._changes:
            self._changes.close()

    def _take(self, assigned: list[tuple[str, str]] | None) -> None:
        if assigned is None:
            self._is_stale = True
        else:
            self.addresses.take(assigned, time.monotonic())


def _list() -> list[tuple[str, str]] | None:
    try:
        return netlink.assigned_addresses()
    except (InterruptedDumpError, OSError):
        return None
