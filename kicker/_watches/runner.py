"""Decides when one watch is probed.

- One probe runs at a time, and each ends in one report, at its timeout at the latest.
- A hint is never lost: a probe begins after it.
- Whatever a probe raises becomes a reading.
"""

from __future__ import annotations

import asyncio
import contextlib
import math
import time
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from .._reading import Reading
from .._text import describe
from .base import Watch
from .debounce import Debouncer
from .probe import Probe, ProbeError
from .tasks import Tasks, log_bug, wait_until_set
from .threads import Threads

T = TypeVar('T')

# Hints are followed at once up to the burst, then one per gap. A file that is rewritten without
# pause then costs a few percent of a core.
_HINT_BURST = 20
_HINT_GAP = 0.02
# An eager probe is repeated after this share of the time since its hint, which bounds how late
# it can be by that same share.
_EAGER_SHARE = 1 / 8
_EAGER_GAP = 0.05


class Runner:
    """Runs one watch, and is its probe's `Host`."""

    def __init__(
        self, watch: Watch, report: Callable[[Reading], None], shared: Callable[[type[Any]], Any]
    ) -> None:
        self._watch = watch
        self._report = report
        self._shared = shared
        self._turns: asyncio.Lock = shared(asyncio.Lock)
        self._debouncer = Debouncer(watch.threshold, self._send)
        self._probe: Probe | None = None
        self._attempt: asyncio.Task[None] | None = None
        self._wake = asyncio.Event()
        self._began = self._hinted_at = self._hints_allowed_at = -math.inf
        self._hint_due = math.inf
        self._checks: list[asyncio.Future[None]] = []  # Answered by the running attempt.
        self._waiting_checks: dict[asyncio.Future[None], float] = {}  # With their deadlines.
        self._stopped = False
        self._tasks, self._cleanup = Tasks(), contextlib.ExitStack()
        self.timeout = watch.timeout
        self.in_thread = Threads().run

    async def run(self) -> None:
        """Probe until `stop` is called, and then release what the probe holds."""
        with self._cleanup:
            try:
                while await self._wait_until_due():
                    await self._probe_once()
            finally:
                self.stop()
                await self._tasks.wait()

    def stop(self) -> None:
        """Report nothing more, and answer the checks that wait."""
        if not self._stopped:
            self._stopped = True
            self._tasks.cancel()
            self._debouncer.cancel()
            self._wake.set()
        self._checks += self._waiting_checks
        self._answer_checks()

    def check(self) -> asyncio.Future[None]:
        """Probe afresh, whatever the threshold. The future is done after the report."""
        done = asyncio.get_running_loop().create_future()
        self._waiting_checks[done] = time.monotonic() + self.timeout
        if self._stopped:
            self.stop()
        elif self._attempt and not self.checking:
            self._attempt.cancel()
        self._wake.set()
        return done

    @property
    def checking(self) -> bool:
        return bool(self._checks)

    def hint(self, delay: float = 0.0) -> None:
        self._hinted_at = time.monotonic()
        self._hint_due = min(self._hint_due, max(self._hinted_at + delay, self._hints_allowed_at))
        self._wake.set()

    def push(self, reading: Reading) -> None:
        if self._probe and not self._stopped:
            self._debouncer.take(reading, debounce=self._probe.debounce)
            self._wake.set()  # The next probe may now be due sooner.

    def shared(self, source: type[T]) -> T:
        return self._shared(source)

    def spawn(self, coroutine: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = self._tasks.spawn(coroutine)
        if self._stopped:  # A shared source can call in until the cleanup has run.
            task.cancel()
        return task

    def on_close(self, callback: Callable[[], object]) -> None:
        self._cleanup.callback(callback)

    async def take_turn(self) -> None:
        async with self._turns:  # One caller passes for each iteration of the loop.
            await asyncio.sleep(0)

    def _due(self) -> float:
        interval, failing = self._watch.period, self._debouncer.failures > 0
        if self._probe:
            interval = min(interval, self._probe.interval(not failing))
            if self._probe.eager and failing:
                since_hint = max(0.0, self._began - self._hinted_at)
                interval = min(interval, max(_EAGER_GAP, since_hint * _EAGER_SHARE))
        return min(self._began + interval, self._hint_due)

    async def _wait_until_due(self) -> bool:
        while not self._stopped and not self._waiting_checks:
            if (delay := self._due() - time.monotonic()) <= 0:
                # Hundreds of watches may start together, or retry together.
                if self._hint_due == math.inf and (self._debouncer.failures or not self._probe):
                    await self.take_turn()
                break
            self._wake.clear()
            await wait_until_set(self._wake, delay)
        return not self._stopped

    async def _probe_once(self) -> None:
        now = self._began = time.monotonic()
        if self._hint_due < math.inf:
            earliest = max(self._hints_allowed_at, now - _HINT_BURST * _HINT_GAP)
            self._hints_allowed_at, self._hint_due = earliest + _HINT_GAP, math.inf
        # A check's time ran while it waited, but a probe with none left would prove nothing.
        left = min(self._waiting_checks.values(), default=now + self.timeout) - now
        self._checks, self._waiting_checks = list(self._waiting_checks), {}
        attempt = self._attempt = self.spawn(self._read())
        await asyncio.wait([attempt], timeout=max(left, self.timeout / 4))
        if not attempt.done():
            await self.take_turn()
        if attempt.cancel():
            self._take(self._explain(TimeoutError()))
            await asyncio.wait([attempt])
        self._answer_checks()

    async def _read(self) -> None:
        try:
            self._probe = self._probe or self._watch._probe(self)
            reading = await self._probe.read()
        except Exception as error:
            reading = self._explain(error)
        self._take(reading)  # In this task, so that no later push can overtake it.

    def _explain(self, error: Exception) -> Reading:
        if not isinstance(error, OSError | ProbeError):
            log_bug(error)
        if self._probe is None:
            return Reading('unknown', f'cannot start the watch: {describe(error)}')
        return self._probe.failed(error)

    def _take(self, reading: Reading) -> None:
        if not self._stopped:
            debounce = self._probe.debounce if self._probe else 0.0
            self._debouncer.take(reading, debounce=debounce, forced=self.checking)

    def _send(self, reading: Reading) -> None:
        try:
            self._report(reading)
        except Exception as error:  # The caller's bug must not end the watch.
            log_bug(error)

    def _answer_checks(self) -> None:
        while self._checks:
            if not (check := self._checks.pop(0)).done():
                check.set_result(None)
