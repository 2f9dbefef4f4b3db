"""Watch a TCP port."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from ..._reading import Reading
from ..base import Seconds, Watch, options
from ..probe import Host, Probe, cause

_ADDRESS = r'(\[[0-9A-Fa-f:.]+(?:%[\w.-]+)?\]|[\w.-]+):([0-9]{1,5})'


class TCP(Watch):
    """Ready when a port accepts a connection. Nothing is sent.

    Args:
        address: ``host:port``, with an IPv6 address in brackets.
    """

    _kind = 'tcp'
    _options = options(address='text')

    def __init__(
        self,
        address: str,
        *,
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
        super().__init__(
            period=period,
            timeout=timeout,
            threshold=threshold,
            jitter=jitter,
            stable=stable,
            wake_on=wake_on,
        )

    def _probe(self, host: Host) -> Probe:
        return _TCPProbe(host, self.address)


class _TCPProbe(Probe):
    timeout_state = 'not-ready'

    async def read(self) -> Reading:
        import socket

        from ..sources import sockets

        name, _, port = self.subject.rpartition(':')
        try:
            (await sockets.connect(self.host, name.strip('[]'), int(port))).close()
        except socket.gaierror as error:
            return Reading('unknown', f'cannot look up {name}: {cause(error)}')
        except OSError as error:
            if sockets.is_silence(error):
                raise TimeoutError from None
            if sockets.is_shortage(error):
                raise
            return Reading('not-ready', f'cannot connect to {self.subject}: {cause(error)}')
        return Reading('ready', f'{self.subject} accepts connections')
