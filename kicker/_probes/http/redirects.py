"""Works out where a redirect leads."""

from __future__ import annotations

import string
from typing import NamedTuple
from urllib.parse import quote, urljoin, urlsplit

STATUSES = (301, 302, 303, 307, 308)
MAX_HOPS = 5

_PORTS = {'http': 80, 'https': 443}


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    def __str__(self) -> str:
        host = f'[{self.host}]' if ':' in self.host else self.host
        return f'{self.scheme}://{host}:{self.port}'.removesuffix(f':{_PORTS[self.scheme]}')


def origin(url: str) -> Origin:
    """Return the scheme, host and port.

    Raises:
        ValueError: if it is not an HTTP or HTTPS URL.
    """
    parts = urlsplit(url)
    if parts.scheme not in _PORTS or not parts.hostname or parts.port == 0:
        raise ValueError('not an HTTP URL')
    host = parts.hostname
    if not host.isascii():  # A server names itself in this form.
        host = host.encode('idna').decode()
    return Origin(parts.scheme, host, parts.port or _PORTS[parts.scheme])


def destination(url: str, location: bytes) -> str | None:
    """Return the URL that a ``Location`` header names, or nothing if it cannot be followed."""
    try:
        url = urljoin(url, quote(location, safe=string.punctuation))
        origin(url)
    except ValueError:
        return None
    return url
