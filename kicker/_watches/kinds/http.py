"""Watch an HTTP endpoint."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from ..._reading import Reading
from ..._secrets import MASK, redact
from ..base import Seconds, Watch, options
from ..fields import is_field, pick
from ..probe import Host, Probe, ProbeError, cause

if TYPE_CHECKING:
    import ssl

# Each holds a descriptor while it hangs. Few clusters have more members.
_MAX_URLS = 16

_SURELY_A_HOST = r'(localhost|\d+(\.\d+){3}|\[.+\])(:\d+)?'


class HTTP(Watch):
    """Ready when a GET is answered with success. No proxy is used and no redirect followed.

    Args:
        url: One URL, or several. They are asked in turn, without waiting long for any, and the
            first to answer decides.
        socket: The path of a Unix socket to connect to, in place of the URL's host.
        status: The statuses that mean ready. By default, 200 to 299.
        fields: The fields of a JSON answer to keep as the data, such as ``members[].role``.
        headers: Headers to send.
        username: For basic authentication.
        password: For basic authentication.
        ca: The authorities to trust in place of the system's, as an absolute path or PEM text.
            Files are read for every probe, so they may rotate.
        cert: A client certificate, as an absolute path or PEM text.
        key: Its key, in the same forms, unless ``cert`` holds it.
        verify: Whether to check the server's certificate.
    """

    _kind = 'http'
    _options = options(
        url='texts',
        socket='text',
        status='numbers',
        fields='texts',
        headers='mapping',
        username='text',
        password='text',
        ca='text',
        cert='text',
        key='text',
        verify='flag',
    )

    def __init__(
        self,
        url: str | Iterable[str],
        *,
        socket: str | os.PathLike[str] | None = None,
        status: int | Iterable[int] | None = None,
        fields: Iterable[str] = (),
        headers: Mapping[str, str] | None = None,
        username: str | None = None,
        password: str | None = None,
        ca: str | os.PathLike[str] | None = None,
        cert: str | os.PathLike[str] | None = None,
        key: str | os.PathLike[str] | None = None,
        verify: bool = True,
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
        self.headers = None if headers is None else self._headers(headers)
        self.username = None if username is None else self._text('username', username)
        self.password = password if password in (None, '') else self._text('password', password)
        self.ca = self._pem('ca', ca)
        self.cert = self._pem('cert', cert)
        self.key = self._pem('key', key)
        self.verify = self._flag('verify', verify)
        for field in self.fields:
            if not is_field(field):
                raise self._invalid(f'{field!r} is not a field, like state or members[].role')
        if password is not None and username is None:
            raise self._bad('password', 'needs a username')
        if username and ':' in username:
            raise self._bad('username', 'holds a colon: give the password as password')
        if key is not None and cert is None:
            raise self._bad('key', 'needs a cert')
        if ca is not None and not verify:
            raise self._bad('ca', 'would be ignored, since verify is false')
        super().__init__(
            period=period,
            timeout=timeout,
            threshold=threshold,
            jitter=jitter,
            stable=stable,
            wake_on=wake_on,
        )

    def _probe(self, host: Host) -> Probe:
        return _HTTPProbe(self, host)

    def _shown(self) -> dict[str, Any]:
        shown = super()._shown()
        urls = [_label(url) for url in self.url]
        shown['url'] = urls if len(urls) > 1 else urls[0]
        if self.headers:
            shown['headers'] = dict.fromkeys(self.headers, MASK)
        hidden = [name for name in ('ca', 'cert', 'key') if _is_pem(shown[name] or '')]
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
        if value is None or (isinstance(value, str) and _is_pem(value)):
            return value
        if isinstance(value, str) and not value.startswith('/'):  # Not shown: it may be a key.
            raise self._bad(name, 'must be an absolute path or PEM text')
        return self._path(name, value)


class _HTTPProbe(Probe):
    timeout_state = 'not-ready'

    def __init__(self, watch: HTTP, host: Host) -> None:
        first, *others = watch.url
        # Which of several answered is no change, so reasons do not say.
        subject = _label(first) + (f' (or {len(others)} more)' if others else '')
        super().__init__(host, subject + (f' on {watch.socket}' if watch.socket else ''))
        self._watch = watch
        self._context: ssl.SSLContext | None = None  # Loaded once for each probe.

    async def read(self) -> Reading:
        from socket import gaierror

        from ..sources.race import first_answer

        self._context = None
        try:
            return await first_answer(self.host, self._watch.url, self._ask)
        except (TimeoutError, gaierror, PermissionError):
            raise  # The server was silent, or was not asked.
        except OSError as error:
            return Reading('not-ready', f'cannot reach {self.subject}: {cause(error)}')

    async def _ask(self, url: str) -> Reading:
        from ..sources import web

        watch = self._watch
        if url.lower().startswith('https') and not self._context:
            self._context = await self._tls()
        headers = {**(watch.headers or {}), **web.basic_auth(url, watch.username, watch.password)}
        # A new connection each time, since a server may serve old ones and accept no more.
        with web.Client(
            self.host, url, self.subject, watch.socket, self._context, headers
        ) as client:
            status = await client.request(web.target_of(url))
            body = await client.read_all() if watch.fields else b''
        ready = status in (watch.status or range(200, 300))
        reason = f'{self.subject} answers' if ready else f'{self.subject} answered {status}'
        try:
            data = pick(web.parse_json(body, self.subject), watch.fields) if watch.fields else {}
            return Reading('ready' if ready else 'not-ready', reason, data)
        except ProbeError:
            if ready:
                raise
            return Reading('not-ready', reason)  # An error page need not be JSON.
        except ValueError:
            raise ProbeError(f'the fields from {self.subject} do not fit in a reading') from None

    async def _tls(self) -> ssl.SSLContext:
        from ..sources import tls
        from ..threads import Threads

        async def load(pem: str | None) -> bytes | None:
            if pem is None or _is_pem(pem):
                return pem.encode() if pem else None
            return await self.host.in_thread(pem, lambda: tls.read_file(pem))

        watch = self._watch
        ca, cert, key = await load(watch.ca), await load(watch.cert), await load(watch.key)
        # Loading the system's CAs takes 50 ms, so all watches take turns, and share the result.
        threads = self.host.shared(Threads)
        return await threads.run('tls', lambda: tls.context(ca, cert, key, watch.verify))


def _is_pem(value: str) -> bool:
    return '-----BEGIN ' in value


def _label(url: str) -> str:
    """Name a URL by its scheme, host and path."""
    scheme, _, rest = re.split(r'[?#]', url)[0].partition('://')
    authority, slash, path = rest.partition('/')
    host = authority.rpartition('@')[2]
    # What looks like a path may be the rest of a password that holds a slash.
    suspect = ':' in authority and '@' in path and not re.fullmatch(_SURELY_A_HOST, host)
    return redact(f'{scheme}://{host}{slash}{path}', [path] if suspect else [])
