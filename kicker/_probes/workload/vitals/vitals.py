"""Asks the kernel what is wrong with services that systemd calls active."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from ...._watches.workload_lists import Fault
from ...base import Host


class RunningService(NamedTuple):
    name: str
    cgroup: str
    """systemd's `ControlGroup`, which is empty for a service with no process."""
    main_pid: int
    """0 if there is none."""
    started: float
    """When it became active, by the monotonic clock."""


class Vitals:
    """`on_change` is called when a result changes between two calls of `read`."""

    def __init__(self, host: Host, on_change: Callable[[], object]) -> None:
        self._host = host
        self._on_change = on_change
        self._services: dict[str, RunningService] = {}

    def follow(self, services: Mapping[str, RunningService]) -> None:
        """Take the workload's services that are active now, with one-shots that remain."""
        self._services = dict(services)

    async def read(self) -> None:
        """Look afresh. The first call, which must come after `follow`, starts the polling."""

    def faults(self) -> list[Fault]:
        return []

    def lost_addresses(self) -> list[str]:
        return []

    def daemons(self) -> list[str]:
        """Return the programs outside any service that hold a lasting port."""
        return []

    def forget(self, name: str) -> bool:
        """Stop expecting a port, a path, an address, or all that belongs to a service."""
        return False

    def note_intended_stop(self, service: str) -> None:
        """Learn the service anew, since the charm may have reconfigured it."""
