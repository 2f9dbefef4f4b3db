"""Reads an API server's `/readyz`."""

from __future__ import annotations

import re

from ..._reading import Reading
from ..._watches.kinds.kube_api import KubeApi
from ..base import Host, Probe
from ..http.client import CertificateDateError, Client
from .api_server import ApiServer
from .kubeconfig import Access

_FAILED_CHECK = r'(?m)^\[-\](\S{1,100}) failed'
# These fail whenever a server starts or stops, and meanwhile others come and go, such as etcd.
_LIFECYCLE = r'poststarthook/.*|informer-sync|autoregister-completion|shutdown'
_MAX_CHECKS = 50


class ReadyzProbe(Probe):
    """Polls over a connection that is kept while probes pass."""

    eager = True

    def __init__(self, watch: KubeApi, host: Host) -> None:
        self._api = ApiServer(host, watch.kubeconfig, watch.server)
        super().__init__(host, self._api.subject)
        self._clients: dict[Access, Client] = {}  # At most one.
        host.on_close(self._disconnect)

    async def read(self) -> Reading:
        access = await self._api.load()
        if access not in self._clients:
            self._disconnect()
            self._clients[access] = self._api.client(access)
        status = await self._clients[access].request(access.target('/readyz'))
        body = await self._clients[access].read_all()
        if status == 200 and body.strip() == b'ok':
            return Reading('ready', f'{self._api.subject} is ready', {'failed': []})
        self._disconnect()  # Behind a proxy, a new connection may reach a healthy server.
        checks = re.findall(_FAILED_CHECK, body.decode(errors='replace'))[:_MAX_CHECKS]
        if status != 500 or not checks or any(re.fullmatch(_LIFECYCLE, c) for c in checks):
            raise self._api.error_for(status, 'read /readyz')
        failed = sorted({check.removesuffix('-readiness') for check in checks})
        reason = f'{self._api.subject} fails its checks: {", ".join(failed)}'
        return Reading('not-ready', reason, {'failed': failed})

    def failed(self, error: Exception) -> Reading:
        if isinstance(error, OSError):
            return self._api.explain(error, 'not-ready', failed=[])
        if isinstance(error, CertificateDateError):
            return Reading('not-ready', str(error), {'failed': []})
        return super().failed(error)

    def interval(self, ready: bool) -> float:
        return super().interval(ready) if ready else self._api.retry_interval

    def _disconnect(self) -> None:
        if self._clients:
            self._clients.popitem()[1].close()
