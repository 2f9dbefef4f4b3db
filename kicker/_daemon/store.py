"""Keeps what must outlive the daemon: timers, notices and a pause.

Readings are not kept. A new daemon probes everything and counts it all as changed.
"""

from __future__ import annotations

import collections
import contextlib
import logging
import math
from pathlib import Path
from typing import cast

from .. import _clock, _files
from .._names import LimitError
from .._paths import Paths
from .._protocol import inbox
from .._protocol.messages import Batch
from .._protocol.records import StoredState
from .._text import describe
from . import operations
from .ledger import Ledger

logger = logging.getLogger(__name__)

# Twice the connections that can wait at a frozen daemon's socket, each with a copy in the inbox.
_REMEMBERED_BATCHES = 256


class Store:
    def __init__(self, paths: Paths, ledger: Ledger) -> None:
        self._paths = paths
        self._ledger = ledger
        self._applied: collections.deque[str] = collections.deque(maxlen=_REMEMBERED_BATCHES)
        self._opened: set[Path] = set()  # Inbox files, which stay until their effect is saved.
        self._failing = False
        try:
            if state := _files.load(paths.state):
                self._restore(cast('StoredState', state))
        except _files.DAMAGE as error:
            self._set_aside(paths.state, error)
        self._saved_edits = ledger.edits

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
                self._set_aside(path, error)

    def save(self) -> bool:
        """Write the state if it changed. On a full disk it is kept in memory."""
        try:
            if self._ledger.edits != self._saved_edits:
                _files.save(self._paths.state, self._state())
                self._saved_edits = self._ledger.edits
            for path in list(self._opened):
                path.unlink(missing_ok=True)
                self._opened.remove(path)
        except OSError as error:
            if not self._failing:
                logger.error(
                    'Cannot save timers and notices, which a restart would lose: %s', error
                )
            self._failing = True
        else:
            self._failing = False
        return not self._failing

    def _state(self) -> StoredState:
        ledger, saved = self._ledger, _clock.stamp()
        now, until = saved['uptime'], ledger.paused_until
        return {
            'saved': saved,
            'timers': {
                name: {'after': timer.due - now, 'every': timer.every}
                for name, timer in ledger.timers.items()
            },
            'fired': sorted(ledger.pending('timer')),
            'notices': {key: notice.to_json() for key, notice in ledger.notices.items()},
            'pause': None
            if until is None
            else {'for': None if until == math.inf else until - now},
            'obeyed': list(self._applied),
        }

    def _restore(self, state: StoredState) -> None:
        age = _clock.elapsed_since(state['saved'])
        for name, timer in state['timers'].items():
            self._ledger.schedule(name, after=timer['after'] - age, every=timer['every'])
        for name in state['fired']:
            self._ledger.fire(name)
        for key, notice in state['notices'].items():
            self._ledger.notify(key, notice['data'], notice['times'])
        if state['pause']:
            operations.apply(self._ledger, {'do': 'pause', 'for': state['pause']['for']}, age=age)
        self._applied.extend(state['obeyed'])

    def _set_aside(self, path: Path, error: Exception) -> None:
        aside = path.with_name(f'unreadable-{path.name}')
        logger.error('Going on without %s, which is kept as %s: %s', path, aside, describe(error))
        with contextlib.suppress(OSError):
            path.replace(aside)
