"""Asks the kernel whether a TCP port is listening, without connecting. Call it in a thread.

The daemon's sandbox has no netlink, so this reads ``/proc/net``. The kernel may walk its whole
table of connections to fill one read.
"""

from __future__ import annotations

import errno
import socket
import struct
from collections.abc import Iterable, Iterator
from ipaddress import IPv4Address, IPv6Address, ip_address

from ..base import ProbeError, cause

Address = IPv4Address | IPv6Address

_FOLDER = '/proc/net'
_LISTEN = '0A'
_ANY_V4, _ANY_V6 = IPv4Address(0), IPv6Address(0)
# Where a connection to a wildcard address goes.
_LOOPBACK: dict[Address, Address] = {_ANY_V4: IPv4Address('127.0.0.1'), _ANY_V6: IPv6Address(1)}


def is_listening(name: str, addresses: Iterable[str], port: int) -> bool:
    """Whether a connection to any of the name's addresses would find a listener.

    Raises:
        ProbeError: if none of them is this machine's, or the kernel's tables cannot be read.
    """
    targets = (_plain(ip_address(address.partition('%')[0])) for address in addresses)
    local = [each for target in targets if _is_local(each := _LOOPBACK.get(target, target))]
    if not local:
        raise ProbeError(f'cannot see the ports of {name}: it is not an address of this machine')
    bound: set[Address] = set()
    for table in ('tcp', 'tcp6'):
        bound.update(_bound(table, port))
        if any(_is_served(target, port, bound) for target in local):
            return True
    return False


def _is_served(target: Address, port: int, bound: set[Address]) -> bool:
    if target in bound or (_ANY_V4 if target.version == 4 else _ANY_V6) in bound:
        return True
    return _ANY_V6 in bound and _is_dual_stack(target, port)


def _bound(table: str, port: int) -> Iterator[Address]:
    """Yield the addresses on which the port listens."""
    for line in _lines(table):
        _, local, _, state, *_ = line.split()
        if state == 'st':  # The heading.
            continue
        if state != _LISTEN:  # Listeners come first, and there may be a million connections.
            return
        digits, _, number = local.partition(':')
        if int(number, 16) == port:
            words = [int(digits[at : at + 8], 16) for at in range(0, len(digits), 8)]
            yield _plain(ip_address(struct.pack(f'={len(words)}I', *words)))


def _lines(table: str) -> Iterator[str]:
    try:
        with open(f'{_FOLDER}/{table}', encoding='ascii', errors='replace') as file:
            yield from file
    except OSError as error:
        without_ipv6 = table.endswith('6') and isinstance(error, FileNotFoundError)
        if not without_ipv6:
            raise ProbeError(f'cannot read {_FOLDER}/{table}: {cause(error)}') from None


def _plain(address: Address) -> Address:
    """Take ``::ffff:127.0.0.1`` for ``127.0.0.1``."""
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def _is_local(address: Address) -> bool:
    if address.version == 6:
        return any(line.startswith(address.packed.hex()) for line in _lines('if_inet6'))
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


def _is_dual_stack(target: Address, port: int) -> bool:
    """Whether the listener on ``[::]`` takes IPv4 too, which the kernel's table does not say.

    If it does, the IPv4 port is taken. Where a privileged port cannot be tried, this assumes
    Linux's default, which is that it does.
    """
    with socket.socket(socket.AF_INET, socket.SOCK_STREAM) as trial:
        # So that a server which sets this too can bind the port at the same moment.
        trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            trial.bind((str(target), port))
        except OSError as error:
            if error.errno in (errno.EADDRINUSE, errno.EACCES, errno.EPERM):
                return True
            raise
    return False
