"""What the library needs from the world outside the charm, and which world that is."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from .._inbox import Order
from .definitions import Resolved

Snapshot = Mapping[str, Any]


class UnavailableError(Exception):
    """There are no readings to be had. The message is fit for a status."""


class Wishes(NamedTuple):
    """What a dispatch wants of the daemon when it ends."""

    watches: Mapping[str, Resolved]
    handler_timeout: float
    principal: Mapping[str, Any] | None
    orders: Sequence[Order]


class Backend(Protocol):
    @property
    def in_kick(self) -> bool: ...

    def now(self) -> float:
        """Read the ledger's clock."""
        ...

    def snapshot(self) -> Snapshot:
        """Raises `UnavailableError`."""
        ...

    def check(self, name: str, watch: Resolved) -> Snapshot:
        """Probe one watch, defined so, and take a snapshot. Raises `UnavailableError`."""
        ...

    def watch_names(self) -> Sequence[str]:
        """Return the names that the last dispatch defined."""
        ...

    def commit(self, wishes: Callable[[], Wishes]) -> None:
        """Bring the daemon up to date. Asking for the wishes runs the charm's callables."""

    def acknowledge(self, snapshot: Snapshot) -> None: ...


class NoBackend:
    """For a charm's own unit tests that know nothing of the library: no I/O, and no calls."""

    in_kick = False

    def now(self) -> float:
        return 0.0

    def snapshot(self) -> Snapshot:
        raise UnavailableError('not running under Juju')

    def check(self, name: str, watch: Resolved) -> Snapshot:
        return self.snapshot()

    def watch_names(self) -> Sequence[str]:
        return ()

    def commit(self, wishes: Callable[[], Wishes]) -> None:
        pass

    def acknowledge(self, snapshot: Snapshot) -> None:
        pass


# The innermost one serves every charm in this process. `kicker.testing` puts itself here.
overrides: list[Backend] = []


def choose(unit: str, charm_folder: Path) -> Backend:
    if overrides:
        return overrides[-1]
    if not os.environ.get('JUJU_CONTEXT_ID'):
        return NoBackend()
    from .._paths import Paths
    from .machine import MachineBackend

    return MachineBackend(Paths(unit), charm_folder, os.environ)
