"""Turns a subordinate's watches into `update-status` hooks of its principal.

It has a ledger and a courier of its own. To the subordinate it is one more watch, which says
whether kicks get through.
"""

from __future__ import annotations

import math
import random
from collections.abc import Callable
from pathlib import Path

from .._clock import uptime
from .._names import DELIVERY
from .._paths import Paths
from .._protocol.messages import PrincipalOptions
from .._reading import Reading
from .courier import Acknowledgement, Courier, Failure
from .history import History
from .ledger import Ledger
from .routes import PrincipalRoute

FIRST_RECHECK = 2.0
MAX_RECHECK = 300.0  # Juju's own default interval.

# Kicks are often held for the moment between two hooks. That is not worth a status.
_REPORT_HOLD_AFTER = 3.0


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
        self._recheck_gap = FIRST_RECHECK
        self._held_since = math.inf
        self._last_delivery: Reading | None = None
        own.define(DELIVERY)

    def configure(self, options: PrincipalOptions) -> None:
        if options['recheck'] and not self._route.recheck:
            self.ledger.mark_all_changed()  # Only a kick can find out the principal's status.
        self._route.recheck = options['recheck']
        if not options['recheck']:
            self.ledger.cancel('recheck')
        if options['every']:
            self.ledger.schedule('every', after=options['every'], every=options['every'])
        else:
            self.ledger.cancel('every')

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
        wake_at = min(self.courier.step(), self.ledger.next_due())
        if (delivery := self._delivery()) is not None:
            self._own.record(DELIVERY, delivery)
        return wake_at

    def _on_outcome(self, outcome: Acknowledgement | Failure) -> None:
        self._history.record_outcome(self.ledger, outcome, unit=self.unit)
        if isinstance(outcome, Failure):
            if outcome.kind == 'held':
                self._route.was_held(outcome.reason)
            return
        caveat = "cannot read its agent's report, so kicks are never held back"
        self._last_delivery = Reading('ready', caveat if 'unchecked' in outcome.flags else '')
        if 'not-active' not in outcome.flags or self.ledger.pending('watch'):
            self._recheck_gap = FIRST_RECHECK
        if 'not-active' in outcome.flags and self._route.recheck:
            self.ledger.schedule('recheck', after=self._recheck_gap)
            self._recheck_gap = min(MAX_RECHECK, self._recheck_gap * 2)
        else:
            self.ledger.cancel('recheck')

    def _delivery(self) -> Reading | None:
        status, failure = self.courier.status(), self.courier.failure
        self._held_since = min(self._held_since, uptime()) if status.state == 'held' else math.inf
        if uptime() - self._held_since > _REPORT_HOLD_AFTER:
            return Reading('not-ready', status.reason, {'trouble': 'held'})
        if failure and failure.needs_attention:
            return Reading('not-ready', failure.reason, {'trouble': failure.kind})
        return self._last_delivery
