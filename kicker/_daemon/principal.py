"""Turns a subordinate's watches into `update-status` hooks of its principal.

It has a ledger and a courier of its own. To the subordinate it is one more watch, which says
whether kicks get through, and on request another, which sums up the principal's watches.
"""

from __future__ import annotations

import functools
import math
import random
from collections.abc import Callable, Mapping
from pathlib import Path

from .._clock import uptime
from .._delivery.courier import Acknowledgement, Courier, Failure
from .._delivery.followed_services import KeptDown
from .._delivery.ledger import Ledger
from .._delivery.readiness import readiness
from .._names import DELIVERY, READINESS
from .._paths import Paths
from .._protocol.messages import PrincipalOptions
from .._protocol.settings import DEFAULT_HANDLER_TIMEOUT, Spec
from .._reading import UNREAD, Reading
from . import real_hooks
from .history import History
from .machine_activity import MachineActivity
from .pacer_inputs import PacerInputs
from .routes import PrincipalRoute

# Kicks are often held for the moment between two hooks. That is not worth a status.
_REPORT_HOLD_AFTER = 3.0
# The subordinate's own kick takes the machine lock, so let its principal's kick go first.
_REPORT_READINESS_AFTER = 1.0
# For the same reason, only so many reports come at once, and then one in each such period.
_PROMPT_REPORTS = 3
_REPORT_PERIOD = 10.0


class PrincipalDelivery:
    def __init__(
        self,
        paths: Paths,
        unit: str,
        agents: Path,
        own: Ledger,
        kept_down: KeptDown,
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
        in_real_hook = functools.partial(real_hooks.of_principal, paths, self._route.agent_folder)
        machine = MachineActivity(paths, in_real_hook, wake)
        self.inputs = PacerInputs(self.ledger, kept_down, machine, uptime, has_own_events=False)
        self._pacer = self.inputs.pacer
        self._readiness_at, self._reports_paid_at = math.inf, -math.inf
        self._backed_off: list[str] = []
        self._held_since = math.inf
        self._seen_activity: object = None
        self._last_delivery: Reading | None = None
        own.define(DELIVERY)

    def configure(self, options: PrincipalOptions, watches: Mapping[str, Spec]) -> None:
        self.courier.handler_timeout = options.get('handler_timeout', DEFAULT_HANDLER_TIMEOUT)
        if (mode := options.get('mode', 'kick')) != self._route.mode:
            self._route.mode = mode
            self._last_delivery = self._last_delivery and Reading('ready')
            self.ledger.mark_all_changed()
        self._pacer.is_muted = mode == 'report'
        self.inputs.configure(watches, is_guarded=mode == 'kick', recheck=options['recheck'])
        if watches.keys() != self.ledger.readings.keys() and self._last_delivery:
            self._plan_report(_REPORT_READINESS_AFTER)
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
        self.inputs.note_change(name, reading)
        if self._last_delivery:
            self._plan_report(0.0 if self._pacer.is_muted else _REPORT_READINESS_AFTER)

    def step(self) -> float:
        """Do what is due, and return when to be called again at the latest."""
        self._follow_commands()
        self.ledger.advance()
        self.courier.follow()
        paced_at = self.inputs.step()
        if self._last_delivery is None and self.ledger.acknowledged:  # There was no news.
            self._note_delivery(Reading('ready'))
        wake_at = min(paced_at, self.courier.step(self._pacer.wait), self.ledger.next_due())
        self._drop_old_refusal()
        if (delivery := self._delivery()) is not None:
            self._own.record(DELIVERY, delivery)
        self._report_readiness()
        return min(wake_at, self._readiness_at)

    def _follow_commands(self) -> None:
        """`kicker pause`, `resume` and `kick` change the subordinate's ledger."""
        if self._own.paused_until is None:
            self.ledger.resume()
        elif self.ledger.paused_until is None:
            self.ledger.pause()
        if self._own.resync_generation != self._resync_generation:
            self._resync_generation = self._own.resync_generation
            self.ledger.mark_all_changed()
        self.ledger.kicks_by_hand = self._own.kicks_by_hand

    def _on_outcome(self, outcome: Acknowledgement | Failure) -> None:
        self._history.record_outcome(self.ledger, outcome, unit=self.unit)
        self._pacer.note_outcome(outcome, self._route.lock_time)
        if isinstance(outcome, Failure):
            if outcome.kind == 'held':
                self._route.was_held(outcome.reason)
            return
        caveat = "cannot read its agent's report, so kicks are never held back"
        self._seen_activity = self._route.activity()
        data = {'refused': outcome.refused} if outcome.refused else {}
        self._note_delivery(Reading('ready', caveat if 'unchecked' in outcome.flags else '', data))

    def _drop_old_refusal(self) -> None:
        """A server can recover with no change that we see. Its charm's next hook knows better."""
        delivery = self._last_delivery
        if not (delivery and delivery.data) or self.courier.status().state != 'up-to-date':
            return
        if self._route.activity() != self._seen_activity:
            self._note_delivery(Reading('ready', delivery.reason))

    def _note_delivery(self, delivery: Reading) -> None:
        if delivery != self._last_delivery:
            self._readiness_at = uptime()  # The subordinate is kicked now anyway.
        self._last_delivery = delivery

    def _plan_report(self, delay: float) -> None:
        allowed_at = self._reports_paid_at - (_PROMPT_REPORTS - 1) * _REPORT_PERIOD
        self._readiness_at = min(self._readiness_at, max(uptime() + delay, allowed_at))

    def _report_readiness(self) -> None:
        now, restarts = uptime(), self._pacer.restarts
        backed_off = restarts.services if now < restarts.wait_until else []
        if now < self._readiness_at and backed_off == self._backed_off:
            return
        self._readiness_at, self._backed_off = math.inf, backed_off
        reading = readiness(self.ledger.readings, backed_off)
        if READINESS in self._own.readings and self._own.record(READINESS, reading):
            self._reports_paid_at = max(self._reports_paid_at, now) + _REPORT_PERIOD

    def _delivery(self) -> Reading | None:
        status, failure = self.courier.status(), self.courier.failure
        self._held_since = min(self._held_since, uptime()) if status.state == 'held' else math.inf
        if uptime() - self._held_since > _REPORT_HOLD_AFTER:
            return Reading('not-ready', status.reason, {'trouble': 'held'})
        if failure and failure.needs_attention:
            return Reading('not-ready', failure.reason, {'trouble': failure.kind})
        return self._last_delivery
