"""Watch k8sd, the daemon of the ``k8s`` snap."""

from __future__ import annotations

import os
from collections.abc import Iterable

from ..base import Seconds, Watch, options

SOCKET = '/var/snap/k8s/common/var/lib/k8sd/state/control.socket'


class K8sd(Watch):
    """Ready when k8sd is up and initialised, which it is from the start of a bootstrap or a join.

    When k8sd has said whether it is, the data holds ``initialised``, ``name`` and ``address``.

    Args:
        socket: The path of k8sd's control socket.
    """

    _kind = 'k8sd'
    _options = options(socket='text')

    def __init__(
        self,
        *,
        socket: str | os.PathLike[str] = SOCKET,
        period: Seconds = 10.0,
        timeout: Seconds = 5.0,
        threshold: int = 1,
        jitter: Seconds = 0.0,
        stable: Seconds = 0.0,
        wake_on: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        self.socket = self._path('socket', socket)
        super().__init__(period, timeout, threshold, jitter, stable, wake_on)
