"""Judges the certificates that a server sends, and compares them with a file."""

from __future__ import annotations

import contextlib
import math
import re
import ssl
import time
from collections.abc import Sequence

from ..._reading import Reading
from ..._tasks import within
from ..._watches.host_names import is_address, is_server_name
from ..._watches.kinds.certificate import Certificate
from ..base import Host, Probe, ProbeError, cause
from ..files import chains, x509
from ..files.certificate_file import CertificateFile
from ..files.validity import Validity
from ..files.wall_clock import WallClock
from ..files.x509 import Facts
from . import handshake, sockets
from .lookup import Resolver

# A closed port has no server to disturb, so it is tried this often.
_REFUSED_GAP = 5.0
# A server may log each handshake, so retries are at least this far apart.
_FIRST_GAP = 1.0
# MariaDB, sshd and mail servers ban a client that keeps failing their handshake, however slowly.
# They never speak TLS first, so the pause after their greeting grows from a minute to a day.
_GREETING = rb'(?s)...\x00[\x0a\xff]|SSH-|220'
_FIRST_PAUSE, _MAX_PAUSE = 60.0, 86400.0
_POSTGRESQL_PORT = 5432


class ServedCertificateProbe(Probe):
    def __init__(self, watch: Certificate, host: Host) -> None:
        super().__init__(host, watch.path)
        name, _, port = watch.path.rpartition(':')
        self._name, self._port, self._server_name = name.strip('[]'), int(port), watch.server_name
        self._file = CertificateFile(host, watch.same_as) if watch.same_as else None
        self._validity, self._resolver = Validity(watch), Resolver(host)
        self._context = handshake.context()
        self._is_postgresql = self._port == _POSTGRESQL_PORT
        self._on_disk: list[Facts] = []
        self._is_reading_file = self._was_refused = False
        self._began = 0.0
        self._unsettled_since: float | None = None
        self._pause, self._paused_until = 0.0, -math.inf
        self._until_change = math.inf
        host.shared(WallClock).follow(host)

    async def read(self) -> Reading:
        began, self._until_change, self._was_refused = time.time(), math.inf, False
        self._began = time.monotonic()
        self.min_gap = _FIRST_GAP
        self._unsettled_since = self._unsettled_since or self._began
        self._resolver.begin_probe()
        if self._file:
            self._is_reading_file = True
            before, self._on_disk = self._on_disk, await self._file.read()
            self._is_reading_file = False
            if self._on_disk != before:
                self._unsettled_since = self._began
            if not self._on_disk:
                return self._file.missing()
        served = await self._served()
        subject, now = self.subject, time.time()
        reading = await self.host.in_thread(
            subject, lambda: self._validity.judge(subject, served, now, leaf=served[0])
        )
        self._until_change = max(_FIRST_GAP, self._validity.changes_at - began)
        if self._file is None:
            self._unsettled_since = None
            return reading
        if chains.is_superseded(served[0], self._on_disk):
            what = 'certificate'
        elif chains.lacks_intermediate(served, self._on_disk, self._validity.trusted):
            what = 'chain'
        else:
            self._unsettled_since = None
            return Reading(reading.state, reading.reason, {**reading.data, 'stale': False})
        reason = f'{subject} sends another {what} than the one in {self._file.path}'
        return Reading('not-ready', reason, {**reading.data, 'stale': True})

    def failed(self, error: Exception) -> Reading:
        if self._is_reading_file and self._file and isinstance(error, TimeoutError):
            limit = f'{self.host.timeout:g} s'
            return Reading('unknown', f'cannot read {self._file.path} within {limit}')
        error = self._resolver.blame(error)
        if not isinstance(error, OSError) or sockets.is_shortage(error):
            return super().failed(error)
        self._was_refused = isinstance(error, ConnectionRefusedError)
        if self._was_refused:
            self.min_gap = Probe.min_gap
        if sockets.is_silence(error):
            reason = super().failed(TimeoutError()).reason
        else:
            was_closed = isinstance(error, ConnectionResetError | BrokenPipeError)
            why = 'connection closed' if was_closed else cause(error)
            reason = f'cannot reach {self.subject}: {why}'
        return Reading('not-ready', reason, {'validity': 'unreachable'})

    def interval(self, ready: bool) -> float:
        """While a reload or a start may be near, the wait doubles."""
        if self._was_refused:
            return _REFUSED_GAP
        since = self._unsettled_since
        waited = math.inf if since is None else max(_FIRST_GAP, self._began - since)
        return min(waited, self._until_change)

    async def _served(self) -> list[Facts]:
        if time.monotonic() < self._paused_until:
            raise self._not_tls()
        served = await self._ask(self._context)
        leaf = _leaf(self._on_disk)
        # A server may have both an RSA and an ECDSA certificate, and send either.
        if leaf and served[0] not in self._on_disk and leaf.algorithm != served[0].algorithm:
            try:
                other = await self._ask(handshake.context(leaf.algorithm))
            except (ProbeError, ConnectionError):
                return served
            return other if other[0].algorithm == leaf.algorithm else served
        return served

    async def _ask(self, context: ssl.SSLContext) -> list[Facts]:
        try:
            pem = await self._in_either_way(context)
        except handshake.NotTLSError as error:
            if re.match(_GREETING, error.answer):
                self._pause = min(max(_FIRST_PAUSE, 4 * self._pause), _MAX_PAUSE)
                self._paused_until = time.monotonic() + self._pause
            raise self._not_tls() from None
        except ssl.SSLError as error:
            why = (error.reason or 'unknown error').lower().replace('_', ' ')
            raise ProbeError(f'cannot speak TLS with {self.subject}: {why}') from None
        self._pause = 0.0
        try:
            return await self.host.in_thread(self.subject, lambda: x509.parse(pem))
        except ValueError as error:
            raise ProbeError(f'cannot read the chain of {self.subject}: {error}') from None

    async def _in_either_way(self, context: ssl.SSLContext) -> bytes:
        """PostgreSQL hangs up on TLS that it was not asked for, and PgBouncer sends an error."""
        try:
            return await self._handshake(context, postgresql=self._is_postgresql)
        except (ConnectionResetError, handshake.NotTLSError) as error:
            answer = error.answer if isinstance(error, handshake.NotTLSError) else b''
            if answer[:1] not in (b'', b'E', b'\x15') or re.match(_GREETING, answer):
                raise
            # A server that speaks TLS may wait for the rest of what it takes for a record.
            other_way = self._handshake(context, postgresql=not self._is_postgresql)
            with contextlib.suppress(OSError, handshake.NotTLSError):
                pem = await within(self.host.timeout / 2, other_way)
                self._is_postgresql = not self._is_postgresql
                return pem
            raise

    async def _handshake(self, context: ssl.SSLContext, *, postgresql: bool) -> bytes:
        addresses = await self._resolver.addresses(self._name, self._port)
        timeout, name = self.host.timeout, self._name_to_send()
        with await sockets.connect(addresses, timeout) as sock:
            if postgresql:
                await handshake.ask_postgresql_for_tls(sock)
            return await handshake.served_chain(sock, context, name, linger=timeout / 10)

    def _name_to_send(self) -> str:
        """A server with several sites picks by this, and its own address names none of them."""
        if self._server_name:
            return self._server_name
        name = self._name.partition('%')[0]
        if (leaf := _leaf(self._on_disk)) and (name == 'localhost' or is_address(name)):
            return next((n for n in leaf.host_names if '*' not in n and is_server_name(n)), name)
        return name

    def _not_tls(self) -> ProbeError:
        return ProbeError(f'{self.subject} answered with something other than TLS')


def _leaf(found: Sequence[Facts]) -> Facts | None:
    return min(found, key=lambda each: each.is_authority, default=None)
