"""Turns a subordinate's watches into `update-status` hooks of another unit."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Mapping

from ..._clock import uptime
from ..._delivery.courier import Acknowledgement, Failure, Wait
from ..._delivery.ledger import Ledger
from ..._protocol.kick_output import NO_HOOK
from ..._protocol.messages import PrincipalOptions
from ..._protocol.settings import DEFAULT_HANDLER_TIMEOUT, Spec
from ..._reading import Reading
from ..activity.machine import MachineActivity
from ..routes import PrincipalRoute
from ..unit_delivery import Past, UnitDelivery

# Kicks are often held for the moment between two hooks. That is not worth a status.
_REPORT_HOLD_AFTER = 3.0


class HookDelivery(UnitDelivery):
    def __init__(
        self,
        create_route: Callable[[Ledger], PrincipalRoute],
        own: Ledger,
        machine: MachineActivity,
        past: Past,
    ) -> None:
        """`own` is the subordinate's ledger."""
        ledger = Ledger(uptime, random.Random())
        self.hook_route = create_route(ledger)
        super().__init__(ledger, self.hook_route, machine, past)
        self._own = own
        self._resync_generation = own.resync_generation
        self._held_since = math.inf
        self._lacks_hook = False
        self._seen_activity: object = None
        self.last_kick: Reading | None = None
        """What there is to say of the last kick that got through."""

    def configure(self, options: PrincipalOptions, watches: Mapping[str, Spec]) -> None:
        self.courier.handler_timeout = options.get('handler_timeout', DEFAULT_HANDLER_TIMEOUT)
        if (mode := options.get('mode', 'kick')) != self.route.mode:
            self.route.mode = mode
            self.last_kick = self.last_kick and Reading('ready')
            self.ledger.mark_all_changed()
        self.inputs.configure(watches, is_guarded=mode == 'kick', recheck=options['recheck'])
        if every := options['every']:  # The jitter spreads an application's units over the period.
            self.ledger.schedule('every', after=0.0, every=every, jitter=every)
        else:
            self.ledger.cancel('every')

    def step(self, first: Callable[[], Wait | None] = lambda: None) -> float:
        self._follow_commands()
        self._look_for_hook()
        wake_at = super().step(first)
        is_delivered = self.ledger.acknowledged >= self.ledger.resync_generation
        if self.last_kick is None and is_delivered:  # There was no news.
            self.last_kick = Reading('ready')
        self._drop_old_refusal()
        is_held = self.courier.status().state == 'held'
        self._held_since = min(self._held_since, uptime()) if is_held else math.inf
        return wake_at

    def delivery(self) -> Reading | None:
        """Say whether kicks get through."""
        status, failure = self.courier.status(), self.courier.failure
        if self._lacks_hook:
            return Reading('not-ready', NO_HOOK, {'cause': 'no-hook'})
        if uptime() - self._held_since > _REPORT_HOLD_AFTER:
            return Reading('not-ready', status.reason, {'cause': 'held'})
        if failure and failure.needs_attention:
            return Reading('not-ready', failure.reason, {'cause': failure.kind})
        return self.last_kick

    def _look_for_hook(self) -> None:
        """No kick is owed to a charm without one, until a refresh brings it."""
        is_reporting, lacked_hook = self.route.mode == 'report', self._lacks_hook
        self._lacks_hook = not is_reporting and self.hook_route.lacks_hook()
        self.pacer.is_muted = is_reporting or self._lacks_hook
        if lacked_hook and not self._lacks_hook:
            self.last_kick = None
            self.ledger.mark_all_changed()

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
            return
        caveat = "cannot read its agent's report, so kicks are never held back"
        self._seen_activity = self.hook_route.activity()
        data = {'refused': outcome.refused} if outcome.refused else {}
        self.last_kick = Reading('ready', caveat if 'unchecked' in outcome.flags else '', data)

    def _drop_old_refusal(self) -> None:
        """A server can recover with no change that we see. Its charm's next hook knows better."""
        last = self.last_kick
        is_due = last and last.data and self.courier.status().state == 'up-to-date'
        if last and is_due and self.hook_route.activity() != self._seen_activity:
            self.last_kick = Reading('ready', last.reason)
