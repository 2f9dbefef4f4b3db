"""When to kick, and what to do about a kick that does not come back.

- One kick is in flight at a time, and a gap follows each.
- A kick counts only when it is acknowledged. Anything else is tried again, with backoff.
- The backoff ends early on a new change, on the agent's return and after a real hook.
- A kick has no deadline while it runs the charm's deferred events.
- A kick that waits too long, or that a refresh may have dropped, is withdrawn and replaced.

All I/O is behind `Route`, so that this can be simulated.
"""

from __future__ import annotations

import dataclasses
import math
import random
from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple, Protocol

from .._names import EVERY_KEY
from .._protocol.kick_output import HOOK_ERROR
from .._protocol.reports import DeliveryState, FailureKind
from .._protocol.settings import DEFAULT_HANDLER_TIMEOUT
from .._reading import Reading
from . import gaps
from .ledger import Ledger

# While a kick is held, in flight or failing, check this often whether that has changed.
POLL_PERIOD = 0.25

# A kick can be lost without a sign, but an install hook can also hold the lock for many minutes,
# and each kick given up on still has to be run by Juju. So this timeout doubles.
FIRST_LOCK_TIMEOUT = 60.0
MAX_LOCK_TIMEOUT = 600.0

# The kick's shell ends the handler at its limit. This is for the shell and the commit after that.
RUN_GRACE = 30.0

# A retry that has waited this long for the lock shows as waiting, and not as the last failure.
_STUCK_AFTER = 2.0


class Acknowledgement(NamedTuple):
    generation: int
    notices: Mapping[str, int]
    flags: frozenset[str] = frozenset()
    status: str | None = None
    """The unit's status, such as `active`, if the kick ran `update-status`."""
    refused: str = ''
    """What the hook wanted to do, such as `restart nginx`, if the guard ended it."""


class Wait(NamedTuple):
    until: float
    """Infinite while it is not known. A kick that has not begun is then withdrawn."""
    reason: str


class Failure(NamedTuple):
    kind: FailureKind
    reason: str

    @property
    def needs_attention(self) -> bool:
        """Whether to tell the charm. A hold passes, and an agent that runs a hook is back."""
        return self.kind in ('handler-failing', 'no-client')


DEFERRED_FIRST = Failure('held', 'deferred events went first')  # As the shell says it.


class Kick(Protocol):
    def outcome(self) -> Acknowledgement | Failure | None:
        """Return how it ended, or None while it is under way."""

    def has_begun(self) -> bool:
        """Say whether it got the machine lock."""
        ...

    def runs_deferred_events(self) -> bool: ...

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


class DeliveryStatus(NamedTuple):
    state: DeliveryState
    reason: str
    since: float | None = None


