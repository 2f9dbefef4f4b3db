"""Reads a file of certificates, and again at the moment when its reading will change."""

from __future__ import annotations

import hashlib
import math
import os
import stat
import time
from datetime import datetime, timezone

from ..._reading import Reading
from ..._watches.base import MIN_PERIOD
from ..._watches.kinds.certificate import Certificate
from ..base import Host, Probe, ProbeError, TooLargeError, cause
from . import x509
from .inotify import PathWatcher
from .wall_clock import WallClock
from .x509 import Facts

# Several times a whole system's bundle of authorities.
_MAX_BYTES = 2 * 1024 * 1024
# Their fingerprints fit in a reading.
_MAX_CERTIFICATES = 900
# Half a chain looks whole, and a script may write one certificate and then fetch the next.
_WRITE_GRACE = 5.0
_DAY = 86400


class CertificateProbe(Probe):
    pushed = True
    timeout_reason = 'cannot read {subject} within {timeout:g} s'

    def __init__(self, watch: Certificate, host: Host) -> None:
        path = watch.path
        super().__init__(host, path)
        self._days = watch.days
        self._watcher = PathWatcher(host, path, host.hint, content=True, write_grace=_WRITE_GRACE)
        self._parsed: tuple[bytes, list[Facts]] = b'', []  # With the digest of the file.
        self._until_change = math.inf
        host.shared(WallClock).follow(host)

    async def read(self) -> Reading:
        path, began = self.subject, time.time()
        self._until_change = math.inf
        await self._watcher.follow()
        self._watcher.require_visible()
        try:
            found = await self.host.in_thread(path, self._load)
        except (FileNotFoundError, NotADirectoryError):
            return Reading('not-ready', f'{path} does not exist', {'validity': 'missing'})
        except OSError as error:
            raise ProbeError(f'cannot read {path}: {cause(error)}') from None
        now = time.time()
        ahead = [moment for each in found for moment in self._moments(each) if moment > now]
        self._until_change = max(MIN_PERIOD, min(ahead, default=math.inf) - began)
        return self._judge(found, now)

    def interval(self, ready: bool) -> float:
        return min(self._until_change, self._watcher.interval)

    def _load(self) -> list[Facts]:
        problem = f'cannot read {self.subject}'
        if not stat.S_ISREG(os.stat(self.subject).st_mode):
            raise ProbeError(f'{problem}: it is not a regular file')
        with open(self.subject, 'rb') as file:
            content = file.read(_MAX_BYTES + 1)
        if len(content) > _MAX_BYTES:
            raise TooLargeError(f'{problem}: it is over {_MAX_BYTES >> 20} MiB')
        if (digest := hashlib.sha256(content).digest()) != self._parsed[0]:
            try:
                self._parsed = digest, x509.parse(content)
            except ValueError as error:
                raise ProbeError(f'{problem}: {error}') from None
        if len(self._parsed[1]) > _MAX_CERTIFICATES:
            raise TooLargeError(f'{problem}: it holds over {_MAX_CERTIFICATES} certificates')
        return self._parsed[1]

    def _moments(self, certificate: Facts) -> tuple[float, float, float]:
        """Return when it becomes valid, starts to be expiring, and expires."""
        end = certificate.not_after.timestamp()
        return certificate.not_before.timestamp(), end - self._days * _DAY, end

    def _judge(self, found: list[Facts], now: float) -> Reading:
        first, last = min(found), max(found, key=lambda each: (each.not_before, each))
        _, expiring_at, expired_at = self._moments(first)
        end = _shown(first.not_after)
        if now >= expired_at:
            validity, named, text = 'expired', first, f'expired on {end}'
        elif now < last.not_before.timestamp():
            validity, named = 'not-yet-valid', last
            text = f'is not valid before {_shown(last.not_before)}'
        elif now >= expiring_at:
            days = f'{self._days:g} day{"" if self._days == 1 else "s"}'
            validity, named, text = 'expiring', first, f'expires within {days}, on {end}'
        else:
            validity, named, text = 'valid', first, f'is valid until {end}'
        data = {
            'validity': validity,
            'subject': named.subject,
            'not_after': first.not_after.astimezone(timezone.utc).isoformat(),
            'fingerprints': sorted(each.fingerprint for each in found),
        }
        reason = f'{self.subject}: {named.subject or "a certificate"} {text}'
        return Reading('ready' if validity == 'valid' else 'not-ready', reason, data)


def _shown(moment: datetime) -> str:
    return f'{moment.astimezone(timezone.utc):%Y-%m-%d %H:%M} UTC'
