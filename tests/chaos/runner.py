"""Runs bursts on one machine, and checks that all of its units recover unharmed."""

from __future__ import annotations

import abc
import contextlib
import itertools
import time
from collections.abc import Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

import jubilant

from .kicker_unit import KickerUnit
from .plan import Burst
from .shell import ShellError
from .unit import Unit
from .waiting import wait_for

U = TypeVar('U', bound=KickerUnit)


class Outcome(NamedTuple):
    burst: Burst
    recovery: float | None
    """Seconds from the end of the last fault until the status was correct and stayed so."""
    harm: Sequence[str] = ()
    """What kicks did that they must never do."""
    diagnostics: str = ''


class BurstRunner(abc.ABC, Generic[U]):
    def __init__(self, units: Sequence[U], targets: Iterator[U]) -> None:
        """Each burst hits the next of `targets`."""
        self._units, self._targets = units, targets

    @abc.abstractmethod
    def deploy(self) -> None: ...

    def run(self, burst: Burst) -> Outcome:
        target = next(self._targets)
        try:
            with contextlib.ExitStack() as active_faults:
                for step in burst:
                    if step.fault:
                        active_faults.enter_context(step.fault(target))
                    if step.change:
                        step.change(target)
                    time.sleep(step.pause)
            recovery = self._await_recovery()
        except (TimeoutError, ShellError, jubilant.CLIError) as error:
            diagnostics = f'{error}\n{self._diagnostics(target)}'
        else:
            harm = self._new_harm(has_recovered=True)
            return Outcome(burst, recovery, harm, self._diagnostics(target) if harm else '')
        harm = self._new_harm(has_recovered=False)
        self._repair()
        with contextlib.suppress(TimeoutError):  # Then the next burst will fail too.
            self._await_recovery()
        return Outcome(burst, None, harm, diagnostics)

    def figures(self) -> list[str]:
        """Return lines about the whole run."""
        return []

    def _new_harm(self, *, has_recovered: bool) -> list[str]:
        return []

    @abc.abstractmethod
    def _repair(self) -> None:
        """After a failure, give the next burst a fair start."""

    def _diagnostics(self, target: U) -> str:
        reports = (unit.diagnostics() for unit in self._units)
        return '\n'.join([f'the faults hit {target.name}', *reports])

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


class LibraryRunner(BurstRunner[Unit]):
    """The faults hit one unit of the subject charm. A neighbour must recover too."""

    def __init__(self, unit: Unit) -> None:
        super().__init__((unit, unit.neighbour(f'{unit.app}-next-door')), itertools.repeat(unit))

    def deploy(self) -> None:
        for unit in self._units:
            unit.deploy()
        self._await_recovery()

    def _repair(self) -> None:
        for unit in self._units:
            unit.reinstall_service()
