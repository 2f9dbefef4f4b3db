"""Tells people what the daemon sees and does: in the journal, `systemctl status` and a report."""

from __future__ import annotations

import collections
import contextlib
import logging
import math
import os
import time
from typing import Any

from .. import _files, _reading
from .._clock import uptime
from .._paths import Paths
from .._reading import Reading
from .._text import one_line
from . import systemd
from .courier import Acknowledgement, Courier, Failure
from .ledger import Ledger
from .lookout import Lookout

logger = logging.getLogger(__name__)

_HISTORY = 200

# The copy that outlives the daemon is rewritten no more often, however fast things change.
_KEEP_PERIOD = 1.0


class History:
    """Recent changes and kicks, carried over from the daemon before."""

    def __init__(self, paths: Paths, ledger: Ledger) -> None:
        self._ledger = ledger
        self._last_failure: Failure | None = None
        earlier = (_files.load_if_readable(paths.last_report) or {}).get('history', [])
        self.entries: collections.deque[dict[str, Any]] = collections.deque(earlier, _HISTORY)
        self._add('start')

    def changed(self, name: str, reading: Reading) -> None:
        self._add('change', watch=name, state=reading.state, reason=reading.reason)
        fields = {'KICKER_WATCH': name, 'KICKER_STATE': reading.state}
        because = f': {reading.reason}' if reading.reason else ''
        logger.info('%s is %s%s', name, reading.state, because, extra=fields)

    def landed(self, outcome: Acknowledgement | Failure) -> None:
        if isinstance(outcome, Failure):
            if outcome != self._last_failure:  # A handler may fail the same way for days.
                self._add('failure', trouble=outcome.trouble, reason=outcome.reason)
                fields = {'KICKER_TROUBLE': outcome.trouble}
                logger.warning('A kick will be tried again: %s', outcome.reason, extra=fields)
            self._last_failure = outcome
            return
        self._last_failure = None
        causes = self._ledger.paid_by(outcome.generation)
        latency = uptime() - min(causes.values(), default=uptime())
        self._add('kick', causes=sorted(causes), latency=round(latency, 3))
        fields = {'KICKER_GENERATION': outcome.generation, 'KICKER_LATENCY': f'{latency:.3f}'}
        what = one_line(', '.join(sorted(causes)) or 'nothing new')
        logger.info('Delivered %s in %.2f s', what, latency, extra=fields)

    def _add(self, event: str, **details: Any) -> None:
        self.entries.append({'time': time.time(), 'event': event, **details})


class Reporter:
    def __init__(
        self, paths: Paths, ledger: Ledger, lookout: Lookout, courier: Courier, history: History
    ) -> None:
        self._paths = paths
        self._ledger = ledger
        self._lookout = lookout
        self._courier = courier
        self._history = history
        self._shown: object = None
        self._kept: object = None
        self._kept_at = -math.inf

    def publish(self) -> float:
        """Bring the summary and the kept report up to date. Return when to be called again."""
        now, verdict = uptime(), self._courier.verdict()
        version = (self._ledger.generation, self._ledger.edits, verdict)
        if version != self._shown:
            self._shown = version
            systemd.notify(f'STATUS={self._summary()}')
        if version != self._kept:
            if now < self._kept_at + _KEEP_PERIOD:
                return self._kept_at + _KEEP_PERIOD
            self._kept, self._kept_at = version, now
            with contextlib.suppress(OSError):  # It only serves `kicker status`.
                _files.save(self._paths.last_report, self.report())
        return math.inf

    def health(self) -> Reading:
        """Judge delivery for a hook, whose running shows that the agent is there."""
        failure = self._courier.failure
        if self._ledger.paused_until is not None:
            return Reading('not-ready', 'kicks are paused; run "kicker resume"')
        if failure and failure.trouble in ('handler-failing', 'no-client'):
            return Reading('not-ready', f'kicks are failing: {failure.reason}')
        return Reading('ready')

    def report(self) -> dict[str, Any]:
        """Return all that `kicker status` and `kicker log` show. Times are by the wall clock."""
        ledger, verdict = self._ledger, self._courier.verdict()
        return {
            'unit': self._paths.unit,
            'pid': os.getpid(),
            'time': time.time(),
            'verdict': {**verdict._asdict(), 'since': _wall(verdict.since)},
            'paused_until': _wall(ledger.paused_until),
            'generation': ledger.generation,
            'acknowledged': ledger.acknowledged,
            'kicks': self._courier.kicks,
            'failures': self._courier.failures,
            'watches': {
                name: {
                    'kind': post.spec['kind'],
                    'probed': post.probed,
                    **_reading.to_json(_or_unread(ledger.readings[name])),
                }
                for name, post in self._lookout.posts.items()
            },
            'timers': {
                n: {'due': _wall(t.due), 'every': t.every} for n, t in ledger.timers.items()
            },
            'notices': {key: notice.times for key, notice in ledger.notices.items()},
            'history': list(self._history.entries),
        }

    def _summary(self) -> str:
        verdict, readings = self._courier.verdict(), self._ledger.readings
        unready = [name for name, reading in readings.items() if not reading]
        trouble = f'{verdict.state.replace("-", " ")}: ' if self._courier.failure else ''
        count = f'{len(readings) - len(unready)} of {len(readings)} watches ready'
        names = f' (not {", ".join(unready)})' if unready else ''
        return one_line(f'{trouble}{verdict.reason}; {count}{names}', 400)


def _or_unread(reading: Reading | None) -> Reading:
    return _reading.UNREAD if reading is None else reading


def _wall(moment: float | None) -> float | None:
    return None if moment is None or moment == math.inf else time.time() + moment - uptime()
