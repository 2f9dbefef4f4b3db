"""How soon the charm has caught up, after a refresh and after its agent was away."""

from __future__ import annotations

import statistics
from collections.abc import Iterator

import jubilant

from tests.benchmark.results import Row
from tests.chaos import faults
from tests.chaos.plan import Fault
from tests.chaos.unit import Unit, add_machine, wait_for

_GOAL = 2.0
_OUTAGES: dict[str, Fault] = {
    'a reboot': faults.rebooted_with_late_agent,
    "the controller's absence": faults.controller_away,
}


class Recovery:
    def __init__(self, juju: jubilant.Juju) -> None:
        self._juju = juju
        self._seconds: dict[str, list[float]] = {}

    def run(self, rounds: int) -> None:
        unit = Unit(self._juju, 'recovering', *add_machine(self._juju))
        try:
            unit.deploy()
            unit.settle()
            figure = "A refresh's last hook to the last kick's end"
            self._seconds[figure] = [_after_refresh(unit) for _ in range(rounds)]
            for cause, fault in _OUTAGES.items():
                figure = f"The agent's return from {cause} to the kick's end"
                self._seconds[figure] = [_after_outage(unit, fault) for _ in range(rounds)]
        finally:
            unit.sh.close()

    def rows(self) -> Iterator[Row]:
        for figure, samples in self._seconds.items():
            note = f'the worst of {len(samples)}; the median is {statistics.median(samples):.2f} s'
            yield Row(figure, max(samples), 's', _GOAL, note, samples)


def _after_refresh(unit: Unit) -> float:
    unit.forget()
    with faults.kick_in_flight(unit):
        unit.refresh()
        unit.change()
    faults.await_refresh(unit, 0)
    unit.settle()
    return _last_end(unit, None) - _last_end(unit, 'config-changed')


def _after_outage(unit: Unit, fault: Fault) -> float:
    unit.forget()
    with fault(unit):
        unit.change()
        unit.await_summary('agent unreachable')
    wait_for('a kick', unit.kicks)
    unit.settle()
    returned = float(unit.sh('stat --format=%.6Z "$1/../run.socket"', unit.charm_folder))
    return _last_end(unit, 'kick') - returned


def _last_end(unit: Unit, name: str | None) -> float:
    return max(each.ended for each in unit.dispatches(name) if each.ended)
