"""Recent changes and kicks, for the journal, `kicker log` and the metrics."""

from __future__ import annotations

import asyncio
import collections
import logging
import textwrap
import time

from .. import _files
from .._clock import uptime
from .._delivery.courier import Acknowledgement, Failure
from .._delivery.ledger import Ledger
from .._paths import Paths
from .._protocol.reports import HistoryEntry
from .._reading import Reading
from .._text import one_line
from .counters import Counters

logger = logging.getLogger(__name__)

_MAX_ENTRIES = 200


class History:
    """Starts with the entries of the previous daemon's last report."""

    def __init__(self, paths: Paths) -> None:
        self.counters = Counters()
        self._last_failures: dict[str, Failure] = {}
        earlier = (_files.load_if_readable(paths.last_report) or {}).get('history', [])
        self.entries = collections.deque[HistoryEntry](earlier, _MAX_ENTRIES)
        self.entries.append({'time': time.time(), 'event': 'start'})

    def record_change(self, name: str, reading: Reading, details: str) -> None:
        self.counters.changes[name] += 1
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
        asyncio.get_running_loop().call_soon(_log_change, name, reading, details)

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
        latency = uptime() - min(causes.values(), default=uptime())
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


def _log_change(name: str, reading: Reading, details: str) -> None:
    fields = {'KICKER_WATCH': name, 'KICKER_STATE': reading.state}
    because = f': {reading.reason}' if reading.reason else ''
    below = textwrap.indent(f'\n{details}', '  ') if details else ''
    logger.info('%s is %s%s%s', name, reading.state, because, below, extra=fields)
