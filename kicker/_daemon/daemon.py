"""Joins watches, ledger and courier on one asyncio loop, and serves hooks and the command."""

from __future__ import annotations

import asyncio
import logging
import math
import random
from collections.abc import Callable, Mapping
from pathlib import Path

from .. import _reading
from .._clock import uptime
from .._delivery.ledger import Ledger
from .._delivery.user_notices import UserNotices
from .._json import Json
from .._monitor.monitor import Monitor
from .._monitor.runner import Runner
from .._names import split
from .._paths import Paths
from .._probes.files import disk_notes
from .._protocol import notices
from .._protocol.messages import Request, Snapshot, SyncAnswer, SyncRequest, UserNoticeAnswer
from .._protocol.settings import Settings
from .._reading import Reading
from .._tasks import wait_until_set
from .._watches.base import Watch
from . import juju_exec, orphan, systemd, waits
from .history import History
from .metrics_endpoint import MetricsEndpoint
from .notice_server import NoticeServer
from .own_delivery import OwnDelivery
from .report import Reporter
from .server import Server
from .store import Store
from .subordinate.principal import PrincipalDelivery
from .unit_delivery import Past, UnitDelivery
from .watch_set import WatchSet

logger = logging.getLogger(__name__)

# A third of the unit file's WatchdogSec.
HEARTBEAT = 5.0
# While the handler fails, one try in so many leaves out users' notices. One of them may be the
# cause, and a user must not be able to hold up everything else.
_TRIES_PER_ROUND = 3


