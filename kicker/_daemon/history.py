"""Recent changes and kicks, for the journal and for `kicker log`."""

from __future__ import annotations

import collections
import logging
import time
from collections.abc import Callable
from typing import Any

from .. import _files
from .._clock import uptime
from .._paths import Paths
from .._reading import Reading
from .._text import one_line
from .courier import Acknowledgement, Failure
from .ledger import Ledger

logger = logging.getLogger(__name__)

_HISTORY = 200


class History:
    """Goes on from where the daemon before left off."""

    def __init__(self, paths: Paths, later: Callable[[Callable[[], None]], None]) -> None:
        """`later` runs its argument once any kick that is due has been sent."""
        self._later = later
        self._last_failures: dict[str, Failure] = {}
        earlier = (_files.load_if_readable(paths.last_report) or {}).get('history', [])
        self.entries: collections.deque[dict[str, Any]] = collections.deque(earlier, _HISTORY)
        self._add('start')

    def changed(self, name: str, reading: Reading) -> None:
        self._add('change', watch=name, state=reading.state, reason=reading.reason)
        fields = {'KICKER_WATCH': name, 'KICKER_STATE': reading.state}
        because = f': {reading.reason}' if reading.reason else ''
        self._later(lambda: logger.info('%s is %s%s', name, reading.state, because, extra=fields))

    def landed(self, ledger: Ledger, outcome: Acknowledgement | Failure, *, unit: str) -> None:
        if isinstance(outcome, Failure):
            # A handler may fail the same way for days.
            if outcome != self._last_failures.get(unit):
                self._add('failure', unit=unit, trouble=outcome.trouble, reason=outcome.reason)
                fields = {'KICKER_TROUBLE': outcome.trouble}
                logger.warning('Will kick %s again: %s', unit, outcome.reason, extra=fields)
            self._last_failures[unit] = outcome
            return
        self._last_failures.pop(unit, None)
        causes = ledger.paid_by(outcome.generation)
        latency = uptime() - min(causes.values(), default=uptime())
        self._add('kick', unit=unit, causes=sorted(causes), latency=round(latency, 3))
        fields = {'KICKER_GENERATION': outcome.generation, 'KICKER_LATENCY': f'{latency:.3f}'}
        what = one_line(', '.join(sorted(causes)) or 'nothing new')
        logger.info('Delivered %s to %s in %.2f s', what, unit, latency, extra=fields)

    def _add(self, event: str, **details: Any) -> None:
        self.entries.append({'time': time.time(), 'event': event, **details})
