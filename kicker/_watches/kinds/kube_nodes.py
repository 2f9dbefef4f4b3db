"""Watch the Nodes of a Kubernetes cluster."""

from __future__ import annotations

import os
from collections.abc import Iterable

from ..base import Seconds, Watch, options


class KubeNodes(Watch):
    """Ready when enough Nodes are Ready.

    The data holds ``ready`` and ``not_ready``, each a sorted list of names.

    Args:
        kubeconfig: The absolute path of a kubeconfig that may list Nodes. It need not exist yet.
        selector: A label selector, as for ``kubectl get nodes -l``.
        minimum: How many of the matching Nodes must be Ready.
    """

    _kind = 'kube-nodes'
    _options = options(kubeconfig='text', selector='text', minimum='number')

    def __init__(
        self,
        kubeconfig: str | os.PathLike[str],
        *,
        selector: str | None = None,
        minimum: int = 1,
        period: Seconds = 15.0,
        timeout: Seconds = 10.0,
        threshold: int = 1,
        jitter: Seconds = 0.0,
        stable: Seconds = 0.0,
        wake_on: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        self.kubeconfig = self._path('kubeconfig', kubeconfig)
        self.selector = None if selector is None else self._text('selector', selector)
        self.minimum = self._count('minimum', minimum, 0)
        super().__init__(period, timeout, threshold, jitter, stable, wake_on)