class Daemon:
    def __init__(self, paths: Paths, charm_folder: Path) -> None:
        self._paths = paths
        self._charm_folder = charm_folder
        self._exit_status: int | None = None
        self._wake = asyncio.Event()
        # Listen before reading any file: a client that found no socket has written its own by now.
        self._server = Server(paths.socket, self._serve)
        self._ledger = Ledger(uptime, random.Random())
        self._history = History(paths)
        juju_exec.withdraw_all(paths)
        self._user_notices = UserNotices(self._ledger, uptime)
        self._store = Store(paths, self._ledger, self._user_notices)
        # Only a reboot deletes the report of a daemon that stays installed.
        has_just_booted = paths.receipt.exists() and not paths.last_report.exists()
        self._past = Past(
            self._store.kept_down, self._store.own_stops, self._history, has_just_booted
        )
        self._own = OwnDelivery(paths, charm_folder, self._ledger, self._past, self._wake.set)
        self._courier = self._own.courier
        self._principal: PrincipalDelivery | None = None
        self._monitor = Monitor()
        self._watches = WatchSet(self._start_watch, self._on_change, disk_notes.keep_only)
        self._reporter = Reporter(paths, self._own, self._watches, self._history)
        self._notice_server = NoticeServer(paths, self._take_notice)
        # The kick that follows lets the charm publish the port.
        self._metrics = MetricsEndpoint(
            paths,
            self._store.metrics,
            self._reporter.figures,
            on_open=self._ledger.mark_all_changed,
        )

    async def run(self) -> int:
        """Work until stopped, and return the exit status."""
        try:
            self._store.empty_inbox()
            self._configure(Settings.load(self._paths))
            systemd.notify('READY=1')  # Before any kick: the hook that started us holds the lock.
            async with self._server.serving():
                return await self._work()
        finally:
            juju_exec.withdraw_all(self._paths)  # At shutdown, what they would say is no news.
            await self._notice_server.close()
            await self._metrics.close()
            self._store.save()
            await self._monitor.close()

    def stop(self, status: int = 0) -> None:
        """Make `run` return."""
        self._exit_status = status
        self._wake.set()

    async def _work(self) -> int:
        beat_at = uptime()
        while self._exit_status is None:
            self._wake.clear()
            if uptime() >= beat_at:
                beat_at = uptime() + HEARTBEAT
                self._beat()
                continue
            delay = min(self._step(), beat_at) - uptime()
            await wait_until_set(self._wake, delay)
        return self._exit_status

    def _step(self) -> float:
        """Do what is due, kicks first, and return when to be called again at the latest."""
        principal_at = self._principal.step() if self._principal else math.inf
        own_at = self._own.step()
        self._own.alarms.step()
        self._store.save()
        return min(principal_at, own_at, self._own.alarms.due_at, self._reporter.publish())

    def _beat(self) -> None:
        systemd.notify('WATCHDOG=1')
        self._store.empty_inbox()
        self._notice_server.repair()
        self._metrics.repair()
        if (
            reason := orphan.why_orphaned(self._charm_folder)
        ) and not self._own.stale_status.may_show:
            logger.warning('Removing this service: %s', reason)
            self.stop(orphan.EXIT_STATUS)
        elif not self._server.is_reachable():
            logger.error('Restarting: the control socket was deleted')
            self.stop(1)

    def _start_watch(self, name: str, watch: Watch, report: Callable[[Reading], None]) -> Runner:
        runner = self._monitor.start(watch, report)
        self._delivery_of(name).attach(name, self._watches.entries[name].spec, runner)
        return runner

    def _on_change(self, name: str, reading: Reading) -> None:
        self._wake.set()  # First, so that the kick is sent before the change is logged.
        self._history.record_change(name, reading, self._watches.entries[name].details)
        self._delivery_of(name).note_change(name, reading)

    def _configure(self, settings: Settings) -> None:
        self._courier.handler_timeout = settings.handler_timeout
        if options := settings.principal:
            if not self._principal:  # A subordinate unit has one principal for life.
                self._principal = self._reporter.principal = PrincipalDelivery(
                    self._paths,
                    options['unit'],
                    self._charm_folder,
                    self._ledger,
                    self._past,
                    self._wake.set,
                )
            watches = {n: spec for n, spec in settings.watches.items() if not split(n)[0]}
            self._principal.configure(options, watches)
        # A subordinate's own kicks follow each change by a second, and only set its status.
        only_reports = settings.principal and settings.paced is None
        self._own.route.mode = 'report' if only_reports else 'library'
        self._own.pacer.is_in_force = settings.paced is not None
        self._own.inputs.configure({n: settings.watches[n] for n in settings.paced or ()})
        self._user_notices.senders = senders = settings.notices_from
        self._notice_server.admit({user for users in senders.values() for user in users})
        self._metrics.configure(settings.metrics)
        self._store.migrate_digests(settings.watches)
        self._watches.define(settings.watches, lambda name: self._delivery_of(name).ledger)
        self._history.counters.keep_only(settings.watches)

    def _delivery_of(self, watch: str) -> UnitDelivery:
        """A subordinate's watches without a key are its principal's."""
        return self._principal if self._principal and not split(watch)[0] else self._own

    async def _serve(self, request: Request) -> Mapping[str, object]:
        self._store.empty_inbox()  # Whatever waits there was sent before this request.
        self._wake.set()
        if request['do'] == 'snapshot':
            if request.get('kick'):
                snapshot = self._snapshot(from_users=self._offers_users_notices())
                return {**snapshot, **self._ledger.show_transitions()}
            return self._snapshot()
        if request['do'] == 'admit':
            return {'admitted': self._own.pacer.admit()}
        if request['do'] == 'sync':
            return self._sync(request)
        if request['do'] == 'check':
            await self._watches.check(request['watch'])
            return self._snapshot()
        if request['do'] == 'wait':
            return await waits.serve(self._watches, request)
        if request['do'] == 'forget':
            forgotten = await self._watches.forget(request['name'])
            self._step()  # The action that asked goes on to set its status.
            return {'forgotten': forgotten}
        if request['do'] == 'report':
            report = self._reporter.report()
            if request.get('figures'):
                report['figures'] = self._reporter.figures()
            if self._metrics.port:
                report['metrics_port'] = self._metrics.port
            return report
        raise ValueError(f'cannot do {request["do"]!r}')

    def _take_notice(self, user: str, request: Json) -> UserNoticeAnswer:
        generation = self._ledger.generation
        answer = self._user_notices.take(user, request)
        if self._ledger.generation != generation:
            self._store.save()  # The answer tells the sender that the notice is kept.
            self._wake.set()
            if self._store.error:
                return {'refused': notices.unsaved(self._store.error)}
        return answer

    def _sync(self, request: SyncRequest) -> SyncAnswer:
        if 'settings' in request:
            self._configure(Settings.from_json(request['settings']))
        for name in request.get('awaited', ()):
            self._watches.hurry(name)
        if request.get('hook_ended'):
            self._own.note_hook_ended()
        refusals = self._store.apply(request['letter']) if 'letter' in request else []
        self._store.save()  # The answer tells the sender that it need keep no copy.
        answer: SyncAnswer = {'refused': refusals}
        if self._store.error and 'letter' in request:
            answer['unsaved'] = self._store.error
        if links := self._monitor.lacking_openings:
            answer['links'] = [list(link) for link in links]
        return answer

    def _offers_users_notices(self) -> bool:
        failure, tries = self._courier.failure, self._courier.failures + 1
        is_failing = failure is not None and failure.kind == 'handler-failing'
        if self._ledger.has_transitions():  # Each failed try would repeat what they do.
            return not is_failing and not self._ledger.has_postponed_notices()
        return not is_failing or tries % _TRIES_PER_ROUND > 0

    def _snapshot(self, *, from_users: bool = False) -> Snapshot:
        retrying = self._courier.failure is not None
        snapshot: Snapshot = {
            **self._ledger.snapshot(retrying=retrying, from_users=from_users),
            'definitions': {name: entry.digest for name, entry in self._watches.entries.items()},
            'health': _reading.to_json(self._courier.health()),
        }
        if self._metrics.port:
            snapshot['metrics_port'] = self._metrics.port
        return snapshot
