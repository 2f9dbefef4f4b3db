"""Judges certificates by their dates, and knows when that judgement will change."""

from __future__ import annotations

import math
import os
from collections.abc import Hashable, Sequence
from datetime import datetime, timezone
from pathlib import Path

from ... import _files
from ..._reading import Reading
from ..._watches.kinds.certificate import Certificate
from ..base import ProbeError, cause
from . import chains, x509
from .x509 import Facts

# Debian's and Ubuntu's. To ask `ssl` would load it for every watch of a file.
_SYSTEM_STORE = '/etc/ssl/certs/ca-certificates.crt'
_MAX_STORE_BYTES = 8 * 1024 * 1024
_DAY = 86400


class Validity:
    def __init__(self, watch: Certificate) -> None:
        self._days, self._ca = watch.days, watch.ca
        self._version: Hashable = None  # What `trusted` depends on.
        self.trusted: list[Facts] = []
        """The authorities that clients trust, of those above what was last judged."""
        self.changes_at = math.inf

    def judge(
        self, source: str, found: Sequence[Facts], now: float, *, leaf: Facts | None = None
    ) -> Reading:
        """Call it in a thread, since it may read the trusted authorities."""
        trusted = self._issuers_of(found)
        moments = (moment for each in (*found, *trusted) for moment in self._moments(each))
        self.changes_at = min((moment for moment in moments if moment > now), default=math.inf)
        needed = chains.needed(found, trusted, now, leaf=leaf)
        first, last = min(needed), max(needed, key=lambda each: (each.not_before, each))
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
        reason = f'{source}: {named.subject or "a certificate"} {text}'
        return Reading('ready' if validity == 'valid' else 'not-ready', reason, data)

    def _moments(self, certificate: Facts) -> tuple[float, float, float]:
        """Return when it becomes valid, starts to be expiring, and expires."""
        end = certificate.not_after.timestamp()
        return certificate.not_before.timestamp(), end - self._days * _DAY, end

    def _issuers_of(self, found: Sequence[Facts]) -> list[Facts]:
        store = self._ca or os.environ.get('SSL_CERT_FILE') or _SYSTEM_STORE
        is_file = store.startswith('/')
        if (version := (tuple(found), is_file and _files.identity(Path(store)))) == self._version:
            return self.trusted
        bundle = self._read(store) if is_file else store.encode(errors='ignore')
        if self._ca and not any(x509.holding(bundle, [b''])):
            name = store if is_file else 'ca'  # Never quoted: it may hold a key.
            raise ProbeError(f'cannot use {name}: it holds no PEM certificate')
        self._version, self.trusted = version, x509.issuers_in(bundle, found)
        return self.trusted

    def _read(self, path: str) -> bytes:
        try:
            with open(path, 'rb') as file:
                return file.read(_MAX_STORE_BYTES)
        except OSError as error:
            if self._ca:
                raise ProbeError(f'cannot read {path}: {cause(error)}') from None
            return b''


def _shown(moment: datetime) -> str:
    return f'{moment.astimezone(timezone.utc):%Y-%m-%d %H:%M} UTC'