@dataclasses.dataclass
class _ActiveKick:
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
        """`on_outcome` is called before the ledger is cleared, so it can see what was pending."""
        self._ledger = ledger
        self._route = route
        self._clock = clock
        self._rng = rng
        self._on_outcome = on_outcome
        self._gap = gaps.Gap()
        self._active: _ActiveKick | None = None
        self._gap_ends = self._backoff_ends = -math.inf
        self._lock_timeout = FIRST_LOCK_TIMEOUT
        self._waiting_since: float | None = None
        self._failing_since = 0.0
        self._holds = 0
        self._held: str | None = None
        self._tried_generation = 0
        self._tried_agent: Hashable | None = None
        self.handler_timeout = DEFAULT_HANDLER_TIMEOUT
        self.failure: Failure | None = None  # The last one, until a kick is acknowledged.
        self.failures = 0
        self.kicks = 0
        self._wait: Wait | None = None

    def step(self, pace: Callable[[], Wait | None] = lambda: None) -> float:
        """Do what is due, and return when to be called again at the latest.

        `pace` says what holds up a kick. It is called once the last kick's outcome is taken.
        """
        if self._active:
            self._follow(self._active)
        wait = self._wait = pace()
        if self._active and self._active.begun_at is None:
            self._withdraw_if_unwanted(self._active)
        now = self._clock()
        if self._active:
            return now + POLL_PERIOD
        self._held = None
        if self.failure and self._ledger.wanted_at() == math.inf:
            # A hook cancelled the timer whose kick was failing, and may have published that
            # failure. One more kick corrects the status, and redoes leader work that was dropped.
            self.failure, self.failures = None, 0
            self._ledger.request_leader_work(EVERY_KEY)
            return now + gaps.MIN_GAP  # The pacer has yet to see that.
        wanted_at = self._ledger.wanted_at()
        if wanted_at == math.inf or self._ledger.paused_until is not None:
            self._waiting_since = None
            return math.inf
        allowed_at = max(wanted_at, self._gap_ends, self._retry_at(), wait.until if wait else now)
        if allowed_at > now:
            return min(allowed_at, now + POLL_PERIOD)
        self._held = self._route.hold()
        if not self._held:
            self._send(now)
        return now + POLL_PERIOD

    def end_backoff(self) -> None:
        """Try again soon, as after a real hook: it may have fixed what made the handler fail."""
        self._backoff_ends = -math.inf

    def withdraw(self) -> None:
        """Take back a kick that has not begun, since this courier will not be used again."""
        if self._active and self._active.kick.withdraw():
            self._active.kick.abandon()

    def status(self) -> DeliveryStatus:
        if self._ledger.paused_until is not None:
            return DeliveryStatus('paused', 'kicks are paused')
        if self._held:
            return DeliveryStatus('held', self._held)
        if self.failure and not self._is_stuck_in_queue() and not self._is_past_hold():
            return DeliveryStatus(*self.failure, self._failing_since)
        if self._active and self._active.begun_at is not None:
            return DeliveryStatus('running', 'the charm is handling a kick', self._active.begun_at)
        if self._wait and not self._active:
            return DeliveryStatus('pending', self._wait.reason)
        if self._waiting_since is not None:
            return DeliveryStatus(
                'waiting-for-lock', 'waiting for the machine lock', self._waiting_since
            )
        if self._ledger.wanted_at() < math.inf:
            return DeliveryStatus('pending', 'a kick is about to be sent')
        return DeliveryStatus('up-to-date', 'up to date')

    def health(self) -> Reading:
        """Describe delivery for a hook."""
        if self._ledger.paused_until is not None:
            return Reading('not-ready', 'kicks are paused; run "kicker resume"')
        if self.failure and self.failure.needs_attention:
            return Reading('not-ready', f'kicks are failing: {self.failure.reason}')
        if self.status()[:2] == ('held', HOOK_ERROR):
            return Reading('not-ready', f'kicks are held back: {HOOK_ERROR}')
        return Reading('ready')

    def _is_past_hold(self) -> bool:
        return bool(self._active and self.failure and self.failure.kind == 'held')

    def _is_stuck_in_queue(self) -> bool:
        since = self._waiting_since
        return since is not None and self._clock() - since > _STUCK_AFTER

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
        self._active = _ActiveKick(
            self._route.send(self.handler_timeout), charm, now + self._lock_timeout
        )
        self.kicks += 1
        if self._waiting_since is None:
            self._waiting_since = now

    def _follow(self, active: _ActiveKick) -> None:
        now = self._clock()
        if (outcome := active.kick.outcome()) is not None:
            self._finish(outcome)
        elif active.begun_at is not None:
            if active.kick.runs_deferred_events():
                active.give_up_at = now + self.handler_timeout + RUN_GRACE
            elif now >= active.give_up_at:
                active.kick.abandon()
                self._finish(Failure('agent-unreachable', 'Juju never reported the end of a kick'))
        elif active.kick.has_begun():
            active.begun_at = now
            active.give_up_at = now + self.handler_timeout + RUN_GRACE
            self._waiting_since = None

    def _withdraw_if_unwanted(self, active: _ActiveKick) -> None:
        now = self._clock()
        if self._is_unwanted(active, now) and active.kick.withdraw():
            active.kick.abandon()
            self._active = None
            self._backoff_ends = -math.inf
            self._gap_ends = now + gaps.MIN_GAP
            if now >= active.give_up_at:
                self._lock_timeout = min(MAX_LOCK_TIMEOUT, self._lock_timeout * 2)

    def _is_unwanted(self, active: _ActiveKick, now: float) -> bool:
        return (
            now >= active.give_up_at
            or self._route.charm() != active.charm
            or self._ledger.paused_until is not None
            or (self._wait is not None and self._wait.until == math.inf)
        )

    def _finish(self, outcome: Acknowledgement | Failure) -> None:
        now = self._clock()
        self._active = self._waiting_since = None
        self._lock_timeout = FIRST_LOCK_TIMEOUT
        self._gap_ends = now + self._gap.width(now)
        if isinstance(outcome, Acknowledgement):
            self._on_outcome(outcome)
            self._ledger.acknowledge(outcome.generation, outcome.notices)
            self.failure, self.failures = None, 0
            return
        if outcome == DEFERRED_FIRST:  # Nothing went wrong, and the own events are still due.
            self.end_backoff()
            self._on_outcome(outcome)
            return
        if not self.failure:
            self._failing_since, self._holds = now, 0
        self.failure = outcome
        self.failures += 1
        # Earlier failures must not delay the kick that follows a hold.
        self._holds = self._holds + 1 if outcome.kind == 'held' else 0
        self._backoff_ends = now + gaps.backoff(self._holds or self.failures, self._rng)
        self._on_outcome(outcome)
