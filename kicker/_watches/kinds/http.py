"""Watch an HTTP endpoint."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from ..._secrets import MASK, redact
from ..base import Seconds, Watch, options
from ..fields import Allowed, allowed, is_secret, parse

# Each holds a descriptor while it hangs. Few clusters have more members.
_MAX_URLS = 16
_SURELY_A_HOST = r'(localhost|\d+(\.\d+){3}|\[.+\])(:\d+)?'


class HTTP(Watch):
    """Ready when a GET is answered with success. No proxy is used.

    OpenSearch answers 200 even when its cluster is red, so there the body must decide::

        kicker.HTTP(
            'https://127.0.0.1:9200/_cluster/health',
            expect={'status': ['green', 'yellow']},
            ca='/etc/opensearch/root-ca.pem',
            username='monitor',
            password=password,
        )

    Args:
        url: One URL, or several. They are asked in turn, without waiting long for any, and the
            first to answer decides.
        socket: The path of a Unix socket to connect to, in place of the URL's host.
        status: The statuses that mean ready. By default, 200 to 299.
        fields: The fields of a JSON answer to keep as the data, such as ``members[].role``.
            A key with dots goes in double quotes: ``status."app.db"``.
        expect: Fields of a JSON answer, each with its one allowed value or a list of them. With
            ``[]`` every item must pass, and there must be one. A missing field fails.
        contains: Text that the body must hold.
        follow_redirects: Whether to follow up to five redirects. Credentials, ``headers``,
            ``cert``, ``server_name`` and ``socket`` are used for the URL's own origin only.
        headers: Headers to send.
        username: For basic authentication.
        password: For basic authentication.
        ca: The authorities to trust in place of the system's, as an absolute path or PEM text.
            Files are read for every probe, so they may rotate.
        cert: A client certificate, as an absolute path or PEM text.
        key: Its key, in the same forms, unless ``cert`` holds it.
        verify: Whether to check the server's certificate.
        server_name: The name to send in TLS (SNI) and to verify, in place of the URL's host.
    """

    _kind = 'http'
    _options = options(
        url='texts',
        socket='text',
        status='numbers',
        fields='texts',
        expect='json',
        contains='text',
        follow_redirects='flag',
        headers='mapping',
        username='text',
        password='text',
        ca='text',
        cert='text',
        key='text',
        verify='flag',
        server_name='text',
    )

    def __init__(
        self,
        url: str | Iterable[str],
        *,
        socket: str | os.PathLike[str] | None = None,
        status: int | Iterable[int] | None = None,
        fields: Iterable[str] = (),
        expect: Mapping[str, object] | None = None,
        contains: str | None = None,
        follow_redirects: bool = False,
        headers: Mapping[str, str] | None = None,
        username: str | None = None,
        password: str | None = None,
        ca: str | os.PathLike[str] | None = None,
        cert: str | os.PathLike[str] | None = None,
        key: str | os.PathLike[str] | None = None,
        verify: bool = True,
        server_name: str | None = None,
        period: Seconds = 5.0,
        timeout: Seconds = 3.0,
        threshold: int = 1,
        jitter: Seconds = 0.0,
        stable: Seconds = 0.0,
        wake_on: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        self.url = self._urls(url)
        self.socket = None if socket is None else self._path('socket', socket)
        self.status = None if status is None else self._statuses(status)
        self.fields = tuple(sorted(set(self._texts('fields', fields))))
        self.expect = None if expect is None else self._expect(expect)
        self.contains = None if contains is None else self._contains(contains)
        self.follow_redirects = self._flag('follow_redirects', follow_redirects)
        self.headers = None if headers is None else self._headers(headers)
        self.username = None if username is None else self._text('username', username)
        self.password = password if password in (None, '') else self._text('password', password)
        self.ca = self._pem('ca', ca)
        self.cert = self._pem('cert', cert)
        self.key = self._pem('key', key)
        self.verify = self._flag('verify', verify)
        self.server_name = None if server_name is None else self._server_name(server_name)
        for field in self.fields:
            self._check_field('fields', field)
        if password is not None and username is None:
            raise self._bad('password', 'needs a username')
        if username and ':' in username:
            raise self._bad('username', 'holds a colon: give the password as password')
        if key is not None and cert is None:
            raise self._bad('key', 'needs a cert')
        if ca is not None and not verify:
            raise self._bad('ca', 'would be ignored, since verify is false')
        super().__init__(period, timeout, threshold, jitter, stable, wake_on)

    def _shown(self) -> dict[str, Any]:
        shown = super()._shown()
        urls = [label(url) for url in self.url]
        shown['url'] = urls if len(urls) > 1 else urls[0]
        if self.headers:
            shown['headers'] = dict.fromkeys(self.headers, MASK)
        if self.expect:
            shown['expect'] = {
                field: MASK if is_secret(field) else list(values)
                for field, values in self.expect.items()
            }
        hidden = [name for name in ('ca', 'cert', 'key') if is_pem(shown[name] or '')]
        hidden += [name for name in ('username', 'password') if shown[name]]
        return shown | dict.fromkeys(hidden, MASK)

    def _urls(self, value: str | Iterable[str]) -> tuple[str, ...]:
        urls = self._texts('url', [value] if isinstance(value, str) else value)
        if not 0 < len(urls) <= _MAX_URLS:
            raise self._invalid(f'there must be from 1 to {_MAX_URLS} URLs, not {len(urls)}')
        for url in urls:
            self._url('url', url)
        return urls

    def _statuses(self, value: int | Iterable[int]) -> tuple[int, ...]:
        values = value if isinstance(value, Iterable) else [value]
        statuses = {self._count('status', status, 100) for status in values}
        if not statuses or max(statuses) > 599:
            raise self._bad('status', 'must be one or more numbers from 100 to 599')
        return tuple(sorted(statuses))

    def _check_field(self, option: str, field: str) -> None:
        try:
            parse(field)
        except ValueError:
            # What follows a comparison's sign may be a secret.
            shown = re.sub(r'(?s)(=+).+', r'\1...', field)
            raise self._invalid(
                f'{shown!r} is not a field, like state, members[].role or status."app.db". '
                "To require a value, use expect, like {'status': 'green'}",
                at=option,
            ) from None

    def _expect(self, expect: Mapping[str, object]) -> Mapping[str, Allowed] | None:
        if not isinstance(expect, Mapping):
            raise self._mistyped('expect', "a mapping, like {'status': 'green'}", expect)
        checked: dict[str, Allowed] = {}
        for field in sorted(self._texts('expect', expect.keys())):
            self._check_field('expect', field)
            try:
                checked[field] = allowed(expect[field])
            except (TypeError, ValueError) as error:
                raise self._bad('expect', f'for {field} {error}', type(error)) from None
        return checked or None

    def _contains(self, text: str) -> str:
        try:
            self._text('contains', text).encode()
        except UnicodeError:
            raise self._bad('contains', 'is not valid Unicode') from None
        return text

    def _server_name(self, name: str) -> str:
        from ..host_names import is_server_name

        if not is_server_name(self._text('server_name', name)):
            raise self._bad('server_name', 'must be a host name with no port, like db.example.com')
        if not any(url.lower().startswith('https') for url in self.url):
            raise self._bad('server_name', 'would be ignored, since no URL is https')
        return name

    def _headers(self, headers: Mapping[str, str]) -> Mapping[str, str]:
        if not isinstance(headers, Mapping):
            raise self._mistyped('headers', 'a mapping', headers)
        for name, value in headers.items():
            if not re.fullmatch(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+", self._text('a header', name)):
                raise self._invalid("a header's name may hold only letters, digits and hyphens")
            if not re.fullmatch(r'[ -~]+', self._text(f'header {name}', value)):
                raise self._invalid(f'header {name} must be one line of ASCII')
        return dict(headers)

    def _pem(self, name: str, value: str | os.PathLike[str] | None) -> str | None:
        if value is None or (isinstance(value, str) and is_pem(value)):
            return value
        if isinstance(value, str) and not value.startswith('/'):  # Not shown: it may be a key.
            raise self._bad(name, 'must be an absolute path or PEM text')
        return self._path(name, value)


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
