"""Joins watches, ledger and courier, and serves the charm and the command line."""

from __future__ import annotations

import functools
import logging
import math
import random
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import _reading
from .._clock import uptime
from .._names import split
from .._paths import Paths
from .._settings import Settings
from . import juju_exec, orphan, systemd
from .courier import Courier
from .history import History
from .ledger import Ledger
from .lookout import Lookout
from .loop import Loop
from .relay import Relay
from .report import Reporter
from .routes import OwnRoute
from .server import Answer, Server
from .store import Store

logger = logging.getLogger(__name__)

# A third of the unit file's WatchdogSec.
HEARTBEAT = 5.0


class Daemon:
    def __init__(self, paths: Paths, charm_folder: Path) -> None:
        self._paths = paths
        self._charm_folder = charm_folder
        self._exit_status: int | None = None
        self._loop = Loop()
        # Listen before reading any file: whoever found no socket has written theirs by then.
        self._server = Server(paths.socket, self._loop, self._serve)
        rng = random.Random()
        self._ledger = Ledger(uptime, rng)
        history = self._history = History(paths, self._loop.call)
        juju_exec.withdraw_all(paths)
        route = OwnRoute(paths, paths.unit, charm_folder, self._loop.wake)
        landed = functools.partial(history.landed, self._ledger, unit=paths.unit)
        self._courier = Courier(self._ledger, route, uptime, rng, landed)
        self._relay: Relay | None = None
        self._lookout = Lookout(self._loop, history.changed)
        self._reporter = Reporter(paths, self._ledger, self._lookout, self._courier, history)
        self._store = Store(paths, self._ledger)
        self._store.empty_inbox()
        self._configure(Settings.load(paths))

    def run(self) -> int:
        """Work until stopped, and return the exit status."""
        systemd.notify('READY=1')  # Before any kick: the hook that started us holds the lock.
        beat_at = uptime()
        try:
            while self._exit_status is None:
                if uptime() >= beat_at:
                    beat_at = uptime() + HEARTBEAT
                    self._beat()
                    continue
                self._ledger.advance()
                relay_at = self._relay.step() if self._relay else math.inf
                wake_at = min(relay_at, self._ledger.next_due(), self._courier.step())
                self._store.save()
                self._loop.turn(min(wake_at, self._reporter.publish(), beat_at) - uptime())
            return self._exit_status
        finally:
            self._server.close()
            self._lookout.close()
            self._store.save()
            self._loop.close()

    def stop(self, status: int = 0) -> None:
        """Make `run` return. Safe from a signal handler or another thread."""
        self._exit_status = status
        self._loop.wake()

    def _beat(self) -> None:
        systemd.notify('WATCHDOG=1')
        self._store.empty_inbox()
        if reason := orphan.why_orphaned(self._charm_folder):
            logger.warning('Removing this service: %s', reason)
            self.stop(orphan.EXIT_STATUS)
        elif not self._server.is_reachable():
            logger.error('Restarting: the control socket was deleted')
            self.stop(1)

    def _configure(self, settings: Settings) -> None:
        self._courier.handler_timeout = settings.handler_timeout
        if principal := settings.principal:
            if not self._relay:  # A subordinate unit has one principal for life.
                agents, wake = self._charm_folder.parent.parent, self._loop.wake
                self._relay = self._reporter.relay = Relay(
                    self._paths, principal['unit'], agents, self._ledger, self._history, wake
                )
            self._relay.configure(principal)
        self._lookout.define(settings.watches, self._ledger_of)

    def _ledger_of(self, watch: str) -> Ledger:
        return self._relay.ledger if self._relay and not split(watch)[0] else self._ledger

    def _serve(self, request: Mapping[str, Any], answer: Answer) -> None:
        self._store.empty_inbox()  # Whatever waits there was sent before this request.
        match request['do']:
            case 'snapshot':
                answer(self._snapshot())
            case 'sync':
                answer({'refused': self._sync(request)})
            case 'check':
                name = request['watch']
                self._lookout.check(name, lambda: answer(self._snapshot()))
            case 'report':
                answer(self._reporter.report())
            case other:
                raise ValueError(f'cannot do {other!r}')

    def _sync(self, request: Mapping[str, Any]) -> list[str]:
        if 'settings' in request:
            self._configure(Settings.from_json(request['settings']))
        if request.get('hook_ended'):
            self._courier.end_backoff()
        refusals = self._store.obey(request['letter']) if 'letter' in request else []
        self._store.save()  # The answer tells the sender that it need keep no copy.
        return refusals

    def _snapshot(self) -> dict[str, Any]:
        return {
            **self._ledger.snapshot(retrying=self._courier.failure is not None),
            'definitions': {name: post.digest for name, post in self._lookout.posts.items()},
            'health': _reading.to_json(self._reporter.health()),
        }
