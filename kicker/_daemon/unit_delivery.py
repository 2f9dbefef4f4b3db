"""Delivery to one unit: its ledger, pacer and courier, joined to a real route and machine."""

from __future__ import annotations

import random
from collections.abc import Callable
from typing import NamedTuple

from .._clock import uptime
from .._delivery.alarms import Alarms
from .._delivery.courier import Acknowledgement, Courier, Failure, Wait
from .._delivery.followed_services import KeptDown
from .._delivery.ledger import Ledger
from .._delivery.pacer_inputs import PacerInputs
from .._monitor.runner import Runner
from .._protocol.settings import Spec
from .._reading import Reading
from .._unit_events import UnitEvent
from .activity.machine import MachineActivity
from .history import History
from .routes import JujuRoute


class Past(NamedTuple):
    """What all of a daemon's deliveries remember together."""

    kept_down: KeptDown
    own_stops: dict[str, list[str]]
    history: History
    has_just_booted: bool


class UnitDelivery:
    def __init__(
        self, ledger: Ledger, route: JujuRoute, machine: MachineActivity, past: Past
    ) -> None:
        self.unit = route.unit
        self.ledger = ledger
        self.route = route
        self._machine = machine
        self._history = past.history
        self.courier = Courier(ledger, route, uptime, random.Random(), self._on_outcome)
        self.inputs = PacerInputs(
            ledger, past.kept_down, machine, uptime, has_own_events=route.has_own_events
        )
        self.pacer = self.inputs.pacer
        self.alarms = Alarms(
            ledger, past.own_stops, machine, uptime, after_reboot=past.has_just_booted
        )

    def attach(self, name: str, spec: Spec, runner: Runner) -> None:
        """Call this for each watch that starts."""
        self.inputs.attach(name, runner.units)
        self.alarms.attach(name, spec, runner)
        runner.on_unit_event = lambda event: self._on_unit_event(name, event)
        runner.was_intended = self._machine.real_hook_since

    def note_change(self, name: str, reading: Reading) -> None:
        self.inputs.note_change(name, reading)
        self.alarms.note_change(name)

    def step(self, first: Callable[[], Wait | None] = lambda: None) -> float:
        """Do what is due, and return when to be called again at the latest.

        `first` says what has to go before a kick.
        """
        self.ledger.advance()
        kick_at = self.courier.step(lambda: self.inputs.step() or first())
        return min(kick_at, self.pacer.due_at, self.ledger.next_due())

    def _on_unit_event(self, name: str, event: UnitEvent) -> None:
        self._machine.wake()
        self.inputs.note_event(name, event)
        self.alarms.note_event(name, event)

    def _on_outcome(self, outcome: Acknowledgement | Failure) -> None:
        self._history.record_outcome(self.ledger, outcome, unit=self.unit)
        self.pacer.note_outcome(outcome, self._lock_time(outcome))
        if isinstance(outcome, Failure) and outcome.kind == 'held':
            self.route.was_held(outcome.reason)

    def _lock_time(self, outcome: Acknowledgement | Failure) -> float:
        """Return what the pacer makes up for."""
        return self.route.lock_time
