"""The probe of an `HTTP` watch: asks its URLs, follows redirects, and judges the answer."""

from __future__ import annotations

import dataclasses
import json
import ssl
from urllib.parse import urlsplit

from ..._reading import Reading
from ..._text import one_line
from ..._threads import Threads
from ..._watches.host_names import is_address
from ..._watches.kinds.http import HTTP, is_pem, label
from ..base import Host, Probe, ProbeError, cause
from ..network import sockets, tls
from ..network.lookup import NameLookupError, Resolver
from . import race, redirects
from .client import CertificateDateError, Client, basic_auth, parse_json, target_of
from .json_answer import mismatches, pick, quoting_advice

# Quick probes after one of these could lock an account, or prolong a rate limit.
_REFUSALS, _REFUSED_GAP = (401, 403, 429), 5.0


@dataclasses.dataclass
class _Attempt:
    """How far one URL has got, which decides what a timeout means."""

    url: str
    subject: str
    same_origin: bool = True
    loading_tls: bool = False
    error: Exception | None = None


class HTTPProbe(Probe):
    timeout_state = 'not-ready'

    def __init__(self, watch: HTTP, host: Host) -> None:
        first, *others = watch.url
        # Which of several answered is no change, so reasons do not say.
        subject = label(first) + (f' (or {len(others)} more)' if others else '')
        super().__init__(host, subject + (f' on {watch.socket}' if watch.socket else ''))
        self._watch = watch
        self._resolver = Resolver(host)
        self._attempts: list[_Attempt] = []
        # With and without the client certificate. Each is loaded once for each probe.
        self._contexts: dict[bool, ssl.SSLContext] = {}

    async def read(self) -> Reading:
        self._attempts, self._contexts, self.min_gap = [], {}, Probe.min_gap
        self._resolver.begin_probe()
        return await race.first_answer(self.host, self._watch.url, self._ask)

    def failed(self, error: Exception) -> Reading:
        if isinstance(error, TimeoutError) and self._attempts:
            error = race.deciding([each.error or self._stall(each) for each in self._attempts])
        if _is_unreachable(error):
            return Reading('not-ready', f'cannot reach {self.subject}: {cause(error)}')
        if isinstance(error, CertificateDateError):
            return Reading('not-ready', str(error))
        return super().failed(error)

    def _stall(self, attempt: _Attempt) -> Exception:
        """Name what an unfinished attempt was waiting for."""
        name = urlsplit(attempt.url).hostname or ''
        if attempt.loading_tls:
            # Lookups that hang can take all of a watch's threads, and leave none to read a file.
            if self._resolver.running and not is_address(name):
                return NameLookupError(name)
            limit = f'{self.host.timeout:g} s'
            return ProbeError(f'cannot load the certificates for {self.subject} within {limit}')
        return NameLookupError(name) if name in self._resolver.unanswered else TimeoutError()

    async def _ask(self, url: str) -> Reading:
        attempt = _Attempt(url, self.subject)
        self._attempts.append(attempt)
        try:
            return await self._follow(attempt)
        except Exception as error:
            if not attempt.same_origin and _is_unreachable(error):
                return Reading('not-ready', f'cannot reach {attempt.subject}: {cause(error)}')
            attempt.error = error
            raise

    async def _follow(self, attempt: _Attempt) -> Reading:
        watch, first = self._watch, attempt.url
        headers = dict(watch.headers or {}) | basic_auth(first, watch.username, watch.password)
        for _ in range(redirects.MAX_HOPS + 1):
            # A new connection each time, since a server may serve old ones and accept no more.
            with await self._client(attempt, headers) as client:
                status = await client.request(target_of(attempt.url))
                moved = status in redirects.STATUSES and status not in (watch.status or ())
                if not (watch.follow_redirects and moved and client.location):
                    return await self._judge(client, status, attempt.subject)
            if not (url := redirects.destination(attempt.url, client.location)):
                return Reading('not-ready', f'{self.subject} redirects to no HTTP or HTTPS URL')
            attempt.url = url
            # There is no way back, or another server could choose where the credentials are used.
            if not attempt.same_origin or redirects.origin(url) != redirects.origin(first):
                attempt.same_origin = False
                attempt.subject = f'{self.subject} (redirected to {redirects.origin(url)})'
        limit = redirects.MAX_HOPS
        return Reading('not-ready', f'{self.subject} redirects more than {limit} times')

    async def _client(self, attempt: _Attempt, headers: dict[str, str]) -> Client:
        watch, own = self._watch, attempt.same_origin
        if attempt.url.lower().startswith('https') and own not in self._contexts:
            attempt.loading_tls = True
            self._contexts[own] = await self._tls(with_identity=own)
            attempt.loading_tls = False
        return Client(
            self.host,
            attempt.url,
            attempt.subject,
            unix=watch.socket if own else None,
            tls=self._contexts.get(own),
            headers=headers if own else None,
            server_name=watch.server_name if own else None,
            resolver=self._resolver,
        )

    async def _judge(self, client: Client, status: int, subject: str) -> Reading:
        watch = self._watch
        if status not in (watch.status or range(200, 300)):
            if status in _REFUSALS:
                self.min_gap = _REFUSED_GAP
            reason = f'{subject} answered {status}'
            try:
                document = parse_json(await client.read_all(), subject) if watch.fields else None
                data = pick(document, watch.fields)
                advice = quoting_advice(document, watch.fields)
                return Reading('not-ready', f'{reason}: {advice}' if advice else reason, data)
            except (ProbeError, ValueError):
                return Reading('not-ready', reason)  # An error page need not be JSON, or small.
        body = await client.read_all() if watch.fields or watch.expect or watch.contains else b''
        problems: list[str] = []
        if watch.contains and watch.contains.encode() not in body:
            text = one_line(json.dumps(watch.contains, ensure_ascii=False), 80)
            problems.append(f'the body does not contain {text}')
        try:
            document = parse_json(body, subject) if watch.fields or watch.expect else None
        except ProbeError as error:  # Such as a maintenance page.
            return Reading('not-ready', f'{subject}: {problems[0]}' if problems else str(error))
        try:
            problems += mismatches(document, watch.expect or {})
        except ValueError:
            raise ProbeError(f'{subject} answered with too many values to compare') from None
        try:
            data = pick(document, watch.fields)
            if advice := quoting_advice(document, [*watch.fields, *(watch.expect or ())]):
                raise ProbeError(f'{subject} answered with a key that has a dot: {advice}')
            if problems:
                return Reading('not-ready', f'{subject}: {"; ".join(problems)}', data)
            return Reading('ready', f'{self.subject} answers', data)
        except ValueError:
            raise ProbeError(f'the fields from {subject} do not fit in a reading') from None

    async def _tls(self, *, with_identity: bool) -> ssl.SSLContext:
        async def load(pem: str | None) -> bytes | None:
            if pem is None or is_pem(pem):
                return pem.encode() if pem else None
            return await self.host.in_thread(pem, lambda: tls.read_file(pem))

        watch = self._watch
        ca = await load(watch.ca)
        cert, key = (
            (await load(watch.cert), await load(watch.key)) if with_identity else (None,) * 2
        )
        # Loading the system's CAs takes 50 ms, so all watches take turns, and share the result.
        threads = self.host.shared(Threads)
        return await threads.run('tls', lambda: tls.context(ca, cert, key, watch.verify))


def _is_unreachable(error: Exception) -> bool:
    """Whether the server is gone, as opposed to silent or not asked."""
    if sockets.is_silence(error) or isinstance(error, PermissionError):
        return False
    return isinstance(error, OSError)
