"""Reads the addresses of an interface, or of the one that has the default route."""

from __future__ import annotations

import asyncio
import math
import socket
import time
from collections.abc import Mapping
from ipaddress import ip_address
from typing import Any

from ..._reading import Reading
from ..._text import listed
from ..._watches.kinds.address import Address
from ..base import Host, Probe, TooLargeError
from ..notes import Note
from . import netlink
from .netlink import Link
from .netlink_messages import InterruptedDumpError

# This many IPv6 addresses fit in a reading.
_MAX_ADDRESSES = 1000
# After a boot, DHCP and router advertisements get this long to bring the addresses back.
_BOOT_GRACE = 30.0
_RETRY_GAP = 0.02


class AddressProbe(Probe):
    pushed = True
    min_gap = 0.1  # A machine that runs containers adds links all the time.
    timeout_reason = 'cannot list the addresses within {timeout:g} s'

    def __init__(self, watch: Address, host: Host) -> None:
        interface = watch.interface
        super().__init__(host, f'the addresses of {interface or "the default interface"}')
        self._interface = interface
        self._changes = host.shared(netlink.NetworkChanges)
        self._last_ready = Note(host, 'address', interface)
        # The boot ID would not do: in a container, the sandbox shows the host's.
        self._booted = Note(host, 'address', interface, until_reboot=True)
        self._grace_ends = -math.inf if self._booted.saved else time.monotonic() + _BOOT_GRACE
        self._grace_left = math.inf

    async def read(self) -> Reading:
        self._changes.follow(self.host)
        began, self._grace_left = time.monotonic(), math.inf
        reading = await self._look_until_consistent()
        if began < self._grace_ends and _is_incomplete(reading.data, self._last_ready.saved):
            self._grace_left = self._grace_ends - began
            return Reading('unknown', 'waiting for the network to come up after a boot')
        self._grace_ends = -math.inf
        await self._booted.save({'booted': True})
        if reading.ready:
            await self._last_ready.save(dict(reading.data))
        return reading

    def interval(self, ready: bool) -> float:
        return self._grace_left

    async def _look_until_consistent(self) -> Reading:
        while True:
            try:
                return await self.host.in_thread('netlink', self._look)
            except InterruptedDumpError:
                await asyncio.sleep(_RETRY_GAP)

    def _look(self) -> Reading:
        links, wanted = netlink.links(), self._interface
        if wanted is None:
            link = _default_link(links)
        else:
            link = next((each for each in links if wanted in (each.name, *each.other_names)), None)
        name = wanted or (link and link.name)
        data: dict[str, Any] = {'interface': name, 'addresses': []}
        if link is None:
            reason = f'there is no interface {name}' if name else 'there is no default route'
            return Reading('not-ready', reason, data)
        if not link.has_carrier:
            problem = 'has no carrier' if link.up else 'is down'
            return Reading('not-ready', f'{name} {problem}', data)
        found = netlink.lasting_addresses(link.number)
        if not found:
            return Reading('not-ready', f'{name} has no address', data)
        if len(found) > _MAX_ADDRESSES:
            raise TooLargeError(f'{name} has over {_MAX_ADDRESSES} addresses')
        texts = [str(each) for each in sorted(found, key=lambda each: (each.version, int(each)))]
        return Reading('ready', f'{name} has {listed(texts)}', data | {'addresses': texts})


def _default_link(links: list[Link]) -> Link | None:
    """Go by IPv4 first, then the metric, then the name: the kernel's order differs by boot."""
    by_number = {link.number: link for link in links}
    for family in socket.AF_INET, socket.AF_INET6:
        routes = netlink.default_routes(family)
        least = min((route.metric for route in routes), default=0)
        numbers = [route.link for route in routes if route.metric == least and route.link]
        if not by_number.keys() >= set(numbers):  # A link was added since they were listed.
            raise InterruptedDumpError
        if best := [by_number[number] for number in numbers]:
            return min(best, key=lambda link: (not link.has_carrier, link.name))
    return None


def _is_incomplete(now: Mapping[str, Any], before: Mapping[str, Any]) -> bool:
    """Whether this may be a step on the way to what the machine had before it booted."""
    if not before.get('addresses'):
        return False
    moved = now['interface'] != before.get('interface')
    lacks_a_family = not _versions(now) >= _versions(before)
    return moved or lacks_a_family or set(now['addresses']) < set(before['addresses'])


def _versions(data: Mapping[str, Any]) -> set[int]:
    return {ip_address(each).version for each in data['addresses']}
