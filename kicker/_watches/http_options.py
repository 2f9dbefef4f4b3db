"""What the definition of an `HTTP` watch shares with its probe."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Protocol

from .._secrets import redact

if TYPE_CHECKING:
    from .expect import Allowed

_SURELY_A_HOST = r'(localhost|\d+(\.\d+){3}|\[.+\])(:\d+)?'


class HTTPOptions(Protocol):
    url: tuple[str, ...]
    socket: str | None
    status: tuple[int, ...] | None
    fields: tuple[str, ...]
    expect: Mapping[str, Allowed] | None
    contains: str | None
    follow_redirects: bool
    headers: Mapping[str, str] | None
    username: str | None
    password: str | None
    ca: str | None
    cert: str | None
    key: str | None
    verify: bool
    server_name: str | None


def is_pem(value: str) -> bool:
    return '-----BEGIN ' in value


def label(url: str) -> str:
    """Name a URL by its scheme, host and path."""
    scheme, _, rest = re.split(r'[?#]', url)[0].partition('://')
    authority, slash, path = rest.partition('/')
    host = authority.rpartition('@')[2]
    # What looks like a path may be the rest of a password that holds a slash.
    suspect = ':' in authority and '@' in path and not re.fullmatch(_SURELY_A_HOST, host)
    return redact(f'{scheme}://{host}{slash}{path}', [path] if suspect else [])
