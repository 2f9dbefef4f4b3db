"""One machine's share of a run: a unit to mistreat, and a neighbour that must stay right too."""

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
    """Seconds from the end of the last fault until the status was right for good."""
    evidence: str = ''
    """Why there was no recovery."""


class Lane:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._units = (unit, unit.neighbour(f'{unit.app}-next-door'))

    def deploy(self) -> None:
        for unit in self._units:
            unit.deploy()
        self._await_recovery()

    def play(self, burst: Burst) -> Outcome:
        try:
            with contextlib.ExitStack() as lasting:
                for step in burst:
                    if step.fault:
                        lasting.enter_context(step.fault(self._unit))
                    if step.change:
                        step.change(self._unit)
                    time.sleep(step.pause)
            return Outcome(burst, self._await_recovery())
        except (TimeoutError, ShellError, jubilant.CLIError) as error:
            evidence = '\n'.join([str(error), *(unit.account() for unit in self._units)])
        for unit in self._units:
            unit.start_over()
        with contextlib.suppress(TimeoutError):  # Then the next burst will fail too.
            self._await_recovery()
        return Outcome(burst, None, evidence)

    def _await_recovery(self) -> float:
        began = time.monotonic()
        right_since: float | None = None

        def has_recovered() -> bool:
            nonlocal right_since
            at_rest = right_since is not None and all(unit.is_at_rest() for unit in self._units)
            if not all(unit.is_right() for unit in self._units):
                right_since = None
            elif right_since is None:
                right_since = time.monotonic()
            return at_rest and right_since is not None

        wait_for('the status to be right and the units at rest', has_recovered)
        assert right_since is not None
        return right_since - began
