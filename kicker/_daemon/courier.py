"""When to kick, and what to do about a kick that does not come back.

- One kick is in flight at a time, and a gap follows each.
- A kick counts only when it is acknowledged. Anything else is tried again, with backoff.
- The backoff ends early on news, on the agent's return and after a real hook.
- A kick that waits too long, or that a refresh may have swallowed, is withdrawn and replaced.

All I/O is behind `Route`, so that this can be simulated.
"""

from __future__ import annotations

import dataclasses
import math
import random
from collections.abc import Callable, Hashable, Mapping
from typing import Literal, NamedTuple, Protocol

from .._settings import DEFAULT_HANDLER_TIMEOUT
from . import pacing
from .ledger import Ledger

# While a kick is held, in flight or failing, look this often for what would change that.
LOOK_PERIOD = 0.25

# A kick can be lost without a sign, but an install hook can also hold the lock for many minutes,
# and each kick given up on still has to be run by Juju. So patience doubles.
FIRST_PATIENCE = 60.0
MAX_PATIENCE = 600.0

# The kick's shell ends the handler at its limit. This is for the shell and the commit after that.
RUN_GRACE = 30.0

Trouble = Literal['held', 'no-client', 'agent-unreachable', 'handler-failing']


class Acknowledgement(NamedTuple):
    generation: int
    notices: Mapping[str, int]
    remarks: frozenset[str] = frozenset()


class Failure(NamedTuple):
    trouble: Trouble
    reason: str


class Kick(Protocol):
    def outcome(self) -> Acknowledgement | Failure | None:
        """Return how it ended, or None while it is under way."""

    def has_begun(self) -> bool:
        """Say whether it got the machine lock."""
        ...

    def withdraw(self) -> bool:
        """Make sure that it never reaches the charm. False if it has begun."""
        ...

    def abandon(self) -> None:
        """Stop waiting for it."""


class Route(Protocol):
    def hold(self) -> str | None:
        """Say why no kick may be sent now."""

    def agent(self) -> Hashable | None:
        """Return a value that changes when the unit's agent starts anew; None if it is away."""

    def charm(self) -> Hashable:
        """Return a value that changes when the charm is refreshed."""
        ...

    def send(self, handler_timeout: float) -> Kick: ...


class Verdict(NamedTuple):
    state: Literal['up-to-date', 'pending', 'paused', 'waiting-for-lock', 'running'] | Trouble
    reason: str
    since: float | None = None


@dataclasses.dataclass
class _Flight:
    kick: Kick
    charm: Hashable
    give_up_at: float
    begun_at: float | None = None


