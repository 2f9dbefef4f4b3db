"""The backend of `kicker.testing`: the daemon's own ledger and watch set, with given readings."""

from __future__ import annotations

import collections
import dataclasses
import datetime
import random
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

import ops

from .. import _reading
from .._charm.backend import DesiredState, UnavailableError
from .._charm.definitions import Resolved, Undefined
from .._daemon.watch_set import Entry, WatchSet
from .._delivery import operations
from .._delivery.ledger import Ledger
from .._delivery.problems import Problem, problems_of
from .._delivery.readiness import readiness
from .._delivery.verdict import verdict
from .._names import DEFERRED, split
from .._protocol.messages import Snapshot
from .._protocol.metrics import PORTS
from .._protocol.settings import Settings, digest
from .._reading import Reading
from .._watches.base import Watch
from .._watches.subject import subject_of


class _NoJitter(random.Random):
    def random(self) -> float:
        return 0.0


class _Ledger(Ledger):
    """Tells definitions apart by number, since a test may give a reading before there is one."""

    def __init__(self, revision_of: Callable[[str], int | None]) -> None:
        super().__init__(lambda: 0.0, _NoJitter())
        self._revision_of = revision_of

    def define(
        self,
        name: str,
        *,
        jitter: float = 0.0,
        definition: int | None = None,
        subject: int | None = None,
    ) -> None:
        super().define(name, jitter=jitter, definition=self._revision_of(name))


