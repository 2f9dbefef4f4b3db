"""Keeps what must outlive the daemon: timers, notices, a pause, baselines and what is kept down.

Readings are not kept. A new daemon probes everything and counts it all as changed. The baselines
have a file of their own, which a daemon from before them leaves alone.
"""

from __future__ import annotations

import collections
import contextlib
import logging
import math
from pathlib import Path

from .. import _clock, _files
from .._delivery import operations
from .._delivery.baselines import Baseline
from .._delivery.followed_services import KeptDown
from .._delivery.ledger import ArmedTimer, Ledger
from .._names import LimitError
from .._paths import Paths
from .._protocol import inbox, notices
from .._protocol.messages import Batch
from .._protocol.records import StoredBaselines, StoredState, StoredTimer
from .state_file import StateFile, set_aside

logger = logging.getLogger(__name__)

# Twice the connections that can wait at a frozen daemon's socket, each with a copy in the inbox.
_REMEMBERED_BATCHES = 256


class Store:
    def __init__(self, paths: Paths, ledger: Ledger) -> None:
        self._paths = paths
        self._ledger = ledger
        self.kept_down = KeptDown(_clock.uptime)
        self._applied: collections.deque[str] = collections.deque(maxlen=_REMEMBERED_BATCHES)
        self._opened: set[Path] = set()  # Inbox files, which stay until their effect is saved.
        self._state_file = StateFile(
            paths.state,
            'timers and notices',
            restore=self._restore,
            content=self._state,
            version=lambda: (ledger.edits, self.kept_down.edits),
        )
        self._baselines_file = StateFile(
            paths.baselines,
            'what the charm has acknowledged',
            restore=self._restore_baselines,
            content=self._baselines,
            version=lambda: ledger.baselines.edits,
        )

    def apply(self, batch: Batch) -> list[str]:
        """Apply a batch, once. Return an error for each operation that was refused."""
        if batch['id'] in self._applied:
            return []
        self._applied.append(batch['id'])
        age = _clock.elapsed_since(batch['sent'])
        refusals: list[str] = []
        for operation in batch['orders']:
            try:
                operations.apply(self._ledger, operation, age=age)
            except LimitError as error:
                logger.error('%s', error)
                refusals.append(str(error))
        return refusals

    def empty_inbox(self) -> None:
        for path in inbox.waiting(self._paths):
            if path in self._opened:
                continue
            try:
                if (batch := inbox.load(path)) is not None:
                    self.apply(batch)
                self._opened.add(path)
            except _files.DAMAGE as error:
                set_aside(path, error)

    def save(self) -> None:
        self._baselines_file.save()
        if self._state_file.save():
            with contextlib.suppress(OSError):
                for path in list(self._opened):
                    path.unlink(missing_ok=True)
                    self._opened.remove(path)

    def _state(self) -> StoredState:
        ledger, saved = self._ledger, _clock.stamp()
        now, until = saved['uptime'], ledger.paused_until
        return {
            'saved': saved,
            'timers': {name: _stored(timer, now) for name, timer in ledger.timers.items()},
            'fired': sorted(ledger.pending('timer')),
            'notices': {
                key: notice.to_json()
                for key, notice in ledger.notices.items()
                if not notices.sender_of(key)
            },
            'pause': None
            if until is None
            else {'for': None if until == math.inf else until - now},
            'obeyed': list(self._applied),
            'kept_down': {name: at - now for name, at in self.kept_down.until.items()},
        }

    def _restore(self, state: StoredState) -> None:
        age = _clock.elapsed_since(state['saved'])
        for name, timer in state['timers'].items():
            self._ledger.schedule(name, after=timer['after'] - age, every=timer['every'])
            self._ledger.timers[name].jitter = timer.get('jitter', 0.0)  # `after` includes it.
        for name in state['fired']:
            self._ledger.fire(name)
        for key, notice in state['notices'].items():
            self._ledger.notify(key, notice['data'], notice['times'])
        if state['pause']:
            operations.apply(self._ledger, {'do': 'pause', 'for': state['pause']['for']}, age=age)
        self._applied.extend(state['obeyed'])
        for name, duration in state.get('kept_down', {}).items():
            self.kept_down.add(name, duration - age)

    def _baselines(self) -> StoredBaselines:
        acknowledged = self._ledger.baselines.acknowledged
        return {'watches': {name: each.to_json() for name, each in acknowledged.items()}}

    def _restore_baselines(self, stored: StoredBaselines) -> None:
        baselines = {name: Baseline.from_json(each) for name, each in stored['watches'].items()}
        # A reading that this release cannot take opens as unknown.
        self._ledger.baselines.acknowledged = {
            name: each for name, each in baselines.items() if each.reading.state != 'unknown'
        }


def _stored(timer: ArmedTimer, now: float) -> StoredTimer:
    stored: StoredTimer = {'after': timer.due - now, 'every': timer.every}
    return {**stored, 'jitter': timer.jitter} if timer.jitter else stored
