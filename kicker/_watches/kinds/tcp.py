"""Watch a TCP port."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from ..base import Seconds, Watch, options

_ADDRESS = r'(\[[0-9A-Fa-f:.]+(?:%[\w.-]+)?\]|[\w.-]+):([0-9]{1,5})'


class TCP(Watch):
    """Ready when a port accepts a connection. Nothing is sent.

    MariaDB and MySQL can ban an address that keeps connecting without logging in, so for them ask
    the kernel::

        kicker.TCP('127.0.0.1:3306', connect=False)

    Args:
        address: ``host:port``, with an IPv6 address in brackets.
        connect: ``False`` makes no connection, and is ready when the port is listening. The host
            must be this machine.
    """

    _kind = 'tcp'
    _options = options(address='text', connect='flag')

    def __init__(
        self,
        address: str,
        *,
        connect: bool = True,
        period: Seconds = 5.0,
        timeout: Seconds = 3.0,
        threshold: int = 1,
        jitter: Seconds = 0.0,
        stable: Seconds = 0.0,
        wake_on: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        match = re.fullmatch(_ADDRESS, self._text('address', address))
        if not match or not 0 < int(match[2]) < 65536:
            raise self._invalid(
                'address must be a host and a port from 1 to 65535, '
                'like 127.0.0.1:5432 or [::1]:5432'
            )
        self.address = address
        self.connect = self._flag('connect', connect)
        super().__init__(period, timeout, threshold, jitter, stable, wake_on)
