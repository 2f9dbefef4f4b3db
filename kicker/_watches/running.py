"""Decides when one watch is probed, and which of its readings count.

- One attempt runs at a time, and each ends in one report, by its deadline at the latest.
- A hint is never lost: an attempt begins after it.
- Whatever a probe raises becomes a reading.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from .._reading import Reading
from .._text import describe
from .attempt import Attempt
from .base import Watch
from .loop import NO_TIMER, log_bug
from .probe import Callback, Probe, ProbeError, SourceT
from .verdict import Verdict
from .workers import Lane

if TYPE_CHECKING:
    from .monitor import Monitor

# Hints are followed at once up to the burst, then at this pace: a file that is rewritten without
# pause costs a few percent of a core.
_HINT_BURST = 20
_HINT_GAP = 0.02
# An eager probe is repeated after this share of the time since its hint, which bounds how late
# it can be by that same share.
_EAGER_SHARE = 1 / 8
_EAGER_GAP = 0.05


class Running:
    """A watch that is being probed. Only `stop` and `check` may be called from other threads."""

    def __init__(self, monitor: Monitor, watch: Watch, report: Callable[[Reading], None]) -> None:
        self.loop = monitor.loop
        self._monitor = monitor
        self._watch = watch
        self._report = report
        self._verdict = Verdict(self.loop, watch.threshold, self._send)
        self._probe: Probe | None = None
        self._attempt: Attempt | None = None
        self._began = 0.0
        self._next = self._deadline = NO_TIMER
        self._hinted_for = math.inf
        self._hinted_at = -math.inf
        self._hints_paid_until = 0.0
        self._checks: list[Callback] = []  # Answered by the attempt that is running.
        self._later_checks: list[tuple[float, Callback]] = []
        self._stopped = False

    def stop(self) -> None:
        """Stop probing. Checks that still wait are told that they are done."""
        self._stopped = True
        self.loop.post(self.close)

    def check(self, done: Callback) -> None:
        """Probe afresh, whatever the threshold, and call `done` after the report."""
        if not self.loop.post(lambda: self._check(done)):
            done()

    def hint(self, delay: float = 0.0) -> None:
        now = self._hinted_at = time.monotonic()
        due = max(now + delay, self._hints_paid_until - _HINT_BURST * _HINT_GAP)
        self._hinted_for = min(self._hinted_for, due)
        if self._attempt is None:
            self._schedule()

    def push(self, reading: Reading) -> None:
        if self._probe and not self._stopped:
            self._verdict.take(reading, settle=self._probe.settle)
            if self._attempt is None:
                self._schedule()

    def shared(self, source: type[SourceT]) -> SourceT:
        return self._monitor.shared(source)

    def lane(self) -> Lane:
        return Lane(self.loop, self._monitor.workers)

    def begin(self, timeout: float | None = None) -> None:
        if self._stopped:
            return
        timeout = timeout or self._watch.timeout
        self._abandon()
        self._began = time.monotonic()
        if self._hinted_for < math.inf:
            self._hints_paid_until = max(self._hints_paid_until, self._began) + _HINT_GAP
            self._hinted_for = math.inf
        attempt = self._attempt = Attempt(timeout, fresh=bool(self._checks), on_outcome=self._end)
        self._deadline = self.loop.after(timeout, lambda: attempt.finish(TimeoutError()))
        try:
            self._probe = self._probe or self._watch._probe(self)
            self._probe.begin(attempt)
        except Exception as error:
            attempt.finish(error)

    def close(self) -> None:
        self._stopped = True
        self._abandon()
        self._verdict.close()
        self._monitor.forget(self)
        probe, self._probe = self._probe, None
        self._checks += [done for _, done in self._later_checks]
        self._later_checks = []
        self._answer_checks()
        if probe:
            probe.close()

    def _abandon(self) -> None:
        self._next.cancel()
        self._deadline.cancel()
        if self._attempt:
            self._attempt.end()
            self._attempt = None

    def _check(self, done: Callback) -> None:
        if self._stopped:
            done()
        elif self._checks:
            self._later_checks.append((time.monotonic(), done))
        else:
            self._checks.append(done)
            self.begin()

    def _end(self, outcome: Reading | Exception) -> None:
        self._abandon()
        reading = outcome if isinstance(outcome, Reading) else self._explain(outcome)
        settle = self._probe.settle if self._probe else 0.0
        self._verdict.take(reading, settle=settle, forced=bool(self._checks))
        self._answer_checks()
        if self._later_checks:
            waited = time.monotonic() - self._later_checks[0][0]
            self._checks = [done for _, done in self._later_checks]
            self._later_checks = []
            # Their time ran while they waited, but a probe with none left would prove nothing.
            self.begin(max(self._watch.timeout - waited, self._watch.timeout / 4))
        else:
            self._schedule()

    def _explain(self, error: Exception) -> Reading:
        if not isinstance(error, OSError | ProbeError):
            log_bug(error)
        if self._probe is None:
            return Reading('unknown', f'cannot start the watch: {describe(error)}')
        if isinstance(error, TimeoutError):
            return self._probe.timed_out(self._watch.timeout)
        return self._probe.failed(error)

    def _schedule(self) -> None:
        interval = self._watch.period
        if self._probe:
            interval = min(interval, self._probe.interval(self._verdict.passing))
            if self._probe.eager and not self._verdict.passing:
                since_hint = time.monotonic() - self._hinted_at
                interval = min(interval, max(_EAGER_GAP, since_hint * _EAGER_SHARE))
        due = min(self._began + interval, self._hinted_for)
        self._next.cancel()
        if not self._stopped:
            self._next = self.loop.after(due - time.monotonic(), self.begin)

    def _send(self, reading: Reading) -> None:
        if not self._stopped:
            _call_out(lambda: self._report(reading))

    def _answer_checks(self) -> None:
        checks, self._checks = self._checks, []
        for done in checks:
            _call_out(done)


def _call_out(callback: Callback) -> None:
    """Keep a caller's exception from leaving the watch with nothing scheduled."""
    try:
        callback()
    except Exception as error:
        log_bug(error)
