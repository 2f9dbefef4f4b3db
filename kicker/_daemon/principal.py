"""Turns a subordinate's watches into `update-status` hooks of its principal.

It tells the subordinate whether kicks get through, which is the `delivery`, and on request how the
principal's watches are, which is the `readiness`.
"""

from __future__ import annotations

import functools
import math
import random
from collections.abc import Callable, Mapping
from pathlib import Path

from .._clock import uptime
from .._delivery.courier import Acknowledgement, Failure
from .._delivery.followed_services import KeptDown
from .._delivery.ledger import Ledger
from .._delivery.readiness import readiness
from .._paths import Paths
from .._protocol.kick_output import NO_HOOK
from .._protocol.messages import PrincipalOptions
from .._protocol.settings import DEFAULT_HANDLER_TIMEOUT, Spec
from .._reading import Reading
from . import real_hooks
from .history import History
from .machine_activity import MachineActivity
from .routes import PrincipalRoute
from .unit_delivery import UnitDelivery

# Kicks are often held for the moment between two hooks. That is not worth a status.
_REPORT_HOLD_AFTER = 3.0
# The subordinate's own kick takes the machine lock, so let its principal's kick go first.
_REPORT_READINESS_AFTER = 1.0
# For the same reason, only so many reports come at once, and then one in each such period.
_PROMPT_REPORTS = 3
_REPORT_PERIOD = 10.0


class PrincipalDelivery(UnitDelivery):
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
        """`own` is the subordinate's ledger."""
        ledger = Ledger(uptime, random.Random())
        self._route = PrincipalRoute(paths, unit, agents, ledger, wake)
        in_real_hook = functools.partial(real_hooks.of_principal, paths, self._route.agent_folder)
        machine = MachineActivity(paths, in_real_hook, wake)
        super().__init__(ledger, self._route, machine, kept_down, history)
        self._own = own
        self._resync_generation = own.resync_generation
        self._wants_readiness = False
        self._readiness_at, self._reports_paid_at = math.inf, -math.inf
        self._backed_off: list[str] = []
        self._held_since = math.inf
        self._seen_activity: object = None
        self._last_delivery: Reading | None = None
        own.has_principal = True

    def configure(self, options: PrincipalOptions, watches: Mapping[str, Spec]) -> None:
        self.courier.handler_timeout = options.get('handler_timeout', DEFAULT_HANDLER_TIMEOUT)
        if (mode := options.get('mode', 'kick')) != self._route.mode:
            self._route.mode = mode
            self._last_delivery = self._last_delivery and Reading('ready')
            self.ledger.mark_all_changed()
        self.pacer.is_muted = mode == 'report'
        self.inputs.configure(watches, is_guarded=mode == 'kick', recheck=options['recheck'])
        if watches.keys() != self.ledger.readings.keys() and self._last_delivery:
            self._plan_report(_REPORT_READINESS_AFTER)
        if every := options['every']:  # The jitter spreads an application's units over the period.
            self.ledger.schedule('every', after=0.0, every=every, jitter=every)
        else:
            self.ledger.cancel('every')
        wants_readiness = options.get('readiness', False)
        if not wants_readiness:
            self._own.record_principal('readiness', None)
        elif not self._wants_readiness:
            self._readiness_at = uptime() if self._last_delivery else math.inf
        self._wants_readiness = wants_readiness

    def note_change(self, name: str, reading: Reading) -> None:
        super().note_change(name, reading)
        if self._last_delivery:
            self._plan_report(0.0 if self.pacer.is_muted else _REPORT_READINESS_AFTER)

    def step(self) -> float:
        self._follow_commands()
        wake_at = super().step()
        if self._last_delivery is None and self.ledger.acknowledged:  # There was no news.
            self._note_delivery(Reading('ready'))
        self._drop_old_refusal()
        if (delivery := self._delivery()) is not None:
            self._own.record_principal('delivery', delivery)
        self._report_readiness()
        return min(wake_at, self._readiness_at)

    def _follow_commands(self) -> None:
        """`kicker pause`, `resume` and `kick` change the subordinate's ledger."""
        self._own.advance()  # Its pause may have run out.
        if self._own.paused_until is None:
            self.ledger.resume()
        elif self.ledger.paused_until is None:
            self.ledger.pause()
        if self._own.resync_generation != self._resync_generation:
            self._resync_generation = self._own.resync_generation
            self.ledger.mark_all_changed()
        self.ledger.kicks_by_hand = self._own.kicks_by_hand

    def _on_outcome(self, outcome: Acknowledgement | Failure) -> None:
        super()._on_outcome(outcome)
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
        now, restarts = uptime(), self.pacer.restarts
        backed_off = restarts.services if now < restarts.wait_until else []
        if now < self._readiness_at and backed_off == self._backed_off:
            return
        self._readiness_at, self._backed_off = math.inf, backed_off
        reading = readiness(self.ledger.readings, backed_off)
        if self._wants_readiness and self._own.record_principal('readiness', reading):
            self._reports_paid_at = max(self._reports_paid_at, now) + _REPORT_PERIOD

    def _delivery(self) -> Reading | None:
        status, failure = self.courier.status(), self.courier.failure
        self._held_since = min(self._held_since, uptime()) if status.state == 'held' else math.inf
        if uptime() - self._held_since > _REPORT_HOLD_AFTER:
            cause = 'no-hook' if status.reason == NO_HOOK else 'held'
            return Reading('not-ready', status.reason, {'cause': cause})
        if failure and failure.needs_attention:
            return Reading('not-ready', failure.reason, {'cause': failure.kind})
        return self._last_delivery
