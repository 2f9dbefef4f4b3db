"""The runs of a one-shot service, or of a template's instances. No I/O.

systemd unloads most one-shots as soon as they end, and then knows nothing of them. So a run's
result is taken from the signal that ends it, and kept.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..._files import DAMAGE
from .conditions import ACTIVE

# Results of a start job that leave no trace on its unit.
_REFUSALS = ('dependency', 'assert')
# Values of ExecMainCode: CLD_EXITED, and then CLD_KILLED and CLD_DUMPED.
_SIGN_OF_STATUS = {1: 1, 2: -1, 3: -1}
_MAX_FAILED = 100


class Run(NamedTuple):
    unit: str
    id: str
    """systemd's invocation ID. A start that was refused has none, and goes by its job's number."""
    result: str
    exit_status: int | None = None
    """Negative for a signal."""

    @property
    def has_succeeded(self) -> bool:
        return self.result == 'success'

    @property
    def phrase(self) -> str:
        if self.has_succeeded:
            return 'has succeeded'
        if self.result == 'unknown':
            return 'has ended, and its result is unknown'
        if self.result == 'exit-code' and self.exit_status:
            return f'has failed with exit status {self.exit_status}'
        return 'was stopped' if self.result == 'canceled' else f'has failed ({self.result})'


class Runs:
    def __init__(self) -> None:
        self.last: Run | None = None
        self.failed: dict[str, Run] = {}
        """The latest run of each unit, if that failed."""
        self.begun: dict[str, str] = {}
        """The ID of each unit's run that has not been seen to end."""
        self.known_until = 0.0
        """By the wall clock. What began before this is no news."""
        self._waiting: set[str] = set()  # For a job's turn, or for an automatic restart.
        self._ended_jobs: dict[str, int] = {}  # A job outlasts its run by one signal.
        self._canceled: set[str] = set()
        # Kept apart from the last run, whose unknown result may yet turn out to be a success.
        self._earlier_failure: Run | None = None

    @property
    def last_failure(self) -> Run | None:
        """The latest run that did not succeed, however many have since."""
        return self.last if self.last and not self.last.has_succeeded else self._earlier_failure

    @property
    def under_way(self) -> set[str]:
        return self._waiting | self.begun.keys()

    def take(self, unit: str, properties: Mapping[str, Any], *, since: float) -> None:
        """Take a signal or an answer. A run that was not seen going counts if it began `since`."""
        state, result = properties['ActiveState'], properties['Result']
        run, job = bytes(properties['InvocationID']).hex(), properties['Job'][0]
        began = properties['InactiveExitTimestampMonotonic']
        will_retry = 'auto-restart' in properties['SubState']
        is_begun = bool(run) and self.begun.get(unit) == run
        if state == 'deactivating' or (state == 'activating' and not will_retry):
            # The stop of one that has remained active is no run.
            has_been_active = properties['ActiveEnterTimestampMonotonic'] >= began
            if run and (state == 'activating' or not has_been_active):
                self.begun[unit] = run
        elif result == 'start-limit-hit' and state == 'failed' and not is_begun:
            if job:
                self._ended_jobs[unit] = job
                self.end(Run(unit, f'job-{job}', result))
        elif is_begun or (run and not job and properties['InactiveExitTimestamp'] / 1e6 > since):
            self._ended_jobs[unit], self.begun[unit] = job, run
            self.end(Run(unit, run, result, _exit_status(properties)))
        if not job:
            self._ended_jobs.pop(unit, None)
        is_queued = job and job != self._ended_jobs.get(unit) and state not in ACTIVE
        (self._waiting.add if is_queued or will_retry else self._waiting.discard)(unit)

    def take_job_end(self, unit: str, job: int, result: str) -> None:
        if result == 'canceled' and unit in self.begun:
            self._canceled.add(unit)
        elif result in _REFUSALS and unit not in self.begun:
            self._waiting.discard(unit)
            self.end(Run(unit, f'job-{job}', result))

    def end(self, run: Run) -> None:
        if self.begun.get(run.unit) == run.id:
            del self.begun[run.unit]
            if run.unit in self._canceled and run.has_succeeded:  # It exited with 0 at SIGTERM.
                run = run._replace(result='canceled')
            self._canceled.discard(run.unit)
        is_known = self.last and self.last.id == run.id and self.last.result != 'unknown'
        if is_known or run.result == 'exec-condition':  # That was skipped, and did not run.
            return
        if self.last and self.last.id != run.id:
            self._earlier_failure = self.last_failure
        self.last, self.known_until = run, time.time()
        self.failed.pop(run.unit, None)
        if not run.has_succeeded:
            self.failed[run.unit] = run
        if len(self.failed) > _MAX_FAILED:
            del self.failed[next(iter(self.failed))]

    def note_unloaded(self, unit: str) -> None:
        self._waiting.discard(unit)

    def saved(self) -> dict[str, Any]:
        return {
            'last': self.last and list(self.last),
            'failed': [list(run) for run in self.failed.values()],
            'earlier_failure': self._earlier_failure and list(self._earlier_failure),
            'begun': dict(self.begun),
            'known_until': self.known_until,
        }

    def restore(self, saved: Mapping[str, Any]) -> None:
        with contextlib.suppress(*DAMAGE):
            self.known_until = float(saved['known_until'])
            self.last = _restored(*saved['last']) if saved['last'] else None
            self.failed = {str(each[0]): _restored(*each) for each in saved['failed']}
            self.begun = {str(unit): str(run) for unit, run in saved['begun'].items()}
            earlier = saved.get('earlier_failure')
            self._earlier_failure = _restored(*earlier) if earlier else None


def _restored(unit: object, run: object, result: object, status: int | None) -> Run:
    return Run(str(unit), str(run), str(result), None if status is None else int(status))


def _exit_status(properties: Mapping[str, Any]) -> int | None:
    """Return the main command's, unless it did not run or another command failed."""
    sign, status = _SIGN_OF_STATUS.get(properties['ExecMainCode']), properties['ExecMainStatus']
    return sign * status if sign and (status or properties['Result'] == 'success') else None
