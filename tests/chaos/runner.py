"""Runs bursts on one unit, and checks that it and a neighbour on its machine both recover."""

from __future__ import annotations

import contextlib
import time
from typing import NamedTuple

import jubilant

from .plan import Burst
from .shell import ShellError
from .unit import Unit, wait_for


class Outcome(NamedTuple):
    burst: Burst
    recovery: float | None
    """Seconds from the end of the last fault until the status was correct and stayed so."""
    diagnostics: str = ''
    """Why there was no recovery."""


class BurstRunner:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._units = (unit, unit.neighbour(f'{unit.app}-next-door'))

    def deploy(self) -> None:
        for unit in self._units:
            unit.deploy()
        self._await_recovery()

    def run(self, burst: Burst) -> Outcome:
        try:
            with contextlib.ExitStack() as active_faults:
                for step in burst:
                    if step.fault:
                        active_faults.enter_context(step.fault(self._unit))
                    if step.change:
                        step.change(self._unit)
                    time.sleep(step.pause)
            return Outcome(burst, self._await_recovery())
        except (TimeoutError, ShellError, jubilant.CLIError) as error:
            diagnostics = '\n'.join([str(error), *(unit.diagnostics() for unit in self._units)])
        for unit in self._units:
            unit.reinstall_service()
        with contextlib.suppress(TimeoutError):  # Then the next burst will fail too.
            self._await_recovery()
        return Outcome(burst, None, diagnostics)

    def _await_recovery(self) -> float:
        began = time.monotonic()
        correct_since: float | None = None

        def has_recovered() -> bool:
            nonlocal correct_since
            idle = correct_since is not None and all(unit.is_idle() for unit in self._units)
            if not all(unit.has_correct_status() for unit in self._units):
                correct_since = None
            elif correct_since is None:
                correct_since = time.monotonic()
            return idle and correct_since is not None

        wait_for('the status to be correct and the units idle', has_recovered)
        assert correct_since is not None
        return correct_since - began
