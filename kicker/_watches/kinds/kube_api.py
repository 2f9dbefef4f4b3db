"""Watch a Kubernetes API server."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ..._reading import Reading
from ..base import Seconds, Watch, options
from ..probe import Host, Probe

if TYPE_CHECKING:
    from ..sources.kubeconfig import Access
    from ..sources.web import Client

_FAILED_CHECK = r'(?m)^\[-\](\S{1,100}) failed'
# These fail whenever a server starts or stops, and meanwhile others come and go, such as etcd.
_LIFECYCLE = r'poststarthook/.*|informer-sync|autoregister-completion|shutdown'
_MAX_CHECKS = 50


class KubeApi(Watch):
    """Ready when the API server's ``/readyz`` passes. One that refuses or hangs is not ready.

    The data's ``failed`` is the sorted names of the checks that fail, such as ``etcd``. It is
    empty while the server is starting or stopping. On a ``k8s`` snap's control plane::

        kicker.KubeApi('/etc/kubernetes/admin.conf')

    Args:
        kubeconfig: The absolute path of a kubeconfig, which need not exist yet.
        server: A URL to use in place of the kubeconfig's, to probe one server of several. The
            kubeconfig's ``tls-server-name`` still applies.
    """

    _kind = 'kube-api'
    _options = options(kubeconfig='text', server='text')

    def __init__(
        self,
        kubeconfig: str | os.PathLike[str],
        *,
        server: str | None = None,
        period: Seconds = 5.0,
        timeout: Seconds = 5.0,
        threshold: int = 1,
        jitter: Seconds = 0.0,
        stable: Seconds = 0.0,
        wake_on: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        if server is not None:
            url = self._url('server', server)
            if '@' in url.netloc or url.query or url.fragment:
                raise self._bad('server', 'must be like https://host:6443, with no user or query')
        self.kubeconfig = self._path('kubeconfig', kubeconfig)
        self.server = server
        super().__init__(period, timeout, threshold, jitter, stable, wake_on)

    def _probe(self, host: Host) -> Probe:
        return _ReadyzProbe(self, host)


class _ReadyzProbe(Probe):
    """Polls over a connection that is kept while probes pass."""

    eager = True

    def __init__(self, watch: KubeApi, host: Host) -> None:
        from ..sources.kube import ApiServer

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
        return super().failed(error)

    def interval(self, ready: bool) -> float:
        return super().interval(ready) if ready else self._api.retry_interval

    def _disconnect(self) -> None:
        if self._clients:
            self._clients.popitem()[1].close()