class Courier:
    def __init__(
        self,
        ledger: Ledger,
        route: Route,
        clock: Callable[[], float],
        rng: random.Random,
        on_outcome: Callable[[Acknowledgement | Failure], None],
    ) -> None:
        """`on_outcome` is called before the ledger is paid, so it can see what was owed."""
        self._ledger = ledger
        self._route = route
        self._clock = clock
        self._rng = rng
        self._on_outcome = on_outcome
        self._gap = pacing.Gap()
        self._flight: _Flight | None = None
        self._gap_ends = self._backoff_ends = -math.inf
        self._patience = FIRST_PATIENCE
        self._waiting_since: float | None = None
        self._failing_since = 0.0
        self._held: str | None = None
        self._tried_generation = 0
        self._tried_agent: Hashable | None = None
        self.handler_timeout = DEFAULT_HANDLER_TIMEOUT
        self.failure: Failure | None = None  # The last one, until a kick is acknowledged.
        self.failures = 0
        self.kicks = 0

    def step(self) -> float:
        """Do what is due, and return when to be called again at the latest."""
        if self._flight:
            self._follow(self._flight)
        now = self._clock()
        if self._flight:
            return now + LOOK_PERIOD
        self._held = None
        wanted_at = self._ledger.wanted_at()
        if wanted_at == math.inf or self._ledger.paused_until is not None:
            self._waiting_since = None
            return math.inf
        allowed_at = max(wanted_at, self._gap_ends, self._retry_at())
        if allowed_at > now:
            return min(allowed_at, now + LOOK_PERIOD)
        self._held = self._route.hold()
        if not self._held:
            self._send(now)
        return now + LOOK_PERIOD

    def end_backoff(self) -> None:
        """Try again soon, as after a real hook: it may have cured the handler."""
        self._backoff_ends = -math.inf

    def verdict(self) -> Verdict:
        if self._ledger.paused_until is not None:
            return Verdict('paused', 'kicks are paused')
        if self._held:
            return Verdict('held', self._held)
        if self.failure and not self._is_stuck_in_queue():
            return Verdict(*self.failure, self._failing_since)
        if self._flight and self._flight.begun_at is not None:
            return Verdict('running', 'the charm is handling a kick', self._flight.begun_at)
        if self._waiting_since is not None:
            return Verdict('waiting-for-lock', 'waiting for the machine lock', self._waiting_since)
        if self._ledger.wanted_at() < math.inf:
            return Verdict('pending', 'a kick is about to be sent')
        return Verdict('up-to-date', 'up to date')

    def _is_stuck_in_queue(self) -> bool:
        return self._waiting_since is not None and self._clock() - self._waiting_since > 2.0

    def _retry_at(self) -> float:
        if not self.failure or self._route.agent() not in (None, self._tried_agent):
            return -math.inf
        return min(self._backoff_ends, self._ledger.wanted_at(newer_than=self._tried_generation))

    def _send(self, now: float) -> None:
        if self._ledger.wanted_at(newer_than=self._tried_generation, timers=False) < math.inf:
            self._gap.count_kick(now)  # Retries have their backoff, and timers were asked for.
        # Both are noted first, so that a change during the attempt is seen as one.
        self._tried_agent = self._route.agent()
        charm = self._route.charm()
        self._tried_generation = self._ledger.generation
        self._flight = _Flight(self._route.send(self.handler_timeout), charm, now + self._patience)
        self.kicks += 1
        if self._waiting_since is None:
            self._waiting_since = now

    def _follow(self, flight: _Flight) -> None:
        now = self._clock()
        if (outcome := flight.kick.outcome()) is not None:
            self._land(outcome)
        elif flight.begun_at is not None:
            if now >= flight.give_up_at:
                flight.kick.abandon()
                self._land(Failure('agent-unreachable', 'Juju never reported the end of a kick'))
        elif flight.kick.has_begun():
            flight.begun_at = now
            flight.give_up_at = now + self.handler_timeout + RUN_GRACE
            self._waiting_since = None
        elif self._is_unwanted(flight, now) and flight.kick.withdraw():
            flight.kick.abandon()
            self._flight = None
            self._backoff_ends = -math.inf
            self._gap_ends = now + pacing.MIN_GAP
            if now >= flight.give_up_at:
                self._patience = min(MAX_PATIENCE, self._patience * 2)

    def _is_unwanted(self, flight: _Flight, now: float) -> bool:
        return (
            now >= flight.give_up_at
            or self._route.charm() != flight.charm
            or self._ledger.paused_until is not None
        )

    def _land(self, outcome: Acknowledgement | Failure) -> None:
        now = self._clock()
        self._flight = self._waiting_since = None
        self._patience = FIRST_PATIENCE
        self._gap_ends = now + self._gap.width(now)
        if isinstance(outcome, Acknowledgement):
            self._on_outcome(outcome)
            self._ledger.acknowledge(outcome.generation, outcome.notices)
            self.failure, self.failures = None, 0
            return
        if not self.failure:
            self._failing_since = now
        self.failure = outcome
        self.failures += 1
        self._backoff_ends = now + pacing.backoff(self.failures, self._rng)
        self._on_outcome(outcome)
