"""Watch the features of the ``k8s`` snap, such as its network and DNS."""

from __future__ import annotations

import os
from collections.abc import Iterable

from ..base import Seconds, Watch, options
from .k8sd import SOCKET


class K8sdFeatures(Watch):
    """Ready when k8sd has deployed every feature that is enabled. Only a control plane can say.

    The data holds ``deployed``, ``pending`` and ``failed``, each a sorted list of features.
    Deployed means that the manifests were applied: use `KubePods` to see whether the pods run.

    Each control plane that is silent stalls k8sd's answer for 30 s. The default timeout outlasts
    two, so read this watch in a hook, and do not ``check`` it.

    Args:
        socket: The path of k8sd's control socket.
    """

    _kind = 'k8sd-features'
    _options = options(socket='text')

    def __init__(
        self,
        *,
        socket: str | os.PathLike[str] = SOCKET,
        period: Seconds = 30.0,
        timeout: Seconds = 75.0,
        threshold: int = 1,
        jitter: Seconds = 0.0,
        stable: Seconds = 0.0,
        wake_on: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        self.socket = self._path('socket', socket)
        super().__init__(period, timeout, threshold, jitter, stable, wake_on)
