"""Watch a TCP port."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from ..base import Seconds, Watch, options

_ADDRESS = r'(\[[0-9A-Fa-f:.]+(?:%[\w.-]+)?\]|[\w.-]+):([0-9]{1,5})'


class TCP(Watch):
    """Ready when a port accepts connections. The server normally does not notice the probe.

    ::

        kicker.TCP('127.0.0.1:3306', wake_on=['mariadb.service'])

    It asks the kernel for a listener. For another machine, or a port that is forwarded, it begins
    a handshake and resets it before the server can accept. If this machine stalls for 200 ms
    between the two, the server sees a connection.

    Args:
        address: ``host:port``, with an IPv6 address in brackets.
        connect: ``True`` makes a whole connection, and sends nothing on it. ``False`` sends no
            packet, and is ready when the port is listening. The host must then be this machine.
    """

    _kind = 'tcp'
    _options = options(address='text', connect='flag')
    _openings = ('netlink',)

    def __init__(
        self,
        address: str,
        *,
        connect: bool | None = None,
        period: Seconds = 5.0,
        timeout: Seconds = 3.0,
        threshold: int = 1,
        jitter: Seconds = 0.0,
        stable: Seconds = 0.0,
        wake_on: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        if not host_and_port(self._text('address', address)):
            raise self._invalid(
                'address must be a host and a port from 1 to 65535, '
                'like 127.0.0.1:5432 or [::1]:5432'
            )
        self.address = address
        self.connect = None if connect is None else self._flag('connect', connect)
        super().__init__(period, timeout, threshold, jitter, stable, wake_on)


def host_and_port(address: str) -> tuple[str, int] | None:
    """Split ``host:port``, if it is that."""
    match = re.fullmatch(_ADDRESS, address)
    return (match[1].strip('[]'), int(match[2])) if match and 0 < int(match[2]) < 65536 else None
