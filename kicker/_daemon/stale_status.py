"""Has the unit's status say that it may be stale, for as long as kicks fail.

The mark is added and removed by a command of its own. The failed kick could not do it: Juju
repeats its first answer to `status-get`, so that would overwrite a status set since.
In between, the library keeps the mark on whatever the charm sets.
"""

from __future__ import annotations

import contextlib
import math
import random
import sys
from collections.abc import Callable, Hashable
from pathlib import Path

from .. import _phase
from .._clock import uptime
from .._delivery.courier import Acknowledgement, Courier, Failure
from .._paths import Paths
from .routes import StatusRoute

# A failure that a quick retry cures is not worth two entries in the status history. Nor is one
# that a user's notice causes, which the third try leaves out.
_FAILURES_BEFORE_MARK = 3
_SLOW_FAILURE = 3.0


class StaleStatus:
    def __init__(self, paths: Paths, charm_folder: Path, wake: Callable[[], None]) -> None:
        self._flag = paths.stale_flag
        self._charm_folder = charm_folder
        self.route = _MarkRoute(paths, charm_folder, wake)
        self._ledger = self.route.ledger
        self.courier = Courier(self._ledger, self.route, uptime, random.Random(), self._on_outcome)
        self._failures = 0
        if self._flag.exists():  # It stands until this daemon has seen a kick end.
            self.route.change = None

    @property
    def may_show(self) -> bool:
        """Whether the status may have the mark, which then nobody else would remove."""
        return self._flag.exists() and self._charm_folder.exists()

    def note_kick(self, outcome: Acknowledgement | Failure, lock_time: float) -> None:
        if isinstance(outcome, Acknowledgement):
            self._failures = 0
            self._ask_for('remove')
        elif outcome.needs_attention:
            self._failures += 1
            if self._failures >= _FAILURES_BEFORE_MARK or lock_time >= _SLOW_FAILURE:
                with contextlib.suppress(OSError):  # Hooks add the mark if no command can run.
                    self._flag.touch(0o600)
                self._ask_for('add')

    def step(self) -> float:
        """Do what is due, and return when to be called again at the latest."""
        if self.route.change != 'remove':
            # The new revision may have no Kicker, and then no kick would ever succeed.
            if _phase.awaits_first_hook(self._charm_folder):
                self._ask_for('remove')
        elif self._ledger.wanted_at() == math.inf:
            return math.inf
        return self.courier.step()

    def _ask_for(self, change: str) -> None:
        if change != self.route.change:
            self.route.change = change
            self._ledger.mark_all_changed()

    def _on_outcome(self, outcome: Acknowledgement | Failure) -> None:
        if isinstance(outcome, Failure) and outcome.kind == 'held':
            self.route.was_held(outcome.reason)


class _MarkRoute(StatusRoute):
    _shell_files = (*StatusRoute._shell_files, 'kick_mark.sh')

    def __init__(self, paths: Paths, charm_folder: Path, wake: Callable[[], None]) -> None:
        super().__init__(paths, charm_folder, wake)
        self.change: str | None = 'remove'
        """The last that was asked for."""

    def charm(self) -> Hashable:
        """A command that waits is withdrawn once it would do what is no longer wanted."""
        return super().charm(), self.change

    def _phase_hold(self) -> str | None:
        return 'the charm is being refreshed' if _phase.is_unpacking(self._charm_folder) else None

    def _script(self, call: str, **variables: object) -> str:
        return super()._script(
            call,
            python=sys.executable,
            code=Path(__file__).resolve().parents[2],
            flag=self._paths.stale_flag,
            change=self.change,
            **variables,
        )
