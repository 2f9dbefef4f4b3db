"""Watch the ``k8s`` snap's kube-proxy, which a cluster may have replaced."""

from __future__ import annotations

import os
from collections.abc import Iterable

from ..base import Seconds, Watch, options


class K8sdProxy(Watch):
    """Ready when the ``k8s`` snap's kube-proxy runs, or the cluster has replaced it.

    From 1.36 the network feature can take its place, and k8sd then disables it on every node.
    Only the cluster's config tells that from a kube-proxy that somebody has disabled.

    The data holds ``running``.

    Args:
        kubeconfig: The absolute path of a kubeconfig, which need not exist yet. The kubelet's
            will do.
    """

    _kind = 'k8sd-proxy'
    _options = options(kubeconfig='text')

    def __init__(
        self,
        kubeconfig: str | os.PathLike[str],
        *,
        period: Seconds = 60.0,
        timeout: Seconds = 5.0,
        threshold: int = 1,
        jitter: Seconds = 0.0,
        stable: Seconds = 0.0,
        wake_on: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        self.kubeconfig = self._path('kubeconfig', kubeconfig)
        super().__init__(period, timeout, threshold, jitter, stable, wake_on)
