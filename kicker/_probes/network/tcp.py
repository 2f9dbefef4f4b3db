"""Connects to a TCP port, or asks the kernel whether it is listening."""

from __future__ import annotations

from typing import Any

from ..._reading import Reading
from ..._watches.kinds.tcp import TCP
from ..base import Host, Probe, cause
from . import sockets
from .listeners import is_listening
from .lookup import Resolver


class TCPProbe(Probe):
    def __init__(self, watch: TCP, host: Host) -> None:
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
        hosts = [address[0] for _, address in addresses]
        if await self.host.in_thread('/proc', lambda: is_listening(self._name, hosts, self._port)):
            return Reading('ready', f'{self.subject} is listening')
        return Reading('not-ready', f'nothing listens on {self.subject}')
