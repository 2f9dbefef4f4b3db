"""Asks the kernel for its links, addresses and default routes, and hears when they change.

The layouts are those of rtnetlink(7). Nothing here leaves the machine.
"""

from __future__ import annotations

import asyncio
import errno
import os
import socket
import struct
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import NamedTuple

from ..base import Host

_HEADER = struct.Struct('=IHHII')  # Length, type, flags, sequence number, port.
_ATTRIBUTE = struct.Struct('=HH')  # Length, type.
_LINK = struct.Struct('=4xiI4x')  # Index, flags.
_ADDRESS = struct.Struct('=BxBBi')  # Family, flags, scope, index.
_ROUTE = struct.Struct('=BBxBBxxBI')  # Family, prefix length, TOS, table, type, flags.
_NEXT_HOP = struct.Struct('=HBxi')  # Length, flags, index.

_NLMSG_ERROR, _NLMSG_DONE = 2, 3
_NLM_F_REQUEST, _NLM_F_DUMP_INTR, _NLM_F_DUMP = 0x1, 0x10, 0x300
_NLA_TYPE_MASK = 0x3FFF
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

_IP_FAMILIES = (socket.AF_INET, socket.AF_INET6)
# The kernel sends at most half of this at once.
_BUFFER = 64 * 1024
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


class InterruptedDumpError(Exception):
    """The table changed while it was read, so entries may be missing."""


def links() -> list[Link]:
    found: list[Link] = []
    for message in _dump(_RTM_GETLINK, socket.AF_UNSPEC, _LINK):
        number, flags = _LINK.unpack_from(message)
        fields = dict(_attributes(message[_LINK.size :]))
        others = [_name(value) for _, value in _attributes(fields.get(_IFLA_PROP_LIST, b''))]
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
            fields = dict(_attributes(message[_ADDRESS.size :]))
            # On a point-to-point link, IFA_ADDRESS is the other end's.
            address = ip_address(fields.get(_IFA_LOCAL) or fields[_IFA_ADDRESS])
            is_local = scope == _RT_SCOPE_LINK or (
                scope == _RT_SCOPE_HOST and link != _LOOPBACK_LINK
            )
            if not is_local and not address.is_link_local and not address.is_multicast:
                found.add(address)
    return found


def default_routes(family: int) -> list[DefaultRoute]:
    """Return those of the main table, one for each next hop that is alive."""
    found: list[DefaultRoute] = []
    for message in _dump(_RTM_GETROUTE, family, _ROUTE):
        its_family, prefix, tos, table, kind, flags = _ROUTE.unpack_from(message)
        # Asked for a family that it lacks, the kernel lists all the others.
        if its_family != family or prefix or tos or table != _RT_TABLE_MAIN:
            continue
        fields = dict(_attributes(message[_ROUTE.size :]))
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
                messages = _messages(events.recv(_BUFFER))
            except BlockingIOError:
                break
            except OSError:  # ENOBUFS: the kernel has dropped events, and any may have mattered.
                changed = True
            else:
                changed = changed or any(_matters(kind, body) for kind, _, body in messages)
        if changed:
            for host in self._followers:
                host.hint(_SETTLE)


def _matters(kind: int, message: bytes) -> bool:
    return kind not in (_RTM_NEWROUTE, _RTM_DELROUTE) or not _ROUTE.unpack_from(message)[1]


def _open() -> socket.socket:
    return socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)


def _dump(request: int, family: int, layout: struct.Struct) -> Iterator[bytes]:
    """Yield a table's entries. Call it in a thread: it waits for the kernel's network lock."""
    body = bytes([family]).ljust(layout.size, b'\0')
    header = _HEADER.pack(_HEADER.size + len(body), request, _NLM_F_REQUEST | _NLM_F_DUMP, 1, 0)
    with _open() as kernel:
        kernel.send(header + body)
        while True:
            for kind, flags, message in _messages(kernel.recv(_BUFFER)):
                if flags & _NLM_F_DUMP_INTR:
                    raise InterruptedDumpError
                if kind not in (_NLMSG_DONE, _NLMSG_ERROR):
                    yield message
                elif (code := -struct.unpack_from('=i', message)[0]) in (0, errno.EOPNOTSUPP):
                    return
                else:
                    raise OSError(code, os.strerror(code))


def _messages(data: bytes) -> Iterator[tuple[int, int, bytes]]:
    for (_, kind, flags, _, _), body in _records(data, _HEADER):
        yield kind, flags, body


def _attributes(data: bytes) -> Iterator[tuple[int, bytes]]:
    return ((kind & _NLA_TYPE_MASK, value) for (_, kind), value in _records(data, _ATTRIBUTE))


def _next_hops(data: bytes) -> list[int]:
    return [link for (_, flags, link), _ in _records(data, _NEXT_HOP) if not flags & _RTNH_F_DEAD]


def _records(data: bytes, header: struct.Struct) -> Iterator[tuple[tuple[int, ...], bytes]]:
    """Split records that each begin with their length, and are padded to four bytes."""
    at = 0
    while at + header.size <= len(data):
        fields = header.unpack_from(data, at)
        yield fields, data[at + header.size : at + fields[0]]
        at += (max(fields[0], header.size) + 3) & ~3


def _name(value: bytes) -> str:
    return os.fsdecode(value.rstrip(b'\0'))


def _number(value: bytes | None) -> int:
    return struct.unpack('=I', value)[0] if value else 0
