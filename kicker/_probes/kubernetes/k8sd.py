"""Asks k8sd whether it is up and initialised."""

from __future__ import annotations

import os

from ..._reading import Reading
from ..._watches.kinds.k8sd import K8sd
from ..._watches.kinds.k8sd_features import K8sdFeatures
from ..base import Host, Probe, ProbeError
from ..http.client import Client, expected_of
from .hints import Hints

NOT_READY_INTERVAL = 2.0
DOWN = Reading('not-ready', 'k8sd is stopped or still starting')


class K8sdProbe(Probe):
    """Asks only what k8sd answers from memory: calls that list members can stall for 30 s."""

    eager = True

    def __init__(self, watch: K8sd | K8sdFeatures, host: Host) -> None:
        super().__init__(host, 'k8sd')
        self.socket = socket = watch.socket
        # daemon.yaml is written as a bootstrap or a join begins, and deleted by a reset.
        paths = [socket, os.path.join(os.path.dirname(socket), 'daemon.yaml')]
        self._hints = Hints(host, paths=paths, units=['snap.k8s.k8sd.service'])

    async def read(self) -> Reading:
        await self._hints.follow()
        with Client(self.host, 'http://k8sd', 'k8sd', unix=self.socket) as client:
            try:
                # Until this passes, an initialised k8sd says that it is not.
                status, reply = await client.get_json('/core/1.0/ready')
                if status == 200:
                    status, reply = await client.get_json('/core/1.0')
            except (ConnectionError, FileNotFoundError):
                return DOWN
        if status == 503:
            return DOWN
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
        return super().interval(ready) if ready else NOT_READY_INTERVAL
