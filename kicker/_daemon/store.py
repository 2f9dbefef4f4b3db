"""Keeps what must outlive the daemon: timers, notices, a pause, baselines and what is kept down.

Readings are not kept. A new daemon probes everything and counts it all as changed.
"""

from __future__ import annotations

import collections
import contextlib
import json
import logging
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .. import _clock, _files
from .._delivery import operations
from .._delivery.baselines import Baseline
from .._delivery.followed_services import KeptDown
from .._delivery.ledger import Ledger, Notice
from .._delivery.user_notices import UserNotices
from .._names import LimitError
from .._paths import Paths
from .._protocol import format_1, inbox
from .._protocol.messages import Batch, NoticeJson
from .._protocol.records import StoredBaseline, StoredSchedule
from .._protocol.settings import Spec, digest
from .._watches.specs import normalised
from .state_file import StateFile, keep_copy

logger = logging.getLogger(__name__)

# Twice the connections that can wait at a frozen daemon's socket, each with a copy in the inbox.
_REMEMBERED_BATCHES = 256


class _Section(NamedTuple):
    version: Callable[[], object]
    """Returns a value that changes whenever `content` is to be saved."""
    content: Callable[[], Mapping[str, Any]]
    restore: Callable[[Any], None]


class Store:
    def __init__(self, paths: Paths, ledger: Ledger, users: UserNotices) -> None:
        self._paths = paths
        self._ledger = ledger
        self.kept_down = KeptDown(_clock.uptime)
        self.own_stops: dict[str, list[str]] = {}
        self.metrics: dict[str, int] = {}
        self._applied: collections.deque[str] = collections.deque(maxlen=_REMEMBERED_BATCHES)
        self._refusals: dict[str, list[str]] = {}  # By batch, for a sender that asks again.
        self._opened: set[Path] = set()  # Inbox files, which stay until their effect is saved.
        self._sections = {
            'schedule': _Section(
                lambda: (ledger.schedule_edits, self.kept_down.edits),
                self._schedule,
                self._restore_schedule,
            ),
            # Apart from the schedule, all of which is written at each change.
            'timer_data': _Section(
                lambda: ledger.schedule_edits,
                lambda: {n: json.dumps(t.data) for n, t in ledger.timers.items() if t.data},
                self._restore_timer_data,
            ),
            'tick_data': _Section(
                lambda: ledger.schedule_edits,
                lambda: {name: json.dumps(data) for name, data in ledger.tick_data.items()},
                self._restore_tick_data,
            ),
            'notices': _Section(lambda: ledger.notice_edits, self._notices, self._restore_notices),
            'batches': _Section(
                lambda: (ledger.schedule_edits, ledger.notice_edits),
                lambda: dict.fromkeys(self._applied, True),
                self._applied.extend,
            ),
            'notice_ids': _Section(
                lambda: ledger.notice_edits,
                lambda: dict.fromkeys(users.ids(), True),
                users.restore_ids,
            ),
            'baselines': _Section(
                lambda: ledger.baselines.edits, self._baselines, self._restore_baselines
            ),
            'own_stops': _Section(self.own_stops.copy, self.own_stops.copy, self.own_stops.update),
            'metrics': _Section(self.metrics.copy, self.metrics.copy, self.metrics.update),
        }
        self._file = StateFile(paths)
        damaged = [name for name in self._sections if not self._restore(name)]
        self._versions = {name: each.version() for name, each in self._sections.items()}
        self._file.save({name: dict(self._sections[name].content()) for name in damaged})

    @property
    def error(self) -> str:
        """Why the last `save` left changes only in memory, if it did."""
        return self._file.error

    def apply(self, batch: Batch) -> list[str]:
        """Apply a batch, once. Return an error for each operation that was refused."""
        if batch['id'] in self._applied:
            return self._refusals.get(batch['id'], [])
        self._applied.append(batch['id'])
        age = _clock.elapsed_since(batch['sent'])
        refusals: list[str] = []
        for operation in batch['orders']:
            try:
                operations.apply(self._ledger, operation, age=age)
            except LimitError as error:
                logger.error('%s', error)
                refusals.append(str(error))
        if refusals:
            kept = {each: why for each, why in self._refusals.items() if each in self._applied}
            self._refusals = {**kept, batch['id']: refusals}
        return refusals

    def empty_inbox(self) -> None:
        for path in inbox.waiting(self._paths):
            if path in self._opened:
                continue
            try:
                if (batch := inbox.load(path)) is not None:
                    self.apply(batch)
            except _files.DAMAGE as error:
                keep_copy(path, error)
            self._opened.add(path)

    def migrate_digests(self, specs: Mapping[str, Spec]) -> None:
        """Call this before watches are defined, or baselines from format 1 would not be theirs."""
        baselines = self._ledger.baselines
        for name in specs.keys() & baselines.acknowledged.keys():
            if format_1.is_digest_of(baselines.acknowledged[name].definition, specs[name]):
                baselines.redefine(name, digest(normalised(specs[name])))

    def save(self) -> None:
        versions = {name: each.version() for name, each in self._sections.items()}
        changed = [name for name in versions if versions[name] != self._versions[name]]
        self._versions = versions
        if self._file.save({name: dict(self._sections[name].content()) for name in changed}):
            with contextlib.suppress(OSError):
                for path in list(self._opened):
                    path.unlink(missing_ok=True)
                    self._opened.remove(path)

    def _restore(self, name: str) -> bool:
        try:
            if stored := self._file.sections.get(name):
                self._sections[name].restore(stored)
        except _files.DAMAGE as error:
            self._file.note_damage(self._paths.state, error)
            return False
        return True

    def _schedule(self) -> StoredSchedule:
        ledger, saved = self._ledger, _clock.stamp()
        now, until = saved['uptime'], ledger.paused_until
        return {
            'saved': saved,
            'timers': {
                name: {'after': timer.due - now, 'every': timer.every, 'jitter': timer.jitter}
                for name, timer in ledger.timers.items()
            },
            'fired': sorted(ledger.pending('timer')),
            'pause': {} if until is None else {'for': None if until == math.inf else until - now},
            'kept_down': {name: at - now for name, at in self.kept_down.until.items()},
        }

    def _restore_schedule(self, stored: StoredSchedule) -> None:
        age = _clock.elapsed_since(stored['saved'])
        # The line that held one of these may have been damaged.
        for name, timer in stored.get('timers', {}).items():
            self._ledger.schedule(name, after=timer['after'] - age, every=timer['every'])
            self._ledger.timers[name].jitter = timer['jitter']  # `after` includes it.
        for name in stored.get('fired', ()):
            self._ledger.fire(name)
        if pause := stored.get('pause'):
            operations.apply(self._ledger, {'do': 'pause', 'for': pause['for']}, age=age)
        for name, duration in stored.get('kept_down', {}).items():
            self.kept_down.add(name, duration - age)

    def _restore_timer_data(self, stored: Mapping[str, str]) -> None:
        for name in stored.keys() & self._ledger.timers.keys():
            self._ledger.timers[name].data = {**json.loads(stored[name])}

    def _restore_tick_data(self, stored: Mapping[str, str]) -> None:
        for name in stored.keys() & self._ledger.pending('timer').keys():
            self._ledger.tick_data[name] = {**json.loads(stored[name])}

    def _notices(self) -> dict[str, NoticeJson]:
        return {name: notice.to_json() for name, notice in self._ledger.notices.items()}

    def _restore_notices(self, stored: Mapping[str, NoticeJson]) -> None:
        for name, notice in stored.items():
            self._ledger.restore_notice(name, Notice(notice['times'], notice['data']))

    def _baselines(self) -> dict[str, StoredBaseline]:
        return {name: each.to_json() for name, each in self._ledger.baselines.acknowledged.items()}

    def _restore_baselines(self, stored: Mapping[str, StoredBaseline]) -> None:
        for name, fields in stored.items():
            # A reading that is not valid opens as unknown.
            if (baseline := Baseline.from_json(fields)).reading.state != 'unknown':
                self._ledger.baselines.acknowledged[name] = baseline
