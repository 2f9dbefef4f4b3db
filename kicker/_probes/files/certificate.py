"""Reads a file of certificates, and again at the moment when its reading will change."""

from __future__ import annotations

import math
import time

from ..._reading import Reading
from ..._watches.base import MIN_PERIOD
from ..._watches.kinds.certificate import Certificate
from ..base import Host, Probe
from .certificate_file import CertificateFile
from .validity import Validity
from .wall_clock import WallClock


def create(watch: Certificate, host: Host) -> Probe:
    if watch.path.startswith('/'):
        return CertificateProbe(watch, host)
    from ..network.served_certificate import ServedCertificateProbe  # Loads `ssl`.

    return ServedCertificateProbe(watch, host)


class CertificateProbe(Probe):
    pushed = True
    timeout_reason = 'cannot read {subject} within {timeout:g} s'

    def __init__(self, watch: Certificate, host: Host) -> None:
        super().__init__(host, watch.path)
        self._file = CertificateFile(host, watch.path)
        self._validity = Validity(watch)
        self._until_change = math.inf
        host.shared(WallClock).follow(host)

    async def read(self) -> Reading:
        path, began = self.subject, time.time()
        self._until_change = math.inf
        if not (found := await self._file.read()):
            return self._file.missing()
        now = time.time()
        reading = await self.host.in_thread(path, lambda: self._validity.judge(path, found, now))
        self._until_change = max(MIN_PERIOD, self._validity.changes_at - began)
        return reading

    def interval(self, ready: bool) -> float:
        return min(self._until_change, self._file.watcher.interval)
