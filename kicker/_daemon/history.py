"""Recent changes and kicks, for the journal, `kicker log`, `kicker history` and the metrics."""

from __future__ import annotations

import asyncio
import collections
import contextlib
import json
import logging
import os
import textwrap
import time
import zlib
from collections.abc import Mapping
from typing import NamedTuple

from .. import _files
from .._clock import uptime
from .._delivery.courier import Acknowledgement, Failure
from .._delivery.ledger import Ledger
from .._monitor.runner import Runner
from .._paths import Paths
from .._protocol import change_log
from .._protocol.change_log import Change
from .._protocol.reports import HistoryEntry
from .._reading import Reading
from .._text import one_line
from .._watches.service_states import service_states
from .counters import Counters
from .watch_set import Entry

logger = logging.getLogger(__name__)

_MAX_ENTRIES = 200
# Of one change. Hundreds of instances may fail together, and for one reason.
_MAX_SERVICES = 3
_MAX_ADDRESSES = 8
_MAX_DETAILS = 5


class _Problems(NamedTuple):
    services: Mapping[str, str]
    lost_addresses: list[str]


class History:
    """Starts with the entries of the previous daemon's last report."""

    def __init__(self, paths: Paths) -> None:
        self.counters = Counters()
        self.watches: Mapping[str, Entry] = {}
        self.unsaved = collections.deque[Change](maxlen=_MAX_ENTRIES)
        self.once_ready: set[str] = set()
        """The watches that have been ready, as far back as the change log goes."""
        self._paths = paths
        self._boot = _name_of_boot(paths)
        self._problems: dict[str, _Problems] = {}
        self._digests: dict[str, int] = {}
        with contextlib.suppress(OSError):
            for change in change_log.read(paths):
                self._digests[change['watch']] = change['digest']
                if change['state'] == 'ready':
                    self.once_ready.add(change['watch'])
        self._last_failures: dict[str, Failure] = {}
        earlier = (_files.load_if_readable(paths.last_report) or {}).get('history', [])
        self.entries = collections.deque[HistoryEntry](earlier, _MAX_ENTRIES)
        self.entries.append({'time': time.time(), 'event': 'start'})

    def record_change(self, name: str, reading: Reading, details: str) -> None:
        self.counters.changes[name] += 1
        if reading.ready:
            self.once_ready.add(name)
        self.entries.append(
            {
                'time': time.time(),
                'event': 'change',
                'watch': name,
                'state': reading.state,
                'reason': reading.reason,
            }
        )
        # After the kick is sent.
        loop = asyncio.get_running_loop()
        loop.call_soon(_log_change, name, reading, details)
        loop.call_soon(self._keep, name, self.watches[name], reading, details, time.time())

    def _keep(
        self, name: str, entry: Entry, reading: Reading, details: str, moment: float
    ) -> None:
        """Add a change to the change log, unless that would only repeat its last line."""
        before, now = self._problems.get(name), _problems(entry, reading)
        self._problems = {n: p for n, p in self._problems.items() if n in self.watches}
        self._problems[name] = now
        # A Workload's other data is what it has learnt, which is no event.
        data = now if entry.spec['kind'] == 'workload' else reading.data
        digest = zlib.crc32(json.dumps([self._boot, reading.state, reading.reason, data]).encode())
        if digest == self._digests.get(name):
            return
        self._digests[name] = digest
        news = _news(before, now) if before else now
        self.unsaved.append(
            {
                'time': moment,
                'boot': self._boot,
                'watch': name,
                'state': reading.state,
                'reason': reading.reason,
                'services': dict(list(news.services.items())[:_MAX_SERVICES]),
                'lost_addresses': news.lost_addresses[:_MAX_ADDRESSES],
                'details': details.splitlines()[-_MAX_DETAILS:],
                'digest': digest,
            }
        )
        self.save()

    def save(self) -> None:
        """Write what the change log lacks. On a full disk, that waits for the next call."""
        if self.unsaved:
            with contextlib.suppress(OSError):
                change_log.append(self._paths, self.unsaved)
                self.unsaved.clear()

    def record_outcome(
        self, ledger: Ledger, outcome: Acknowledgement | Failure, *, unit: str
    ) -> None:
        kicks = self.counters.kicks[unit]
        if isinstance(outcome, Failure):
            kicks.results[outcome.kind] += 1
            self._record_failure(outcome, unit)
            return
        self._last_failures.pop(unit, None)
        causes = ledger.causes(outcome.generation)
        latency = (now := uptime()) - min(causes.values(), default=now)
        kicks.results['delivered'] += 1
        if causes:
            kicks.observe(latency)
        self.entries.append(
            {
                'time': time.time(),
                'event': 'kick',
                'unit': unit,
                'causes': sorted(causes),
                'latency': round(latency, 3),
            }
        )
        fields = {'KICKER_GENERATION': outcome.generation, 'KICKER_LATENCY': f'{latency:.3f}'}
        what = one_line(', '.join(sorted(causes)) or 'nothing new')
        logger.info('Delivered %s to %s in %.2f s', what, unit, latency, extra=fields)
        if outcome.refused:
            logger.info('Ended the hook of %s, which wanted to %s', unit, outcome.refused)

    def _record_failure(self, failure: Failure, unit: str) -> None:
        if failure == self._last_failures.get(unit):  # A handler may fail the same way for days.
            return
        self._last_failures[unit] = failure
        self.entries.append(
            {
                'time': time.time(),
                'event': 'failure',
                'unit': unit,
                'trouble': failure.kind,
                'reason': failure.reason,
            }
        )
        fields = {'KICKER_TROUBLE': failure.kind}
        logger.warning('Will kick %s again: %s', unit, failure.reason, extra=fields)


def _name_of_boot(paths: Paths) -> str:
    """In a container, the sandbox shows the host's boot ID, which a reboot does not change."""
    path = paths.run_folder / 'boot.json'
    if not (name := (_files.load_if_readable(path) or {}).get('name')):
        name = os.urandom(8).hex()
        with contextlib.suppress(OSError):
            _files.save(path, {'name': name})
    return name


def states_in(entry: Entry, reading: Reading) -> dict[str, str]:
    """Return the state of each service in a watch's reading."""
    units = entry.running.units() if isinstance(entry.running, Runner) else {}
    return service_states(entry.spec, reading.data, units)


def _problems(entry: Entry, reading: Reading) -> _Problems:
    states = {} if reading.ready else states_in(entry, reading)
    wrong = ('failed', 'stopped', 'faulty')
    services = {name: state for state in wrong for name in states if states[name] == state}
    is_workload = entry.spec['kind'] == 'workload'
    return _Problems(services, reading.data.get('lost-addresses', []) if is_workload else [])


def _news(before: _Problems, now: _Problems) -> _Problems:
    if now == before:  # Only the reason is new, as when a failed service keeps restarting.
        return _Problems(now.services, [])
    return _Problems(
        {n: state for n, state in now.services.items() if before.services.get(n) != state},
        [address for address in now.lost_addresses if address not in before.lost_addresses],
    )


def _log_change(name: str, reading: Reading, details: str) -> None:
    fields = {'KICKER_WATCH': name, 'KICKER_STATE': reading.state}
    because = f': {reading.reason}' if reading.reason else ''
    below = textwrap.indent(f'\n{details}', '  ') if details else ''
    logger.info('%s is %s%s%s', name, reading.state, because, below, extra=fields)
