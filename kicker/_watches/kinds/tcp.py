"""Watch a TCP port."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import Any

from ..._reading import Reading
from ..base import Seconds, Watch, options
from ..probe import Host, Probe, cause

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

    def _probe(self, host: Host) -> Probe:
        return _TCPProbe(self, host)


class _TCPProbe(Probe):
    def __init__(self, watch: TCP, host: Host) -> None:
        from ..sources.lookup import Resolver

        super().__init__(host, watch.address)
        name, _, port = watch.address.rpartition(':')
        self._name, self._port, self._connects = name.strip('[]'), int(port), watch.connect
        self._resolver = Resolver(host)
        if watch.connect:
            self.timeout_state = 'not-ready'
        else:
            self.timeout_reason = 'cannot list the listening ports within {timeout:g} s'

    async def read(self) -> Reading:
        self._resolver.begin_probe()
        addresses = await self._resolver.addresses(self._name, self._port)
        return await (self._connect if self._connects else self._ask_kernel)(addresses)

    def failed(self, error: Exception) -> Reading:
        return super().failed(self._resolver.blame(error))

    async def _connect(self, addresses: list[tuple[int, Any]]) -> Reading:
        from ..sources import sockets

        try:
            (await sockets.connect(addresses, self.host.timeout)).close()
        except OSError as error:
            if sockets.is_silence(error):
                raise TimeoutError from None
            if sockets.is_shortage(error):
                raise
            return Reading('not-ready', f'cannot connect to {self.subject}: {cause(error)}')
        return Reading('ready', f'{self.subject} accepts connections')

    async def _ask_kernel(self, addresses: list[tuple[int, Any]]) -> Reading:
        from ..sources.listeners import is_listening

        hosts = [address[0] for _, address in addresses]
        if await self.host.in_thread('/proc', lambda: is_listening(self._name, hosts, self._port)):
            return Reading('ready', f'{self.subject} is listening')
        return Reading('not-ready', f'nothing listens on {self.subject}')
