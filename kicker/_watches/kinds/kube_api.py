"""Watch a Kubernetes API server."""

from __future__ import annotations

import os

from ..base import Watch
from ..probe import Host, Probe


class KubeApi(Watch):
    """Ready when the API server's ``/readyz`` passes. One that refuses or hangs is not ready.

    The data's ``failed`` is the sorted names of the checks that fail, such as ``etcd``. It is
    empty while the server is starting or stopping.

    Args:
        kubeconfig: The absolute path of a kubeconfig, which need not exist yet.
        server: A URL to use in place of the kubeconfig's, to probe one server of several.
    """

    _kind = 'kube-api'
    kubeconfig: str
    server: str | None

    def __init__(
        self,
        kubeconfig: str | os.PathLike[str],
        *,
        server: str | None = None,
        period: float = 5.0,
        timeout: float = 5.0,
        threshold: int = 1,
        jitter: float = 0.0,
    ) -> None:
        if server is not None:
            url = self._url('server', server)
            if '@' in url.netloc or url.query or url.fragment:
                raise self._invalid('server must be like https://host:6443, with no user or query')
        self._set(kubeconfig=self._path('kubeconfig', kubeconfig), server=server)
        super().__init__(period=period, timeout=timeout, threshold=threshold, jitter=jitter)

    def _probe(self, host: Host) -> Probe:
        from ..sources.readyz import ReadyzProbe

        return ReadyzProbe(host, self.kubeconfig, self.server)
