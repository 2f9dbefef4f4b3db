"""Keeps what must outlive the daemon: timers, notices and a pause.

Readings are not kept. A new daemon probes everything and counts it all as changed.
"""

from __future__ import annotations

import collections
import contextlib
import logging
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import _clock, _files, _inbox
from .._paths import Paths
from .._text import describe
from .ledger import Ledger, LimitError
from .orders import carry_out

logger = logging.getLogger(__name__)

# Twice the connections that can wait at a frozen daemon's socket, each with a copy in the inbox.
_REMEMBERED_LETTERS = 256

_DAMAGE = (_files.UnreadableError, LookupError, TypeError, ValueError, AttributeError)


class Store:
    def __init__(self, paths: Paths, ledger: Ledger) -> None:
        self._paths = paths
        self._ledger = ledger
        self._obeyed: collections.deque[str] = collections.deque(maxlen=_REMEMBERED_LETTERS)
        self._opened: set[Path] = set()  # Letters that stay until what they did is saved.
        self._failing = False
        try:
            if state := _files.load(paths.state):
                self._restore(state)
        except _DAMAGE as error:
            self._set_aside(paths.state, error)
        self._saved_edits = ledger.edits

    def obey(self, letter: Mapping[str, Any]) -> list[str]:
        """Carry out a letter's orders, once. Return those that were refused."""
        if letter['id'] in self._obeyed:
            return []
        self._obeyed.append(letter['id'])
        age = _clock.elapsed_since(letter['sent'])
        refusals = []
        for order in letter['orders']:
            try:
                carry_out(self._ledger, order, age=age)
            except LimitError as error:
                logger.error('%s', error)
                refusals.append(str(error))
        return refusals

    def empty_inbox(self) -> None:
        for path in _inbox.waiting(self._paths):
            if path in self._opened:
                continue
            try:
                self.obey(_files.load(path) or {})
                self._opened.add(path)
            except _DAMAGE as error:
                self._set_aside(path, error)

    def save(self) -> bool:
        """Write the state if it changed. On a full disk it lives on in memory."""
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

    def _state(self) -> dict[str, Any]:
        ledger, saved = self._ledger, _clock.stamp()
        now, until = saved['uptime'], ledger.paused_until
        return {
            'saved': saved,
            'timers': {
                name: {'after': timer.due - now, 'every': timer.every}
                for name, timer in ledger.timers.items()
            },
            'fired': sorted(ledger.owed('timer')),
            'notices': {key: notice._asdict() for key, notice in ledger.notices.items()},
            'pause': None
            if until is None
            else {'for': None if until == math.inf else until - now},
            'obeyed': list(self._obeyed),
        }

    def _restore(self, state: Mapping[str, Any]) -> None:
        age = _clock.elapsed_since(state['saved'])
        for name, timer in state['timers'].items():
            self._ledger.schedule(name, after=timer['after'] - age, every=timer['every'])
        for name in state['fired']:
            self._ledger.fire(name)
        for key, notice in state['notices'].items():
            self._ledger.notify(key, notice['data'], notice['times'])
        if state['pause']:
            carry_out(self._ledger, {'do': 'pause', **state['pause']}, age=age)
        self._obeyed.extend(state['obeyed'])

    def _set_aside(self, path: Path, error: Exception) -> None:
        aside = path.with_name(f'unreadable-{path.name}')
        logger.error('Going on without %s, which is kept as %s: %s', path, aside, describe(error))
        with contextlib.suppress(OSError):
            path.replace(aside)
