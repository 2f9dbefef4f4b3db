"""Asks the kernel whether a TCP port is listening, and the network if that leaves doubt."""

from __future__ import annotations

from typing import Any

from ..._reading import Reading
from ..._watches.kinds.tcp import TCP
from ..base import Host, Probe, ProbeError, cause
from . import listeners, sockets
from .lookup import Resolver


class TCPProbe(Probe):
    timeout_state = 'not-ready'

    def __init__(self, watch: TCP, host: Host) -> None:
        super().__init__(host, watch.address)
        name, _, port = watch.address.rpartition(':')
        self._name, self._port, self._connects = name.strip('[]'), int(port), watch.connect
        self._resolver = Resolver(host)

    async def read(self) -> Reading:
        self._resolver.begin_probe()
        addresses = await self._resolver.addresses(self._name, self._port)
        hosts = [address[0] for _, address in addresses]
        if self._connects is False:
            return self._ask_only_kernel(hosts)
        # One reason for either way of asking, so that a virtual IP may move with no change.
        if self._connects or not self._is_surely_open(hosts):
            return await self._connect(addresses)
        return self._accepting()

    def failed(self, error: Exception) -> Reading:
        return super().failed(self._resolver.blame(error))

    def _is_surely_open(self, hosts: list[str]) -> bool:
        """A port with no listener may still be forwarded, as by Docker or kube-proxy."""
        try:
            found = listeners.serving(listeners.local(hosts), self._port)
        except OSError:  # Not every kernel has sock_diag.
            return False
        return any(not each.is_full and not each.is_tied_to_interface for each in found)

    async def _connect(self, addresses: list[tuple[int, Any]]) -> Reading:
        try:
            half_open = not self._connects
            (await sockets.connect(addresses, self.host.timeout, half_open=half_open)).close()
        except OSError as error:
            if sockets.is_silence(error):
                raise TimeoutError from None
            if sockets.is_shortage(error):
                raise
            return Reading('not-ready', f'cannot connect to {self.subject}: {cause(error)}')
        return self._accepting()

    def _accepting(self) -> Reading:
        return Reading('ready', f'{self.subject} accepts connections')

    def _ask_only_kernel(self, hosts: list[str]) -> Reading:
        if not (local := listeners.local(hosts)):
            problem = 'it is not an address of this machine'
            raise ProbeError(f'cannot see the ports of {self._name}: {problem}')
        if listeners.serving(local, self._port):
            return Reading('ready', f'{self.subject} is listening')
        return Reading('not-ready', f'nothing listens on {self.subject}')
