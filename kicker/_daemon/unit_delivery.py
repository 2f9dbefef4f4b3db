"""Delivery to one unit: its ledger, pacer and courier, joined to a real route and machine."""

from __future__ import annotations

import random

from .._clock import uptime
from .._delivery.courier import Acknowledgement, Courier, Failure
from .._delivery.followed_services import KeptDown
from .._delivery.ledger import Ledger
from .._delivery.pacer_inputs import PacerInputs
from .._reading import Reading
from .history import History
from .machine_activity import MachineActivity
from .routes import JujuRoute


class UnitDelivery:
    def __init__(
        self,
        ledger: Ledger,
        route: JujuRoute,
        machine: MachineActivity,
        kept_down: KeptDown,
        history: History,
    ) -> None:
        self.unit = route.unit
        self.ledger = ledger
        self.route = route
        self._history = history
        self.courier = Courier(ledger, route, uptime, random.Random(), self._on_outcome)
        self.inputs = PacerInputs(
            ledger, kept_down, machine, uptime, has_own_events=route.has_own_events
        )
        self.pacer = self.inputs.pacer

    def note_change(self, name: str, reading: Reading) -> None:
        self.inputs.note_change(name, reading)

    def step(self) -> float:
        """Do what is due, and return when to be called again at the latest."""
        self.ledger.advance()
        return min(self.courier.step(self.inputs.step), self.pacer.due_at, self.ledger.next_due())

    def _on_outcome(self, outcome: Acknowledgement | Failure) -> None:
        self._history.record_outcome(self.ledger, outcome, unit=self.unit)
        self.pacer.note_outcome(outcome, self.route.lock_time)
