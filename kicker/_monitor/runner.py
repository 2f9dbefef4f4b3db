"""Decides when one watch is probed.

- One probe runs at a time, and each ends in one report, at its timeout at the latest.
- A hint is never lost: a probe begins after it.
- Whatever a probe raises becomes a reading.
"""

from __future__ import annotations

import asyncio
import contextlib
import importlib
import math
import time
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, TypeVar

from .._kinds import KINDS
from .._probes.base import Host, Probe, ProbeError, TooLargeError
from .._reading import Reading
from .._tasks import Tasks, log_bug, wait_until_set
from .._text import describe
from .._threads import Threads
from .._unit_events import UnitEvent, UnitState
from .._watches.base import Watch
from .debounce import Debouncer
from .schedule import DEFER_GAP, WAIT_GAP, Schedule

T = TypeVar('T')


def create_probe(watch: Watch, host: Host) -> Probe:
    _, probe = KINDS[watch._kind]
    module, name = probe.split(':')
    return getattr(importlib.import_module(f'kicker._probes.{module}'), name)(watch, host)


class Runner:
    """Runs one watch, and is its probe's `Host`."""

    def __init__(
        self, watch: Watch, report: Callable[[Reading], None], shared: Callable[[type[Any]], Any]
    ) -> None:
        self._watch = watch
        self._report = report
        self._shared = shared
        self._turns: asyncio.Lock = shared(asyncio.Lock)
        self._debouncer = Debouncer(watch, self._send)
        self._schedule = Schedule(watch.period)
        self._probe: Probe | None = None
        self._attempt: asyncio.Task[None] | None = None
        self._wake = asyncio.Event()
        self._checks: list[asyncio.Future[None]] = []  # Answered by the running attempt.
        self._waiting_checks: dict[asyncio.Future[None], float] = {}  # With their deadlines.
        self._waiters: dict[asyncio.Future[None], tuple[float, float | None]] = {}
        self._awaited_since: float | None = None  # Until the watch is ready.
        self._stopped = False
        self._tasks, self._cleanup = Tasks(), contextlib.ExitStack()
        self.timeout = watch.timeout
        self.in_thread = Threads().run
        self._unit_sources: list[Callable[[], Mapping[str, UnitState]]] = []
        self.on_unit_event: Callable[[UnitEvent], None] = lambda event: None
        self.was_intended: Callable[[float], Callable[[], bool | None]] = lambda _: lambda: False
        self.details = ''
        """What the latest probe left to explain its failure, such as a traceback."""

    async def run(self) -> None:
        """Probe until `stop` is called, and then release what the probe holds."""
        with self._cleanup:
            try:
                self._follow_wake_on()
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
        self._answer_waiters()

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

    def next_report(self, waited: float, period: float | None) -> asyncio.Future[None]:
        """Probe early, for somebody who has waited so long. The future is done after a report."""
        done = asyncio.get_running_loop().create_future()
        self._waiters[done] = time.monotonic() - waited, period
        done.add_done_callback(self._waiters.pop)
        self._wake.set()
        return done

    def hurry(self) -> None:
        """Probe early until the watch is ready."""
        self._awaited_since = self._awaited_since or time.monotonic()
        self._wake.set()

    def units(self) -> dict[str, UnitState]:
        """Return the systemd units that the watch follows, those of its `wake_on` too."""
        return {name: state for source in self._unit_sources for name, state in source().items()}

    def forget(self, name: str) -> bool:
        return self._probe is not None and self._probe.forget(name)

    def note_intended_stop(self, service: str) -> None:
        if self._probe:
            self._probe.note_intended_stop(service)

    @property
    def awaits_stable(self) -> bool:
        """Whether the source passes, but has not for as long as `stable` asks."""
        return self._debouncer.stable_at < math.inf

    @property
    def is_provisional(self) -> bool:
        return self._debouncer.is_provisional

    @property
    def checking(self) -> bool:
        return bool(self._checks)

    def hint(self, delay: float = 0.0) -> None:
        self._schedule.hint(time.monotonic(), delay)
        self._wake.set()

    def push(self, reading: Reading) -> None:
        if self._probe and not self._stopped:
            self._debouncer.take(reading, at=time.monotonic(), debounce=self._probe.debounce)
            self._wake.set()  # The next probe may now be due sooner.

    def follow_units(self, states: Callable[[], Mapping[str, UnitState]]) -> None:
        self._unit_sources.append(states)

    def announce(self, event: UnitEvent) -> None:
        if not self._stopped:
            self.on_unit_event(event)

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

    def _follow_wake_on(self) -> None:
        def on_change() -> None:
            self._schedule.wake(time.monotonic())
            self._wake.set()

        if self._watch.wake_on:
            from . import wake

            wake.follow(self, self._watch.wake_on, on_change)

    def _due(self) -> float:
        probe, failing = self._probe or Probe, self._debouncer.failures > 0
        interval = self._probe.interval(not failing) if self._probe else math.inf
        due = self._schedule.due(
            failing=failing, eager=probe.eager, interval=interval, min_gap=probe.min_gap
        )
        # The period of a pushed watch is only a safety net, and too long to count failures by.
        retry_at = self._debouncer.retry_at if probe.pushed or self._watch.wake_on else math.inf
        waits = [(*wait, WAIT_GAP) for waiter, wait in self._waiters.items() if not waiter.done()]
        if self._awaited_since is not None:
            waits.append((self._awaited_since, None, DEFER_GAP))
        for since, period, gap in waits if self._probe and not probe.pushed else ():
            due = min(
                due, self._schedule.due_while_awaited(since, period, max(gap, probe.min_gap))
            )
        return min(due, retry_at, self._debouncer.stable_at)

    async def _wait_until_due(self) -> bool:
        while not self._stopped and not self._waiting_checks:
            if (delay := self._due() - time.monotonic()) <= 0:
                # Hundreds of watches may start together, or retry together.
                if not self._schedule.hinted and (self._debouncer.failures or not self._probe):
                    await self.take_turn()
                break
            self._wake.clear()
            await wait_until_set(self._wake, delay)
        return not self._stopped

    async def _probe_once(self) -> None:
        now = time.monotonic()
        self._schedule.begin(now, (self._probe or Probe).min_gap)
        # A check's time ran while it waited, but a probe with none left would prove nothing.
        left = min(self._waiting_checks.values(), default=now + self.timeout) - now
        self._checks, self._waiting_checks = list(self._waiting_checks), {}
        attempt = self._attempt = self.spawn(self._read())
        await asyncio.wait([attempt], timeout=max(left, self.timeout / 4))
        if not attempt.done():
            await self.take_turn()
        if attempt.cancel():
            self._take(self._explain(TimeoutError()), TimeoutError())
            await asyncio.wait([attempt])
        self._answer_checks()

    async def _read(self) -> None:
        try:
            self._probe = self._probe or create_probe(self._watch, self)
            reading = await self._probe.read()
        except Exception as error:
            self._take(self._explain(error), error)
        else:
            self._take(reading)  # In this task, so that no later push can overtake it.

    def _explain(self, error: Exception) -> Reading:
        if not isinstance(error, OSError | ProbeError):
            log_bug(error)
        if self._probe is None:
            return Reading('unknown', f'cannot start the watch: {describe(error)}')
        return self._probe.failed(error)

    def _take(self, reading: Reading, error: Exception | None = None) -> None:
        if not self._stopped:
            # A source that was too busy to answer will not say when it no longer is.
            is_unanswered = reading.state == 'unknown' or isinstance(error, TimeoutError)
            retry = is_unanswered and not isinstance(error, TooLargeError)
            probe = self._probe or Probe
            retry &= probe.pushed and not probe.plans_retries
            self._schedule.end(time.monotonic(), retry=retry)
            self.details = self._probe.details() if self._probe and not reading.ready else ''
            began, debounce = self._schedule.began, (self._probe or Probe).debounce
            self._debouncer.take(reading, at=began, debounce=debounce, forced=self.checking)

    def _send(self, reading: Reading) -> None:
        try:
            self._report(reading)
        except Exception as error:  # The caller's bug must not end the watch.
            log_bug(error)
        if reading.ready:
            self._awaited_since = None
        self._answer_waiters()

    def _answer_waiters(self) -> None:
        for waiter in self._waiters:
            if not waiter.done():
                waiter.set_result(None)

    def _answer_checks(self) -> None:
        while self._checks:
            if not (check := self._checks.pop(0)).done():
                check.set_result(None)
