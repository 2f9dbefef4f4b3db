"""Tells people what the daemon sees and does: in `systemctl status`, and in a full report."""

from __future__ import annotations

import contextlib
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
from .courier import Courier
from .history import History
from .ledger import Ledger
from .lookout import Lookout
from .relay import Relay

# The copy that outlives the daemon is rewritten no more often, however fast things change.
_KEEP_PERIOD = 1.0


class Reporter:
    def __init__(
        self, paths: Paths, ledger: Ledger, lookout: Lookout, courier: Courier, history: History
    ) -> None:
        self._paths = paths
        self._ledger = ledger
        self._lookout = lookout
        self._courier = courier
        self._history = history
        self.relay: Relay | None = None
        self._shown: object = None
        self._kept: object = None
        self._kept_at = -math.inf

    def publish(self) -> float:
        """Bring the summary and the kept report up to date. Return when to be called again."""
        now = uptime()
        version = [self._ledger.generation, self._ledger.edits, self._courier.verdict()]
        if self.relay:
            version += [self.relay.ledger.generation, self.relay.courier.verdict()]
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
        ledger, relay = self._ledger, self.relay
        ledgers = [ledger, relay.ledger] if relay else [ledger]
        return {
            **_delivery(self._paths.unit, self._courier),
            **({'principal': _delivery(relay.unit, relay.courier)} if relay else {}),
            'pid': os.getpid(),
            'time': time.time(),
            'paused_until': _wall(ledger.paused_until),
            'generation': ledger.generation,
            'acknowledged': ledger.acknowledged,
            'owed': sorted({cause for each in ledgers for cause in each.paid_by(each.generation)}),
            'watches': {
                name: {
                    'kind': post.spec['kind'],
                    'probed': post.probed,
                    **_reading.to_json(post.reading),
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
        courier = self.relay.courier if self.relay and not self._courier.failure else self._courier
        verdict = courier.verdict()
        readings = {name: post.reading for name, post in self._lookout.posts.items()}
        unready = [name for name, reading in readings.items() if not reading]
        trouble = f'{verdict.state.replace("-", " ")}: ' if courier.failure else ''
        count = f'{len(readings) - len(unready)} of {len(readings)} watches ready'
        names = f' (not {", ".join(unready)})' if unready else ''
        return one_line(f'{trouble}{verdict.reason}; {count}{names}', 400)


def _delivery(unit: str, courier: Courier) -> dict[str, Any]:
    verdict = courier.verdict()
    return {
        'unit': unit,
        'verdict': {**verdict._asdict(), 'since': _wall(verdict.since)},
        'kicks': courier.kicks,
        'failures': courier.failures,
    }


def _wall(moment: float | None) -> float | None:
    return None if moment is None or moment == math.inf else time.time() + moment - uptime()
