"""Watch a Kubernetes API server."""

from __future__ import annotations

import os
from collections.abc import Iterable

from ..base import Seconds, Watch, options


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
