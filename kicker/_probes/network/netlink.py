"""Asks the kernel for its links, addresses and default routes, and hears when they change.

The layouts are those of rtnetlink(7). Nothing here leaves the machine.
"""

from __future__ import annotations

import asyncio
import os
import socket
import struct
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import NamedTuple

from ..base import Host
from .netlink_messages import BUFFER, attributes, dump, entries, messages, records

_LINK = struct.Struct('=4xiI4x')  # Index, flags.
_ADDRESS = struct.Struct('=BxBBi')  # Family, flags, scope, index.
_ROUTE = struct.Struct('=BBxBBxxBI')  # Family, prefix length, TOS, table, type, flags.
_NEXT_HOP = struct.Struct('=HBxi')  # Length, flags, index.

_RTM_GETLINK, _RTM_GETADDR, _RTM_NEWROUTE, _RTM_DELROUTE, _RTM_GETROUTE = 18, 22, 24, 25, 26
_IFLA_IFNAME, _IFLA_PROP_LIST = 3, 52
_IFF_UP, _IFF_RUNNING = 0x1, 0x40
_IFA_ADDRESS, _IFA_LOCAL = 1, 2
_IFA_F_TEMPORARY, _IFA_F_DADFAILED, _IFA_F_DEPRECATED, _IFA_F_TENTATIVE = 0x1, 0x8, 0x20, 0x40
_RTA_OIF, _RTA_PRIORITY, _RTA_MULTIPATH = 4, 6, 9
_RT_SCOPE_LINK, _RT_TABLE_MAIN, _RTN_UNICAST, _RTNH_F_DEAD = 253, 254, 1, 0x1
_RT_SCOPE_HOST, _LOOPBACK_LINK = 254, 1
# Links; the addresses and routes of IPv4 and of IPv6; and next hops, whose routes go unannounced.
_GROUPS = 0x1 | 0x10 | 0x40 | 0x100 | 0x400 | 0x8000_0000
_ADDRESS_GROUPS = 0x10 | 0x100

_IP_FAMILIES = (socket.AF_INET, socket.AF_INET6)
# One command makes several changes, such as an address and then its route.
_SETTLE = 0.1
# Under a flood, the loop must get on with other things.
_READS_PER_TURN = 256


class Link(NamedTuple):
    number: int
    name: str
    other_names: list[str]
    up: bool
    has_carrier: bool


class DefaultRoute(NamedTuple):
    metric: int
    link: int | None
    """None for a route that refuses or drops its packets."""


def links() -> list[Link]:
    found: list[Link] = []
    for message in _dump(_RTM_GETLINK, socket.AF_UNSPEC, _LINK):
        number, flags = _LINK.unpack_from(message)
        fields = dict(attributes(message[_LINK.size :]))
        others = [_name(value) for _, value in attributes(fields.get(_IFLA_PROP_LIST, b''))]
        state = bool(flags & _IFF_UP), bool(flags & _IFF_RUNNING)
        found.append(Link(number, _name(fields[_IFLA_IFNAME]), others, *state))
    return found


def lasting_addresses(link: int) -> set[IPv4Address | IPv6Address]:
    """Return the link's addresses that can be used now, and that are fit to give to others."""
    found: set[IPv4Address | IPv6Address] = set()
    for message in _dump(_RTM_GETADDR, socket.AF_UNSPEC, _ADDRESS):
        family, flags, scope, number = _ADDRESS.unpack_from(message)
        unfit = _IFA_F_DADFAILED | _IFA_F_DEPRECATED | _IFA_F_TENTATIVE
        if family == socket.AF_INET6:  # For IPv4 the same bit only means "secondary".
            unfit |= _IFA_F_TEMPORARY
        if number == link and family in _IP_FAMILIES and not flags & unfit:
            fields = dict(attributes(message[_ADDRESS.size :]))
            # On a point-to-point link, IFA_ADDRESS is the other end's.
            address = ip_address(fields.get(_IFA_LOCAL) or fields[_IFA_ADDRESS])
            is_local = scope == _RT_SCOPE_LINK or (
                scope == _RT_SCOPE_HOST and link != _LOOPBACK_LINK
            )
            if not is_local and not address.is_link_local and not address.is_multicast:
                found.add(address)
    return found


