"""Asks an HTTP watch's URLs, and takes the first answer."""

from __future__ import annotations

import base64
import contextlib
import functools
import socket
import ssl
import string
from urllib.parse import quote, unquote, urlsplit

from ..._reading import Reading
from ..attempt import Attempt
from ..fields import pick
from ..kinds.http import HTTP, is_pem, public_url
from ..loop import NO_TIMER
from ..probe import Host, Probe, ProbeError, cause
from . import sockets, tls
from .web import Client, parse_json

# How long a URL has to itself before the next is asked too (RFC 8305's figure). With that start,
# the same one wins each time, and the data does not flap between servers that differ.
_HEAD_START = 0.25


class EndpointsProbe(Probe):
    def __init__(self, watch: HTTP, host: Host) -> None:
        first, *others = watch.url
        # Which of several answered is no change, so reasons do not say.
        subject = public_url(first) + (f' (or {len(others)} more)' if others else '')
        super().__init__(host, subject + (f' on {watch.socket}' if watch.socket else ''))
        self._watch = watch
        self._lanes = [self.lane, *(host.lane() for _ in others)]

    def begin(self, attempt: Attempt) -> None:
        urls = self._watch.url
        unasked = list(enumerate(urls))
        errors: dict[int, Exception] = {}
        head_start = min(_HEAD_START, self._watch.timeout / 2 / len(urls))
        timer = NO_TIMER

        def ask_next() -> None:
            nonlocal timer
            timer.cancel()
            if unasked and not attempt.over:
                index, url = unasked.pop(0)
                ask = functools.partial(self._ask, url)
                on_error = functools.partial(give_up_on, index)
                attempt.run(self._lanes[index], ask, attempt.finish, on_error)
                if unasked:
                    timer = self.host.loop.after(head_start, ask_next)

        def give_up_on(index: int, error: Exception) -> None:
            errors[index] = error
            if len(errors) < len(urls):
                ask_next()
            elif any(sockets.is_silence(error) for error in errors.values()):
                attempt.finish(TimeoutError())
            else:
                attempt.finish(errors[0])

        ask_next()

    def timed_out(self, timeout: float) -> Reading:
        return Reading('not-ready', super().timed_out(timeout).reason)

    def failed(self, error: Exception) -> Reading:
        if isinstance(error, OSError) and not isinstance(error, socket.gaierror | PermissionError):
            return Reading('not-ready', f'cannot reach {self.subject}: {cause(error)}')
        return super().failed(error)

    def _ask(self, url: str, attempt: Attempt) -> Reading:
        watch, parts = self._watch, urlsplit(url)
        target = (parts.path or '/') + (f'?{parts.query}' if parts.query else '')
        target = quote(target, safe=string.punctuation)
        settings = self._tls() if parts.scheme == 'https' else None
        headers = self._headers(url)
        client = Client(url, self.subject, unix=watch.socket, tls=settings, headers=headers)
        # A new connection each time, since a server may serve old ones and accept no more.
        with contextlib.closing(client):
            if watch.fields:
                return self._judge(*client.get(target, attempt))
            with client.open(target, attempt) as response:
                return self._judge(response.status, b'')

    def _judge(self, status: int, body: bytes) -> Reading:
        watch = self._watch
        ready = status in (watch.status or range(200, 300))
        try:
            data = pick(parse_json(body, self.subject), watch.fields) if watch.fields else {}
        except ProbeError:
            if ready:
                raise
            data = {}  # An error page need not be JSON.
        try:
            if ready:
                return Reading('ready', f'{self.subject} answers', data)
            return Reading('not-ready', f'{self.subject} answered {status}', data)
        except ValueError:
            raise ProbeError(f'the fields from {self.subject} do not fit in a reading') from None

    def _tls(self) -> ssl.SSLContext:
        watch = self._watch
        ca, cert, key = (
            None if pem is None else pem.encode() if is_pem(pem) else tls.read_file(pem)
            for pem in (watch.ca, watch.cert, watch.key)
        )
        return tls.context(ca, cert, key, watch.verify)

    def _headers(self, url: str) -> dict[str, str]:
        watch, parts = self._watch, urlsplit(url)
        headers = dict(watch.headers or {})
        if watch.username:
            pair = f'{watch.username}:{watch.password or ""}'
        elif parts.username is not None:
            pair = unquote(f'{parts.username}:{parts.password or ""}')
        else:
            return headers
        return headers | {'Authorization': f'Basic {base64.b64encode(pair.encode()).decode()}'}
