"""Watch the certificates in a file."""

from __future__ import annotations

import os
from collections.abc import Iterable

from ..base import Seconds, Watch, options

_MAX_DAYS = 36500


class Certificate(Watch):
    """Ready when every certificate in a file is valid, and will be for some days yet.

    ::

        kicker.Certificate('/etc/app/server.pem', days=14)

    The data holds ``validity``, ``subject``, ``not_after`` and ``fingerprints``, so a renewal is a
    change. Only dates are checked, and neither signatures nor trust.

    Args:
        path: The absolute path of a PEM or DER file. It may hold a chain, and the key.
        days: How long each certificate must still be valid. It may be 0, or a fraction.
    """

    _kind = 'certificate'
    _options = options(path='text', days='decimal')

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        days: float = 30,
        period: Seconds = 30.0,
        timeout: Seconds = 5.0,
        threshold: int = 1,
        jitter: Seconds = 0.0,
        stable: Seconds = 0.0,
        wake_on: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        if isinstance(path, str) and '-----BEGIN' in path:  # Never quoted: it may hold a key.
            raise self._bad('path', 'must name a file, and not be PEM text')
        self.path = self._path('path', path)
        if isinstance(days, bool) or not isinstance(days, int | float):
            raise self._mistyped('days', 'a number', days)
        if not 0 <= days <= _MAX_DAYS:
            raise self._bad('days', f'must be between 0 and {_MAX_DAYS}, not {days}')
        self.days: float = int(days) if days == int(days) else days
        super().__init__(period, timeout, threshold, jitter, stable, wake_on)

    def _paths(self) -> list[str]:
        return [self.path, *super()._paths()]
