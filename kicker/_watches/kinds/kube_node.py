"""Watch one Kubernetes Node."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from ..base import Seconds, Watch, options


class KubeNode(Watch):
    """Ready when a Node is Ready. A kubelet's own kubeconfig is enough to watch its Node.

    The data holds ``name`` and ``registered``.

    Args:
        kubeconfig: The absolute path of a kubeconfig, which need not exist yet.
        name: The Node's name. By default the one in the kubeconfig's certificate, if that is a
            kubelet's, and otherwise the host name.
    """

    _kind = 'kube-node'
    _options = options(kubeconfig='text', name='text')

    def __init__(
        self,
        kubeconfig: str | os.PathLike[str],
        *,
        name: str | None = None,
        period: Seconds = 15.0,
        timeout: Seconds = 5.0,
        threshold: int = 1,
        jitter: Seconds = 0.0,
        stable: Seconds = 0.0,
        wake_on: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        if name is not None and not re.fullmatch(r'[a-z0-9.-]{1,253}', self._text('name', name)):
            raise self._invalid(f'{name!r} is not the name of a Node: use a-z, 0-9, "." and "-"')
        self.kubeconfig = self._path('kubeconfig', kubeconfig)
        self.name = name
        super().__init__(period, timeout, threshold, jitter, stable, wake_on)