def assigned_addresses() -> list[tuple[str, str]]:
    """Return each link's name and address, apart from local, temporary and unusable ones."""
    names = {link.number: link.name for link in links()}
    found: list[tuple[str, str]] = []
    for message in _dump(_RTM_GETADDR, socket.AF_UNSPEC, _ADDRESS):
        family, flags, scope, number = _ADDRESS.unpack_from(message)
        # A deprecated address counts: keepalived marks its own so, to keep clients off them.
        unfit = _IFA_F_DADFAILED | _IFA_F_TEMPORARY if family == socket.AF_INET6 else 0
        if family in _IP_FAMILIES and scope < _RT_SCOPE_LINK and not flags & unfit:
            fields = dict(attributes(message[_ADDRESS.size :]))
            address = ip_address(fields.get(_IFA_LOCAL) or fields[_IFA_ADDRESS])
            if number in names and not address.is_link_local and not address.is_multicast:
                found.append((names[number], str(address)))
    return found


def default_routes(family: int) -> list[DefaultRoute]:
    """Return those of the main table, one for each next hop that is alive."""
    found: list[DefaultRoute] = []
    for message in _dump(_RTM_GETROUTE, family, _ROUTE):
        its_family, prefix, tos, table, kind, flags = _ROUTE.unpack_from(message)
        # Asked for a family that it lacks, the kernel lists all the others.
        if its_family != family or prefix or tos or table != _RT_TABLE_MAIN:
            continue
        fields = dict(attributes(message[_ROUTE.size :]))
        metric = _number(fields.get(_RTA_PRIORITY))
        if kind != _RTN_UNICAST:
            found.append(DefaultRoute(metric, None))
        elif _RTA_MULTIPATH in fields:
            found += [DefaultRoute(metric, hop) for hop in _next_hops(fields[_RTA_MULTIPATH])]
        elif not flags & _RTNH_F_DEAD:
            found.append(DefaultRoute(metric, _number(fields.get(_RTA_OIF))))
    return found


class NetworkChanges:
    """Gives its followers a hint when a link, an address or a default route may have changed."""

    def __init__(self) -> None:
        self._followers: set[Host] = set()
        self._socket: socket.socket | None = None

    def follow(self, host: Host) -> None:
        """Call this before each look at the tables."""
        if self._socket is None:
            with _open() as new:
                new.bind((0, _GROUPS))
                self._socket = new.dup()
            self._socket.setblocking(False)
            asyncio.get_running_loop().add_reader(self._socket, self._read, self._socket)
        if host not in self._followers:
            self._followers.add(host)
            host.on_close(lambda: self._followers.remove(host))

    def close(self) -> None:
        if self._socket:
            asyncio.get_running_loop().remove_reader(self._socket)
            self._socket.close()

    def _read(self, events: socket.socket) -> None:
        changed = False
        for _ in range(_READS_PER_TURN):
            try:
                heard = messages(events.recv(BUFFER))
            except BlockingIOError:
                break
            except OSError:  # ENOBUFS: the kernel has dropped events, and any may have mattered.
                changed = True
            else:
                changed = changed or any(_matters(kind, body) for kind, _, body in heard)
        if changed:
            for host in self._followers:
                host.hint(_SETTLE)


class AddressChanges:
    """Tells, when asked, whether an address has come or gone."""

    def __init__(self) -> None:
        with _open() as new:
            new.bind((0, _ADDRESS_GROUPS))
            self._socket = new.dup()
        self._socket.setblocking(False)

    def take(self) -> bool:
        for count in range(_READS_PER_TURN):
            try:
                self._socket.recv(1)
            except BlockingIOError:
                return count > 0
            except OSError:  # ENOBUFS: the kernel has dropped events.
                continue
        return True

    def close(self) -> None:
        self._socket.close()


def _matters(kind: int, message: bytes) -> bool:
    return kind not in (_RTM_NEWROUTE, _RTM_DELROUTE) or not _ROUTE.unpack_from(message)[1]


def _open() -> socket.socket:
    return socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)


def _dump(request: int, family: int, layout: struct.Struct) -> Iterator[bytes]:
    """Yield a table's entries. Call it in a thread: it waits for the kernel's network lock."""
    with _open() as kernel:
        yield from entries(dump(kernel, request, bytes([family]).ljust(layout.size, b'\0')))


def _next_hops(data: bytes) -> list[int]:
    return [link for (_, flags, link), _ in records(data, _NEXT_HOP) if not flags & _RTNH_F_DEAD]


def _name(value: bytes) -> str:
    return os.fsdecode(value.rstrip(b'\0'))


def _number(value: bytes | None) -> int:
    return struct.unpack('=I', value)[0] if value else 0
