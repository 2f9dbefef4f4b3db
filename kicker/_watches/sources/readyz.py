"""Polls an API server's /readyz, over a connection that is kept."""

from __future__ import annotations

import re

from ..._reading import Reading
from ..attempt import Attempt
from ..probe import Host
from .kube import KubeProbe
from .kubeconfig import Access
from .web import Client

_FAILED_CHECK = re.compile(r'^\[-\](\S{1,100}) failed', re.MULTILINE)
# These fail whenever a server starts or stops, and meanwhile others come and go, such as etcd.
_LIFECYCLE = re.compile(r'poststarthook/.*|informer-sync|autoregister-completion|shutdown')
_MAX_CHECKS = 50


class ReadyzProbe(KubeProbe):
    def __init__(self, host: Host, path: str, server: str | None) -> None:
        super().__init__(host, path, server)
        self._connection: tuple[Access, Client] | None = None

    def read(self, attempt: Attempt) -> Reading:
        access = self.load(attempt)
        if self._connection is None or self._connection[0] != access:
            self._disconnect()
            self._connection = access, self.client(access)
        status, body = self._connection[1].get(self.target(access, '/readyz'), attempt)
        if status == 200 and body.strip() == b'ok':
            return Reading('ready', f'{self.subject} is ready', {'failed': []})
        # Behind a proxy, a new connection may reach a server that is well.
        self._disconnect()
        checks = _FAILED_CHECK.findall(body.decode(errors='replace'))[:_MAX_CHECKS]
        if status != 500 or not checks or any(map(_LIFECYCLE.fullmatch, checks)):
            raise self.refusal(status, 'read /readyz')
        failed = {check.removesuffix('-readiness') for check in checks}
        reason = f'{self.subject} fails its checks: {", ".join(sorted(failed))}'
        return Reading('not-ready', reason, {'failed': sorted(failed)})

    def not_serving(self) -> Reading:
        return Reading('not-ready', super().not_serving().reason, {'failed': []})

    def release(self) -> None:
        super().release()
        self._disconnect()

    def _disconnect(self) -> None:
        if self._connection:
            self._connection[1].close()
            self._connection = None
