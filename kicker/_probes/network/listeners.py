"""Asks the kernel which listeners a TCP connection would find. Nothing here blocks."""

from __future__ import annotations

import errno
import socket
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address

from . import sock_diag
from .sock_diag import Binding

Address = IPv4Address | IPv6Address

_IPV6_ADDRESSES = '/proc/net/if_inet6'
_ANY_V4, _ANY_V6 = IPv4Address(0), IPv6Address(0)
# Where a connection to a wildcard address goes.
_LOOPBACK: dict[Address, Address] = {_ANY_V4: IPv4Address('127.0.0.1'), _ANY_V6: IPv6Address(1)}


def local(addresses: Iterable[str]) -> list[Address]:
    """Return those that are this machine's now. A virtual IP may be gone by the next probe."""
    targets = (_plain(ip_address(address.partition('%')[0])) for address in addresses)
    return [each for target in targets if _is_local(each := _LOOPBACK.get(target, target))]


def serving(targets: list[Address], port: int) -> list[Binding]:
    """Return the listeners for any of these local addresses."""
    found = sock_diag.bindings(port) if targets else []
    return [each for each in found if any(_serves(each, target) for target in targets)]


def _serves(listener: Binding, target: Address) -> bool:
    bound = _plain(ip_address(listener.address))
    if bound == _ANY_V6:
        return target.version == 6 or listener.takes_ipv4
    return bound == target or (bound == _ANY_V4 and target.version == 4)


def _plain(address: Address) -> Address:
    """Take ``::ffff:127.0.0.1`` for ``127.0.0.1``."""
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def _is_local(address: Address) -> bool:
    if address.version == 6:
        try:
            with open(_IPV6_ADDRESSES, encoding='ascii', errors='replace') as table:
                return any(line.startswith(address.packed.hex()) for line in table)
        except FileNotFoundError:  # The kernel has no IPv6.
            return False
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        try:
            udp.bind((str(address), 0))
            # With ip_nonlocal_bind any address binds, but has no route. This sends nothing.
            udp.connect(udp.getsockname())
        except OSError as error:
            if error.errno in (errno.EADDRNOTAVAIL, errno.ENETUNREACH, errno.EINVAL, errno.EACCES):
                return False
            raise
    return not address.is_multicast
