"""Watch the certificates in a file, or those that a server sends."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from ..._secrets import MASK
from ..base import Seconds, Watch, options
from ..host_names import is_server_name
from .tcp import host_and_port

_MAX_DAYS = 36500
# A server may log each handshake, so it is asked less often.
_FILE_PERIOD, _SERVER_PERIOD = 30.0, 300.0


class Certificate(Watch):
    """Ready when the chain in a file, or from a server, is valid, and will be for some days yet.

    ::

        kicker.Certificate('/etc/app/server.pem', days=14)
        kicker.Certificate('127.0.0.1:443', same_as='/etc/app/server.pem')

    The data holds ``validity``, ``subject``, ``not_after`` and ``fingerprints``, so a renewal is a
    change. Only dates are checked, and only of the certificates that a client would need.

    Args:
        path: The absolute path of a PEM or DER file, which may hold a chain and the key. Or a
            server's ``host:port``.
        days: How long each certificate must still be valid. It may be 0, or a fraction.
        ca: The authorities that clients trust, in place of the system's, as an absolute path or
            PEM text. A chain ends at one of them, whose dates count too.
        same_as: The file whose chain the server must send. The data then holds ``stale``.
        server_name: The name to ask the server for (SNI). By default it is the host, or for an
            IP address or ``localhost`` the first name of the certificate in ``same_as``.
        period: By default 30 s for a file, and 300 s for a server.
    """

    _kind = 'certificate'
    _options = options(path='text', days='decimal', ca='text', same_as='text', server_name='text')

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        days: float = 30,
        ca: str | os.PathLike[str] | None = None,
        same_as: str | os.PathLike[str] | None = None,
        server_name: str | None = None,
        period: Seconds | None = None,
        timeout: Seconds = 5.0,
        threshold: int = 1,
        jitter: Seconds = 0.0,
        stable: Seconds = 0.0,
        wake_on: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        self.path = self._source(path)
        if is_served := not self.path.startswith('/'):
            self._served = True  # For `_from_options`.
        if isinstance(days, bool) or not isinstance(days, int | float):
            raise self._mistyped('days', 'a number', days)
        if not 0 <= days <= _MAX_DAYS:
            raise self._bad('days', f'must be between 0 and {_MAX_DAYS}, not {days}')
        self.days: float = int(days) if days == int(days) else days
        if ca is not None and not (isinstance(ca, str) and '-----BEGIN' in ca):
            ca = self._file('ca', ca)
        self.ca = ca
        self.same_as = None if same_as is None else self._file('same_as', same_as)
        self.server_name = None if server_name is None else self._server_name(server_name)
        for name in 'same_as', 'server_name':
            if vars(self)[name] and not is_served:
                example = "Certificate('127.0.0.1:443', same_as='/etc/app/server.pem')"
                raise self._bad(name, f'needs an address in place of the path, as in {example}')
        if period is None:
            period = _SERVER_PERIOD if is_served else _FILE_PERIOD
        super().__init__(period, timeout, threshold, jitter, stable, wake_on)

    def _paths(self) -> list[str]:
        named = self.path, self.ca or '', self.same_as or ''
        return [*(each for each in named if each.startswith('/')), *super()._paths()]

    def _shown(self) -> dict[str, Any]:
        shown = super()._shown()
        shown.pop('_served', None)
        return shown | ({'ca': MASK} if self.ca and not self.ca.startswith('/') else {})

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return super()._defaults() | {'period': _FILE_PERIOD}

    @classmethod
    def _from_options(cls, options: dict[str, Any]) -> Watch:
        if options.pop('_served', False):  # A spec leaves out a period that is a file's default.
            options.setdefault('period', _FILE_PERIOD)
        return cls(**options)

    def _source(self, source: str | os.PathLike[str]) -> str:
        if not isinstance(source, str) or source.startswith('/') or '-----BEGIN' in source:
            return self._file('path', source)
        address = host_and_port(self._text('path', source))
        if not address or not is_server_name(address[0].partition('%')[0]):
            # Not quoted: a URL may hold a password.
            raise self._bad('path', 'must be an absolute path, or an address like 127.0.0.1:443')
        return source

    def _file(self, name: str, path: str | os.PathLike[str]) -> str:
        if isinstance(path, str) and '-----BEGIN' in path:  # Never quoted: it may hold a key.
            raise self._bad(name, 'must name a file, and not be PEM text')
        if isinstance(path, str) and not path.startswith('/'):
            raise self._bad(name, 'must be an absolute path')
        return self._path(name, path)

    def _server_name(self, name: str) -> str:
        if not is_server_name(self._text('server_name', name)):
            raise self._bad('server_name', 'must be a host name with no port, like db.example.com')
        return name