class SimulatedBackend:
    def __init__(self, health: Callable[[], Reading], principal_unit: str) -> None:
        self._health = health
        self._now = 0.0
        self._given: dict[str, Reading] = {}
        self._watch_set = WatchSet(self._probe, lambda name, reading: None)
        self._settings = Settings()
        self._subjects: dict[str, int] = {}
        self._revisions = collections.Counter[str]()
        self._principal_ledger = _Ledger(self._revision_of)
        self.upcoming = collections.defaultdict[str, list[Reading]](list)
        self.principal_unit = principal_unit
        self.in_kick = False
        self.backed_off: Sequence[str] = ()
        self.watches: Mapping[str, Resolved] = {}
        self.ever_watched: set[str] | None = None  # None until a dispatch has ended.
        self.late_keys: Collection[str] = ()
        self.ledger = _Ledger(self._revision_of)
        self.ledger.acknowledge(self.ledger.generation, {})  # It has been running for a while.

    def attach(self, framework: ops.Framework) -> None:
        """A `Context` numbers events anew in each run, so one could overwrite a deferred one."""
        paths = (path for path, _, _ in framework._storage.notices())
        numbers = [int(found) for path in paths for found in re.findall(r'\[(\d+)\]$', path)]
        framework._stored['event_count'] = max([framework._stored['event_count'], *numbers])

    def is_deferred_only(self) -> bool:
        return False

    def now(self) -> float:
        return self._now

    def fire_deferred(self) -> None:
        """Let the time pass that deferred events wait for. To all else, no time passes."""
        if timer := self.ledger.timers.get(DEFERRED):
            self._now += timer.due
            self.ledger.cancel(DEFERRED)
            self.ledger.fire(DEFERRED)

    def give(self, name: str, reading: Reading) -> None:
        """Record a reading. For a watch that is not defined, the next dispatch may define it."""
        self._given[name], ledger = reading, self._ledger_of(name)
        if not isinstance(self.watches.get(name), Watch):
            self._watch_set.entries.pop(name, None)
        if name not in ledger.readings:
            ledger.define(name)
        elif name not in self._watch_set.entries and reading != ledger.readings[name]:
            ledger.baselines.define(name, self._revisions[name])
        ledger.record(name, _dated(reading))
        self.report_readiness()

    def give_delivery(self, reading: Reading) -> None:
        self.ledger.record_principal('delivery', _dated(reading))

    def report_readiness(self) -> None:
        """The real daemon does this once it has kicked the principal."""
        if (self._settings.principal or {}).get('readiness'):
            reading = readiness(self._principal_ledger.readings, sorted(self.backed_off))
            self.ledger.record_principal('readiness', reading)
            self.ledger.record_principal('verdict', self._verdict())

    def _verdict(self) -> Reading:
        """No charm has stopped anything here, so whatever is not ready is a fault."""
        found: dict[str, list[Problem]] = {'not-ready': [], 'unknown': []}
        for name, reading in self._principal_ledger.readings.items():
            if reading is not None and not reading.ready:
                kind = self._settings.watches.get(name, {}).get('kind', '')
                found[reading.state] += problems_of(name, kind, reading, {})
        return verdict(found['not-ready'], found['unknown'])

    def snapshot(self) -> Snapshot:
        health = self._health()
        if health.state == 'unknown':
            raise UnavailableError(health.reason)
        snapshot: Snapshot = {
            **self.ledger.snapshot(),
            # A reading that the test gave is for whatever the charm defines.
            'definitions': dict.fromkeys({*self.watches, *self.ledger.readings}),
            'health': _reading.to_json(health),
        }
        snapshot['changed'] = dict.fromkeys(snapshot['changed'], self._now)
        if self._settings.metrics:
            snapshot['metrics_port'] = PORTS[0]
        return {**snapshot, **self.ledger.show_transitions()} if self.in_kick else snapshot

    def check(self, name: str, watch: Resolved) -> Snapshot:
        if self.upcoming[name]:
            self.give(name, self.upcoming[name].pop(0))
        return self.snapshot()

    def fresh_readings(
        self, name: str, watch: Watch, timeout: float, period: float | None
    ) -> Iterator[Reading]:
        while True:
            fields = self.check(name, watch)['readings'].get(name)
            yield _reading.from_json(fields) if fields else _reading.UNREAD
            if not (timeout and self.upcoming[name]):
                return

    def admits_update_status(self) -> bool:
        return True

    def last_settings(self) -> Settings:
        return self._settings

    def commit(self, desired: Callable[[], DesiredState]) -> None:
        state = desired()
        self.watches, self.late_keys = state.watches, state.late_keys
        self.ever_watched = {*(self.ever_watched or ()), *self.watches}
        if state.metrics and not self._settings.metrics:
            self.ledger.mark_all_changed()  # As the daemon does when it opens the port.
        self._settings = state.settings()
        specs = self._settings.watches
        for name, watch in self.watches.items():
            ledger = self._ledger_of(name)
            if isinstance(watch, Undefined):
                self._given.pop(name, None)
                continue
            subject = digest(subject_of(specs[name]))
            if self._subjects.setdefault(name, subject) != subject:
                self._subjects[name] = subject
                self._revisions[name] += 1
                ledger.baselines.define(name, self._revisions[name])
            if name in ledger.readings:
                # A watch that was given a reading early counts as having run since then.
                self._watch_set.entries.setdefault(name, Entry(specs[name], ledger))
        self._watch_set.define(specs, self._ledger_of)
        self.report_readiness()
        for operation in state.operations:
            operations.apply(self.ledger, operation, age=0.0)

    def acknowledge(self, snapshot: Snapshot, status: str | None) -> None:
        notices = {key: notice['times'] for key, notice in snapshot['notices'].items()}
        self.ledger.acknowledge(snapshot['generation'], notices)

    def _probe(self, name: str, _: Watch, report: Callable[[Reading], None]) -> None:
        if name in self._given:
            report(self._given[name])

    def _revision_of(self, name: str) -> int | None:
        is_undefined = isinstance(self.watches.get(name), Undefined)
        return None if is_undefined else self._revisions[name]

    def _ledger_of(self, name: str) -> Ledger:
        is_principals = self.principal_unit and not split(name)[0]
        return self._principal_ledger if is_principals else self.ledger


def _dated(reading: Reading) -> Reading:
    since = reading.since or datetime.datetime.now(datetime.timezone.utc)
    return dataclasses.replace(reading, since=since)
