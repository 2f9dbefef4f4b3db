"""Retry failed steps on a timer with backoff, and keep each cause for the status."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Protocol

import kicker

from .unit_state import UnitState

logger = logging.getLogger(__name__)

# A failed bootstrap or join resets k8sd, which is back within about this long.
FIRST_DELAY = 5.0
# Short, so that an operator who has fixed the cause soon sees the result.
LONGEST_DELAY = 120.0

_TIMER_PREFIX = 'retry-'
_MAX_CAUSE = 300


class StepError(Exception):
    """A step failed for a reason outside the charm. The message is fit for a status."""


class BlockingError(StepError):
    """Only an operator can fix the cause, and the message says how."""


class Repair(Protocol):
    def __call__(self, *, restart_anyway: bool) -> None: ...


class Retries:
    def __init__(self, state: UnitState, timers: kicker.Kicker) -> None:
        self._failures = state.failures
        self._timers = timers

    def causes(self) -> dict[str, str]:
        return {step: failure['cause'] for step, failure in self._failures.items()}

    def blocking_causes(self) -> list[str]:
        return [failure['cause'] for failure in self._failures.values() if failure['blocks']]

    def last_error(self, step: str) -> StepError | None:
        if failure := self._failures.get(step):
            return (BlockingError if failure['blocks'] else StepError)(failure['cause'])
        return None

    def has_failed(self, step: str) -> bool:
        return step in self._failures

    def in_backoff(self, step: str) -> bool:
        return step in self._failures and self._failures[step]['held']

    def attempt(self, step: str, action: Callable[[], object]) -> None:
        """Run the step, unless it has failed and its timer has not fired since."""
        if self.in_backoff(step):
            return
        try:
            action()
        except StepError as error:
            self.fail(step, error)
        else:
            self.forget(step)

    def repair(self, step: str, action: Repair) -> None:
        """Attempt a step that edits a file and restarts a service.

        A retry restarts the service even if the file is correct, since the restart may have
        failed.
        """
        self.attempt(step, lambda: action(restart_anyway=self.has_failed(step)))

    def fail(self, step: str, error: StepError) -> None:
        count = self._failures[step]['count'] + 1 if step in self._failures else 1
        logger.warning('%s (try %d)', error, count)
        self._failures[step] = {
            'cause': one_line(str(error)),
            'count': count,
            'held': True,
            'blocks': isinstance(error, BlockingError),
        }
        self._schedule(step)

    def forget(self, step: str) -> None:
        """Drop the failure of a step that has succeeded or is no longer needed."""
        if self._failures.pop(step, None):
            self._timers.cancel(_TIMER_PREFIX + step)

    def on_timer(self, name: str) -> None:
        step = name.removeprefix(_TIMER_PREFIX)
        if step in self._failures:
            self._failures[step]['held'] = False
        elif step != name:
            self._timers.cancel(name)  # The earlier cancel was lost in a refused commit.

    def clear_backoffs(self) -> None:
        for failure in self._failures.values():
            failure['held'] = False

    def schedule_all(self) -> None:
        """Schedule every retry again: a refused commit keeps the failure but drops its timer."""
        for step in self._failures:
            self._schedule(step)

    def _schedule(self, step: str) -> None:
        doublings = min(self._failures[step]['count'] - 1, 10)
        delay = min(FIRST_DELAY * 2**doublings, LONGEST_DELAY)
        self._timers.schedule(_TIMER_PREFIX + step, every=delay)


def one_line(text: str) -> str:
    """Make a cause printable and short. Go puts the root of an error last, so keep both ends."""
    text = ''.join(c for c in ' '.join(text.split()) if c.isprintable())
    if len(text) > _MAX_CAUSE:
        text = f'{text[: _MAX_CAUSE // 2]}…{text[-_MAX_CAUSE // 2 :]}'
    return text
