"""Kicks the other subordinates that the option `also` names, as their principal is kicked."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from ..._delivery.courier import Wait
from ..._monitor.runner import Runner
from ..._protocol.messages import PrincipalOptions
from ..._protocol.settings import Spec
from ..._reading import Reading
from ..._unit_events import UnitEvent
from .hook_delivery import HookDelivery


class Neighbours:
    def __init__(
        self, agents: Path, principal: HookDelivery, create: Callable[[str], HookDelivery]
    ) -> None:
        self._agents = agents
        self._principal = principal
        self._create = create
        self._runners: dict[str, Runner] = {}
        self._configuration: tuple[PrincipalOptions, Mapping[str, Spec]] | None = None
        self.deliveries: dict[str, HookDelivery] = {}

    def configure(self, options: PrincipalOptions, watches: Mapping[str, Spec]) -> None:
        self._configuration = options, watches
        self._runners = {name: each for name, each in self._runners.items() if name in watches}
        for each in self.deliveries.values():
            for name in each.ledger.readings.keys() - watches.keys():
                each.ledger.forget(name)
            each.configure(options, watches)

    def attach(self, name: str, runner: Runner) -> None:
        self._runners[name] = runner
        for each in self.deliveries.values():
            _follow(each, name, runner)

    def note_event(self, name: str, event: UnitEvent) -> None:
        for each in self.deliveries.values():
            each.inputs.note_event(name, event)

    def note_change(self, name: str, reading: Reading) -> None:
        for each in self.deliveries.values():
            _record(each, name, reading)

    def step(self, first: Callable[[], Wait | None]) -> float:
        """Call this after the principal's step, so that its kick goes first."""
        if not self._configuration:
            return math.inf
        units = self._units(self._configuration[0].get('also', ()))
        for unit in self.deliveries.keys() - units:
            self.deliveries.pop(unit).courier.withdraw()
        for unit in units - self.deliveries.keys():
            self._add(unit, *self._configuration)
        return min((each.step(first) for each in self.deliveries.values()), default=math.inf)

    def _units(self, applications: Collection[str]) -> set[str]:
        folders = self._agents.glob('unit-*') if applications else ()
        found = (each.name.removeprefix('unit-').rpartition('-') for each in folders)
        return {f'{app}/{n}' for app, _, n in found if app in applications and n.isdigit()}

    def _add(self, unit: str, options: PrincipalOptions, watches: Mapping[str, Spec]) -> None:
        delivery = self.deliveries[unit] = self._create(unit)
        delivery.configure(options, watches)
        for name, runner in self._runners.items():
            _follow(delivery, name, runner)
        for name, reading in self._principal.ledger.readings.items():
            if reading is not None:
                _record(delivery, name, reading)


def _follow(delivery: HookDelivery, name: str, runner: Runner) -> None:
    delivery.ledger.define(name)
    delivery.inputs.attach(name, runner.units)


def _record(delivery: HookDelivery, name: str, reading: Reading) -> None:
    if name not in delivery.ledger.readings:  # A watch that could not be defined has no runner.
        delivery.ledger.define(name)
    if delivery.ledger.record(name, reading):
        delivery.inputs.note_change(name, reading)
