"""Turns a subordinate's watches into `update-status` hooks of its principal.

It has a ledger and a courier of its own. To the subordinate it is one more watch, which says
whether kicks get through, and on request another, which sums up the principal's watches.
"""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Mapping
from pathlib import Path

from .._clock import uptime
from .._names import DELIVERY, READINESS
from .._paths import Paths
from .._protocol.messages import PrincipalOptions
from .._protocol.settings import DEFAULT_HANDLER_TIMEOUT, Spec
from .._reading import UNREAD, Reading
from .courier import Acknowledgement, Courier, Failure
from .feedback import Feedback
from .history import History
from .ledger import Ledger
from .readiness import readiness
from .routes import PrincipalRoute

# Kicks are often held for the moment between two hooks. That is not worth a status.
_REPORT_HOLD_AFTER = 3.0
# The subordinate's own kick takes the machine lock, so let its principal's next kick go first.
_REPORT_READINESS_AFTER = 1.0


class PrincipalDelivery:
    def __init__(
        self,
        paths: Paths,
        unit: str,
        agents: Path,
        own: Ledger,
        history: History,
        wake: Callable[[], None],
    ) -> None:
        rng = random.Random()
        self.unit = unit
        self.ledger = Ledger(uptime, rng)
        self._route = PrincipalRoute(paths, unit, agents, self.ledger, wake)
        self.courier = Courier(self.ledger, self._route, uptime, rng, self._on_outcome)
        self._own = own
        self._history = history
        self._resync_generation = own.resync_generation
        self._feedback = Feedback(self.ledger, uptime, timer='recheck')
        self._readiness_at = math.inf
        self._backed_off: list[str] = []
        self._held_since = math.inf
        self._last_delivery: Reading | None = None
        own.define(DELIVERY)

    def configure(self, options: PrincipalOptions, watches: Mapping[str, Spec]) -> None:
        self.courier.handler_timeout = options.get('handler_timeout', DEFAULT_HANDLER_TIMEOUT)
        self._feedback.configure(watches, recheck=options['recheck'])
        self._route.reads_status = self._feedback.needs_status
        if every := options['every']:  # The jitter spreads an application's units over the period.
            self.ledger.schedule('every', after=0.0, every=every, jitter=every)
        else:
            self.ledger.cancel('every')
        if options.get('readiness') and READINESS not in self._own.readings:
            self._own.define(READINESS)
            self._own.record(READINESS, UNREAD)  # Or the subordinate's first kick would wait.
            self._readiness_at = uptime() if self._last_delivery else math.inf
        elif not options.get('readiness') and READINESS in self._own.readings:
            self._own.forget(READINESS)

    def note_change(self, name: str, reading: Reading) -> None:
        self._feedback.note_change(name, reading, during_kick=self._route.is_kick_running())

    def note_start(self, name: str, unit: str) -> None:
        self._feedback.note_start(name, unit, during_kick=self._route.is_kick_running())

    def step(self) -> float:
        """Do what is due, and return when to be called again at the latest."""
        # `kicker pause`, `resume` and `kick` change the subordinate's ledger.
        if self._own.paused_until is None:
            self.ledger.resume()
        elif self.ledger.paused_until is None:
            self.ledger.pause()
        if self._own.resync_generation != self._resync_generation:
            self._resync_generation = self._own.resync_generation
            self.ledger.mark_all_changed()
        self.ledger.advance()
        self._feedback.advance()
        wake_at = min(self.courier.step(), self.ledger.next_due())
        if (delivery := self._delivery()) is not None:
            self._own.record(DELIVERY, delivery)
        self._report_readiness()
        return min(wake_at, self._readiness_at)

    def _on_outcome(self, outcome: Acknowledgement | Failure) -> None:
        self._history.record_outcome(self.ledger, outcome, unit=self.unit)
        self._feedback.note_outcome(outcome)
        if isinstance(outcome, Failure):
            if outcome.kind == 'held':
                self._route.was_held(outcome.reason)
            return
        caveat = "cannot read its agent's report, so kicks are never held back"
        self._last_delivery = Reading('ready', caveat if 'unchecked' in outcome.flags else '')
        is_first = self._own.readings.get(READINESS) == UNREAD
        delay = 0.0 if is_first else _REPORT_READINESS_AFTER
        self._readiness_at = min(self._readiness_at, uptime() + delay)

    def _report_readiness(self) -> None:
        """Only after a kick, so that a watch which is backed off wakes the subordinate no more."""
        if uptime() >= self._readiness_at or self._feedback.backed_off != self._backed_off:
            self._readiness_at, self._backed_off = math.inf, self._feedback.backed_off
            if READINESS in self._own.readings:
                self._own.record(READINESS, readiness(self.ledger.readings, self._backed_off))

    def _delivery(self) -> Reading | None:
        status, failure = self.courier.status(), self.courier.failure
        self._held_since = min(self._held_since, uptime()) if status.state == 'held' else math.inf
        if uptime() - self._held_since > _REPORT_HOLD_AFTER:
            return Reading('not-ready', status.reason, {'trouble': 'held'})
        if failure and failure.needs_attention:
            return Reading('not-ready', failure.reason, {'trouble': failure.kind})
        return self._last_delivery
