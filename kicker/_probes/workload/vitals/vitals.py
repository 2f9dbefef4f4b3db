"""Asks the kernel what is wrong with services that systemd calls active."""

from __future__ import annotations

import asyncio
import contextlib
import math
import time
from collections.abc import Callable, Mapping
from typing import Any

from ...._files import DAMAGE
from ...._tasks import log_bug, wait_until_set
from ...._watches.workload_lists import Fault
from ...base import Host
from .address_check import AddressCheck
from .background import Background
from .disk_check import DiskCheck
from .freeze_check import FreezeCheck
from .own_note import OwnNote
from .port_check import PortCheck
from .queue_check import QueueCheck
from .services import RunningService, Services
from .sockets import Sockets

__all__ = ['RunningService', 'Vitals']

_TICK = 1.0
# Until the workload has a UDP port, they are listed only to learn of one.
_UDP_GAP = 5.0
_MAX_FAULTS = 20
# The first result waits this long for the looks that run in threads.
_FIRST_WAIT = 1.0
_SAVE_RETRY = 30.0


class Vitals:
    """`on_change` is called when a result changes between two calls of `read`."""

    def __init__(self, host: Host, on_change: Callable[[], object], options: str) -> None:
        self._host = host
        self._on_change = on_change
        self._learnt = OwnNote(host, options)
        self._this_boot = OwnNote(host, options, until_reboot=True)
        standing = next(iter(self._this_boot.to_restore()), dict[str, Any]())
        booted = standing.get('booted')
        self._services = services = Services(booted if type(booted) is float else time.monotonic())
        self._wake = asyncio.Event()
        self._background = background = Background(host, self._publish)
        self._tcp = PortCheck(host, services, Sockets('tcp', background))
        self._udp = PortCheck(host, services, Sockets('udp', background))
        self._unix = Sockets('unix', background)
        self._queues = [
            QueueCheck(services, sockets, self._tcp.ports, background)
            for sockets in (self._tcp.sockets, self._unix)
        ]
        self._freeze = FreezeCheck(services)
        self._disk = DiskCheck(host, services, background)
        self._address = AddressCheck(services.booted, background)
        for learnt in self._learnt.to_restore() or [{}]:
            self._restore(learnt, standing, rebooted=booted is None)
        self._tick_at = self._udp_at = self._save_at = -math.inf
        self._is_polling = self._is_saving = False
        self._published: object = None
        self._saved: object = None
        host.on_close(self._close)

    def follow(self, services: Mapping[str, RunningService]) -> None:
        """Take the workload's services that are active now, with one-shots that remain."""
        if services != self._services.running:
            self._services.follow(services, time.monotonic())
            for check in (self._tcp, self._udp, self._freeze, self._disk):
                check.on_services_changed()

    async def read(self) -> None:
        """Look afresh. The first call, which must come after `follow`, starts the polling."""
        self._look(afresh=True)
        if not self._is_polling:
            # What was wrong before a restart of the daemon must not seem to have recovered.
            await self._background.wait(_FIRST_WAIT)
            self._look(afresh=True)
            self._is_polling = True
            self._host.spawn(self._poll())
        self._published = self._results()
        self._wake.set()

    def faults(self) -> list[Fault]:
        """Return the faults, with those first that may be the cause of others."""
        now, freezes, running = time.monotonic(), self._freeze.freezes, self._services.running
        found = [*self._disk.file_systems.faults(now), *freezes.faults()]
        found += [*self._tcp.faults(now), *self._udp.faults(now)]
        found += [fault for check in self._queues for fault in check.faults(freezes.frozen)]
        found = [each for each in found if not each['service'] or each['service'] in running]
        return found[:_MAX_FAULTS]

    def lost_addresses(self) -> list[str]:
        return self._address.addresses.lost()

    def daemons(self) -> list[str]:
        """Return the programs outside any service that hold a lasting port, or should."""
        return sorted(self._tcp.ports.programs() | self._udp.ports.programs())[:_MAX_FAULTS]

    def forget(self, name: str) -> bool:
        """Stop expecting a port, a path, an address, or all that belongs to a service."""
        learners = self._tcp.ports, self._udp.ports, self._disk.file_systems, *self._queues
        known = [each.forget(name) for each in (*learners, self._address.addresses)]
        self._wake.set()
        return any(known)

    def note_intended_stop(self, service: str) -> None:
        """Learn the service anew, since the charm may have reconfigured it."""
        self._tcp.ports.note_intended_stop(service)
        self._udp.ports.note_intended_stop(service)
        self._disk.file_systems.drop_missing(service)
        self._wake.set()

    async def _poll(self) -> None:
        while True:
            self._wake.clear()
            try:
                due = self._look()
                self._publish()
            except Exception as error:  # To end here would leave the faults as they are for good.
                log_bug(error)
                due = time.monotonic() + _TICK
            await wait_until_set(self._wake, due - time.monotonic())

    def _look(self, *, afresh: bool = False) -> float:
        """Return when to look next."""
        now, tcp, udp = time.monotonic(), self._tcp, self._udp
        tcp.sockets.look(now, afresh=afresh)
        self._unix.look(now, afresh=afresh)
        if afresh or udp.ports or now >= self._udp_at:
            self._udp_at = now + _UDP_GAP
            udp.sockets.look(now, afresh=afresh)
        times = [tcp.look(now), udp.look(now), *(each.look(now) for each in self._queues)]
        if now >= self._tick_at or not self._is_polling:
            self._tick_at = now + _TICK
            self._freeze.sweep(tcp.ports.holders | udp.ports.holders, now)
        self._disk.look(now, afresh=afresh)
        self._address.look(now)
        return min(self._tick_at, self._freeze.confirm(now), *times)

    def _results(self) -> object:
        return self.faults(), self.lost_addresses(), self.daemons()

    def _publish(self) -> None:
        if not self._is_polling:
            return
        if (results := self._results()) != self._published:
            self._published = results
            self._on_change()
        if self._is_saving:
            return
        versions = (
            self._tcp.ports.version,
            self._udp.ports.version,
            self._disk.file_systems.version,
        )
        state = versions, self._address.addresses.saved(), self._standing_faults()
        if state != self._saved or time.monotonic() >= self._save_at:
            self._saved, self._is_saving = state, True
            self._host.spawn(self._save())

    def _standing_faults(self) -> dict[str, Any]:
        frozen = sorted(map(list, self._freeze.freezes.frozen))
        queues = [each.saved() for each in self._queues]
        return {'booted': self._services.booted, 'frozen': frozen, 'queues': queues}

    async def _save(self) -> None:
        parts = {
            'tcp': self._tcp.ports.saved(),
            'udp': self._udp.ports.saved(),
            'file_systems': self._disk.file_systems.saved(),
            'addresses': self._address.addresses.saved(),
        }
        learnt = {name: part for name, part in parts.items() if part}
        try:
            await self._this_boot.save(self._standing_faults())
            await self._learnt.save(learnt)
        finally:
            self._is_saving = False
        is_saved = self._learnt.saved == learnt  # The disk may be full.
        self._save_at = math.inf if is_saved else time.monotonic() + _SAVE_RETRY

    def _restore(
        self, learnt: dict[str, Any], standing: dict[str, Any], *, rebooted: bool
    ) -> None:
        learners = {
            'tcp': self._tcp.ports,
            'udp': self._udp.ports,
            'file_systems': self._disk.file_systems,
        }
        for name in learners.keys() & learnt.keys():
            with contextlib.suppress(*DAMAGE):
                learners[name].restore(learnt[name], rebooted=rebooted)
        with contextlib.suppress(*DAMAGE):
            self._address.addresses.restore(learnt.get('addresses', {}))
            self._freeze.freezes.restore(standing.get('frozen', []))
            for check, saved in zip(self._queues, standing.get('queues', []), strict=False):
                check.restore(saved)

    def _close(self) -> None:
        sockets = self._tcp.sockets, self._udp.sockets, self._unix
        for each in (*sockets, self._freeze, self._disk, self._address):
            each.close()
