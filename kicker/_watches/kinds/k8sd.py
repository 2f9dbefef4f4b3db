"""Watch k8sd, the daemon of the ``k8s`` snap."""

from __future__ import annotations

import os
from collections.abc import Iterable

from ..._reading import Reading
from ..base import Seconds, Watch, options
from ..probe import Host, Probe, ProbeError

_SOCKET = '/var/snap/k8s/common/var/lib/k8sd/state/control.socket'
_NOT_READY_INTERVAL = 2.0


class K8sd(Watch):
    """Ready when k8sd is up and initialised, which it is from the start of a bootstrap or a join.

    When k8sd has said whether it is, the data holds ``initialised``, ``name`` and ``address``.

    Args:
        socket: The path of k8sd's control socket.
    """

    _kind = 'k8sd'
    _options = options(socket='text')

    def __init__(
        self,
        *,
        socket: str | os.PathLike[str] = _SOCKET,
        period: Seconds = 10.0,
        timeout: Seconds = 5.0,
        threshold: int = 1,
        jitter: Seconds = 0.0,
        stable: Seconds = 0.0,
        wake_on: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        self.socket = self._path('socket', socket)
        super().__init__(period, timeout, threshold, jitter, stable, wake_on)

    def _probe(self, host: Host) -> Probe:
        return _K8sdProbe(self, host)


class _K8sdProbe(Probe):
    """Asks only what k8sd answers from memory: calls that list members can stall for 30 s."""

    eager = True

    def __init__(self, watch: K8sd, host: Host) -> None:
        from ..sources.hints import Hints

        super().__init__(host, 'k8sd')
        self._socket = watch.socket
        # daemon.yaml is written as a bootstrap or a join begins, and deleted by a reset.
        paths = [watch.socket, os.path.join(os.path.dirname(watch.socket), 'daemon.yaml')]
        self._hints = Hints(host, paths=paths, units=['snap.k8s.k8sd.service'])

    async def read(self) -> Reading:
        from ..sources.web import Client, expected_of

        await self._hints.follow()
        down = Reading('not-ready', 'k8sd is stopped or still starting')
        with Client(self.host, 'http://k8sd', 'k8sd', unix=self._socket) as client:
            try:
                # Until this passes, an initialised k8sd says that it is not.
                status, reply = await client.get_json('/core/1.0/ready')
                if status == 200:
                    status, reply = await client.get_json('/core/1.0')
            except (ConnectionError, FileNotFoundError):
                return down
        if status == 503:
            return down
        if status != 200:
            raise ProbeError(f'cannot ask k8sd: it answered {status}')
        with expected_of('k8sd'):
            initialised = {True: True, False: False}[reply['metadata']['ready']]
            data = {key: str(reply['metadata'][key]) for key in ('name', 'address')}
        if initialised:
            return Reading('ready', 'k8sd is initialised', {'initialised': True, **data})
        if data['address']:  # It has a cluster, or is getting one.
            return Reading('not-ready', "k8sd's database is not open")
        return Reading('not-ready', 'k8sd is not initialised', {'initialised': False, **data})

    def interval(self, ready: bool) -> float:
        return super().interval(ready) if ready else _NOT_READY_INTERVAL
