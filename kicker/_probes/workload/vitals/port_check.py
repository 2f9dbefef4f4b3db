"""Brings one protocol's sockets to the rules of `Ports`, only when there is something new."""

from __future__ import annotations

import functools
import math

from ...._watches.workload_lists import Fault
from ...base import Host
from . import processes
from .ports import Ports
from .services import Services
from .sockets import Sockets


class PortCheck:
    def __init__(self, host: Host, services: Services, sockets: Sockets) -> None:
        self.sockets = sockets
        self.ports = Ports(services, _ephemeral_ports(), processes.exists)
        self._host = host
        self._is_stale = True

    def on_services_changed(self) -> None:
        self._is_stale = True

    def look(self, now: float) -> float:
        """Return when to look again, if that is sooner than usual. Call `sockets.look` first."""
        sockets, ports = self.sockets, self.ports
        if not sockets.is_known:
            return math.inf
        if sockets.take_change() or self._is_stale or now >= ports.compare_at:
            self._is_stale, since = False, sockets.previous_look
            ask = functools.cache(lambda: self._host.was_intended(since))
            ports.compare(sockets.by_inode.values(), now, ask)
        if ports.holder_wanted:
            sockets.find_holders(ports.holder_wanted, now)
        return ports.advance(now)

    def faults(self, now: float) -> list[Fault]:
        return self.ports.faults(now) if self.sockets.is_known else []


def _ephemeral_ports() -> range:
    low, high = processes.read('/proc/sys/net/ipv4/ip_local_port_range').split() or (32768, 60999)
    return range(int(low), int(high) + 1)
