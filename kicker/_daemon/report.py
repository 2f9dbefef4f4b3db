"""Tells people what the daemon sees and does: in `systemctl status`, and in a full report."""

from __future__ import annotations

import contextlib
import math
import os
import time

from .. import _files, _reading
from .._clock import uptime
from .._delivery.problems import Problem
from .._names import RECHECK
from .._paths import Paths
from .._protocol.metrics import DeliveryFigures, Figures, WatchFigures
from .._protocol.reports import DeliveryReport, Report, WatchReport
from .._protocol.settings import NOT_CONFIGURED, undefined
from .._text import one_line
from .._watches import service_states
from . import systemd
from .counters import KickCounters, count_services
from .history import History, states_in
from .unit_delivery import UnitDelivery
from .watch_set import Entry, WatchSet

# The copy that outlives the daemon is rewritten no more often, however fast things change.
_SAVE_PERIOD = 1.0
_MAX_ALARMS = 20


class Reporter:
    def __init__(
        self, paths: Paths, own: UnitDelivery, watches: WatchSet, history: History
    ) -> None:
        self._paths = paths
        self._own = own
        self._watches = watches
        self._history = history
        history.watches = watches.entries
        self.principal: UnitDelivery | None = None
        self._shown: object = None
        self._saved: object = None
        self._saved_at = -math.inf

    def publish(self) -> float:
        """Bring the summary and the saved report up to date. Return when to be called again."""
        self._history.save()
        now = uptime()
        version = [
            self._own.ledger.schedule_edits,
            self._own.ledger.notice_edits,
            *((each.ledger.generation, each.courier.status()) for each in self._deliveries()),
        ]
        if version != self._shown:
            self._shown = version
            systemd.notify(f'STATUS={self._summary()}')
        if version != self._saved:
            if now < self._saved_at + _SAVE_PERIOD:
                return self._saved_at + _SAVE_PERIOD
            self._saved, self._saved_at = version, now
            with contextlib.suppress(OSError):  # It only serves `kicker status`.
                _files.save(self._paths.last_report, self.report())
        return math.inf

    def report(self) -> Report:
        """Return all that `kicker status` and `kicker log` show."""
        ledger, deliveries = self._own.ledger, self._deliveries()
        ledgers = [each.ledger for each in deliveries]
        report: Report = {
            **_delivery(self._own, self._alarms(self._own)),
            'pid': os.getpid(),
            'time': time.time(),
            'paused_until': _wall_or_none(ledger.paused_until),
            'generation': ledger.generation,
            'acknowledged': ledger.acknowledged,
            'owed': sorted({cause for each in ledgers for cause in each.causes(each.generation)}),
            'watches': {name: _watch(entry) for name, entry in self._watches.entries.items()},
            'timers': {
                n: {'due': _wall(t.due), 'every': t.every} for n, t in ledger.timers.items()
            },
            'notices': {key: notice.times for key, notice in ledger.notices.items()},
            'history': list(self._history.entries),
        }
        if (due := min(each.pacer.rechecks.due_at for each in deliveries)) < math.inf:
            report['timers'][RECHECK] = {'due': _wall(due), 'every': None}
        if unsaved := self._history.unsaved:
            report['unsaved_changes'] = list(unsaved)
        if self.principal:
            report['principal'] = _delivery(self.principal, self._alarms(self.principal))
        return report

    def figures(self) -> Figures:
        """Return what the metrics are made from."""
        counters = self._history.counters
        return {
            'started': counters.started,
            'paused': self._own.ledger.paused_until is not None,
            'watches': {
                name: _watch_figures(entry, counters.changes[name])
                for name, entry in self._watches.entries.items()
            },
            'services': count_services(self._service_states()),
            'deliveries': {
                each.unit: _delivery_figures(each, counters.kicks[each.unit], self._is_down(each))
                for each in self._deliveries()
            },
        }

    def _alarms(self, delivery: UnitDelivery) -> list[Problem]:
        """A charm's own watches may be not ready by design, as while it waits for a relation.

        So of those, only services that have run count. A file or a peer is not its workload.
        """
        entries = self._watches.entries
        raised = [each for each in delivery.alarms.raised if each.watch in entries]
        if delivery is self.principal:
            return raised
        return [
            each
            for each in raised
            if entries[each.watch].spec['kind'] in service_states.KINDS
            and each.watch in self._history.once_ready
        ]

    def _is_down(self, delivery: UnitDelivery) -> bool:
        """A watch that is unknown says nothing of the workload, and has an alert of its own."""
        readings = (self._watches.entries[each.watch].reading for each in self._alarms(delivery))
        return any(reading.state != 'unknown' for reading in readings)

    def _service_states(self) -> dict[str, str]:
        states: dict[str, str] = {}
        for entry in self._watches.entries.values():
            for name, state in states_in(entry, entry.reading).items():
                states[name] = min(state, states.get(name, state), key=service_states.STATES.index)
        return states

    def _deliveries(self) -> list[UnitDelivery]:
        return [self._own, self.principal] if self.principal else [self._own]

    def _summary(self) -> str:
        own = self._own.courier
        courier = self.principal.courier if self.principal and not own.failure else own
        status = courier.status()
        readings = {name: entry.reading for name, entry in self._watches.entries.items()}
        unready = [name for name, reading in readings.items() if not reading]
        prefix = f'{status.state.replace("-", " ")}: ' if courier.failure else ''
        count = f'{len(readings) - len(unready)} of {len(readings)} watches ready'
        names = f' (not {", ".join(unready)})' if unready else ''
        return one_line(f'{prefix}{status.reason}; {count}{names}', 400)


def _delivery(delivery: UnitDelivery, alarms: list[Problem]) -> DeliveryReport:
    courier = delivery.courier
    state, reason, since = courier.status()
    return {
        'unit': delivery.unit,
        'verdict': {'state': state, 'reason': reason, 'since': _wall_or_none(since)},
        'kicks': courier.kicks,
        'failures': courier.failures,
        'alarms': [
            {'watch': each.watch, 'reason': each.reason, 'subject': each.subject}
            for each in alarms[:_MAX_ALARMS]
        ],
    }


def _watch(entry: Entry) -> WatchReport:
    reading = _reading.to_json(entry.reading)
    return {
        'kind': entry.spec['kind'],
        'probed': entry.probed,
        'details': entry.details,
        **reading,
    }


def _watch_figures(entry: Entry, changes: int) -> WatchFigures:
    kind = 'none' if entry.spec == undefined(NOT_CONFIGURED) else entry.spec['kind']
    return {'kind': kind, 'state': entry.reading.state, 'changes': changes}


def _delivery_figures(
    delivery: UnitDelivery, kicks: KickCounters, is_down: bool
) -> DeliveryFigures:
    ledger, courier, now = delivery.ledger, delivery.courier, uptime()
    return {
        'kicks': dict(kicks.results),
        'latency_buckets': kicks.latency_buckets(),
        'latency_sum': kicks.latency_sum,
        'failing': bool(courier.failure and courier.failure.needs_attention),
        'oldest_undelivered': now - min(ledger.causes(ledger.generation).values(), default=now),
        'workload_down': is_down,
    }


def _wall(moment: float) -> float:
    return time.time() + moment - uptime()


def _wall_or_none(moment: float | None) -> float | None:
    return None if moment is None or moment == math.inf else _wall(moment)
