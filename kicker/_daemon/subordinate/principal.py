"""Kicks a subordinate's principal, after the subordinate's own status and before its neighbours.

It tells the subordinate whether kicks get through, which is the `delivery`. On request it also
tells how the watches are, which is the `readiness`, and whether that is a fault: the `verdict`.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping
from pathlib import Path

from ..._clock import uptime
from ..._delivery.alarms import QUICK_RESTART, Level
from ..._delivery.courier import Wait
from ..._delivery.ledger import Ledger
from ..._delivery.readiness import readiness
from ..._delivery.verdict import verdict
from ..._monitor.runner import Runner
from ..._paths import Paths
from ..._protocol.messages import PrincipalOptions
from ..._protocol.settings import Spec
from ..._reading import Reading
from ..._unit_events import UnitEvent
from ..activity.machine import MachineActivity
from ..activity.real_hooks import OtherUnitsHooks
from ..routes import PrincipalRoute
from ..unit_delivery import Past
from .hook_delivery import HookDelivery
from .neighbours import Neighbours
from .own_status import OwnStatus
from .principal_state import PrincipalState

# The subordinate's own kick takes the machine lock, so let its principal's kick go first.
_REPORT_READINESS_AFTER = 1.0
# For the same reason, only so many reports come at once, and then one in each such period.
_PROMPT_REPORTS = 3
_REPORT_PERIOD = 10.0

_STATUS_FIRST = Wait(math.inf, 'letting the status of the subordinate go first')
# A hook that retries while the server is down would hide a start that fails. Under an alarm there
# is nothing to hide, and a server may answer long before its start ends.
_JOB_FIRST = Wait(math.inf, 'waiting for a service to start')


class PrincipalDelivery(HookDelivery):
    def __init__(
        self,
        paths: Paths,
        unit: str,
        charm_folder: Path,
        own: Ledger,
        past: Past,
        wake: Callable[[], None],
    ) -> None:
        """`charm_folder` and `own` are the subordinate's."""
        agents = charm_folder.parent.parent
        hooks = OtherUnitsHooks(paths, agents / f'unit-{Paths(unit).slug}')
        machine = MachineActivity(paths, hooks, wake)

        def route_to(unit: str) -> Callable[[Ledger], PrincipalRoute]:
            return functools.partial(PrincipalRoute, paths, unit, agents, wake)

        super().__init__(route_to(unit), own, machine, past)
        self.neighbours = Neighbours(
            agents, self, lambda unit: HookDelivery(route_to(unit), own, machine, past)
        )
        self._state = PrincipalState(self.hook_route, wake)
        self._status = OwnStatus(paths, charm_folder, wake, self._on_status_set)
        self._active_message: str | None = None
        self._wants_readiness = self._owes_verdict = False
        self._readiness_at, self._reports_paid_at = math.inf, -math.inf
        self._backed_off: list[str] = []
        self._verdict: Reading | None = None
        self._reported_kick: Reading | None = None
        own.has_principal = True

    def configure(self, options: PrincipalOptions, watches: Mapping[str, Spec]) -> None:
        super().configure(options, watches)
        self.neighbours.configure(options, watches)
        if watches.keys() != self.ledger.readings.keys() and self.last_kick:
            self._plan_report(_REPORT_READINESS_AFTER)
        wants_readiness = options.get('readiness', False)
        if not wants_readiness:
            self._own.record_principal('readiness', None)
            self._own.show_principal('verdict', None)
        elif not self._wants_readiness:
            self._readiness_at = uptime() if self.last_kick else math.inf
        self._wants_readiness = wants_readiness
        self._active_message = options.get('active_message')

    def attach(self, name: str, spec: Spec, runner: Runner) -> None:
        super().attach(name, spec, runner)
        self.neighbours.attach(name, runner)

    def note_change(self, name: str, reading: Reading) -> None:
        super().note_change(name, reading)
        self.neighbours.note_change(name, reading)
        if self.last_kick:
            self._plan_report(0.0 if self.pacer.is_muted else _REPORT_READINESS_AFTER)

    def step(self, first: Callable[[], Wait | None] = lambda: None) -> float:
        if self._wants_readiness:
            self.alarms.is_set_up = self._state.has_started()
        self.alarms.step()
        status_at = self._tell_verdict() if self._wants_readiness else math.inf
        kick_at = min(super().step(self._status_first), self.neighbours.step(self._status_first))
        if self.last_kick != self._reported_kick:  # The subordinate is kicked now anyway.
            self._reported_kick, self._readiness_at = self.last_kick, uptime()
        if (delivery := self._delivery_to_all()) is not None:
            self._own.record_principal('delivery', delivery)
        self._report_readiness()
        return min(self.alarms.due_at, status_at, kick_at, self._readiness_at)

    def _on_unit_event(self, name: str, event: UnitEvent) -> None:
        super()._on_unit_event(name, event)
        self.neighbours.note_event(name, event)

    def _tell_verdict(self) -> float:
        alarms, raised = self.alarms, self.alarms.raised
        is_paused = self._own.paused_until is not None
        ask_at = self._state.step(has_alarm=bool(raised) and not is_paused)
        is_read = all(each is not None for each in self.ledger.readings.values())
        if raised or (is_read and alarms.is_set_up is not None):  # Until then, the last stands.
            waiting, on_purpose = map(alarms.at_level, (Level.WAITING, Level.ON_PURPOSE))
            is_active = self._state.is_active
            self._verdict = verdict(raised, waiting, on_purpose, is_principal_active=is_active)
        if (now := self._verdict) is None:
            return ask_at
        if self._own.show_principal('verdict', now):
            self._owes_verdict = True
            self._plan_report(0.0 if self.pacer.is_muted else _REPORT_READINESS_AFTER)
        delivery = self.delivery()
        has_more_to_say = now.ready and delivery is not None and not delivery.ready
        message = None if is_paused or has_more_to_say else self._active_message
        status_at = self._status.step(now, message, settles=all(each.service for each in raised))
        return min(ask_at, status_at)

    def _on_status_set(self) -> None:
        """That may have replaced a status in which the charm said more."""
        self._owes_verdict = True
        self._plan_report(_REPORT_READINESS_AFTER)
        self._machine.wake()

    def _status_first(self) -> Wait | None:
        if self._active_message is None or self.ledger.wanted_at() == math.inf:
            return None
        if self.alarms.awaits_job and not self.alarms.raised:
            return _JOB_FIRST
        # A watch that flaps must not hold kicks for good.
        is_fresh = uptime() < self.ledger.wanted_at() + QUICK_RESTART
        is_undecided = bool(self.alarms.at_level(Level.UNDECIDED))
        is_due = self._status.is_sent or (is_fresh and self._status.is_pending)
        return _STATUS_FIRST if is_undecided or is_due else None

    def _delivery_to_all(self) -> Reading | None:
        if (delivery := self.delivery()) is None or not self.neighbours.deliveries:
            return delivery
        others = {unit: each.delivery() for unit, each in self.neighbours.deliveries.items()}
        also = {
            unit: '' if each is None or each.ready else each.reason
            for unit, each in sorted(others.items())
        }
        return dataclasses.replace(delivery, data={**delivery.data, 'also': also})

    def _plan_report(self, delay: float) -> None:
        allowed_at = self._reports_paid_at - (_PROMPT_REPORTS - 1) * _REPORT_PERIOD
        self._readiness_at = min(self._readiness_at, max(uptime() + delay, allowed_at))

    def _report_readiness(self) -> None:
        now, restarts = uptime(), self.pacer.restarts
        backed_off = restarts.services if now < restarts.wait_until else []
        if now < self._readiness_at and backed_off == self._backed_off:
            return
        self._readiness_at, self._backed_off = math.inf, backed_off
        if not self._wants_readiness:
            return
        is_new = self._own.record_principal(
            'readiness', readiness(self.ledger.readings, backed_off)
        )
        if self._owes_verdict and not is_new:
            self._own.mark_principal('verdict')
        if is_new or self._owes_verdict:
            self._reports_paid_at = max(self._reports_paid_at, now) + _REPORT_PERIOD
        self._owes_verdict = False
