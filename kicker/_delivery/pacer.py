"""When a charm's `update-status` may run.

1. Never during work in progress. One follows when that ends.
2. Never for the charm's own doing: `FollowedServices` says what is news.
3. Once kicks have twice restarted a service, not for 5 minutes, doubling to an hour. After a
   restart that may be someone else's, not for 10 s, unless a service goes down.
4. At once for the first changes. Then after 2 s without one, and at least every 10 s.
5. Kicks hold the machine lock for at most a quarter of any minute or more, if the hook is no
   slower than last time. A hook of over 15 s is not cut short, but the wait makes up for it.
6. Again, for 5 minutes, while the unit is not active or a service keeps restarting.

Only rule 2 drops a change, and the others delay it. There is no I/O here and the clock is
injected, so that it can be simulated.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Set

from .._names import RECHECK
from .._text import listed
from .courier import POLL_PERIOD, Acknowledgement, Failure, Wait
from .followed_services import STILL_AT_WORK, Blame, FollowedServices
from .gaps import doubled
from .ledger import Ledger

# Rule 3.
RESTARTS_BEFORE_BACKOFF = 2
FIRST_RESTART_BACKOFF = 300.0  # Juju's own default interval.
MAX_RESTART_BACKOFF = 3600.0
HEALTHY_SPELL = 60.0  # This long without a change ends the backoff.

# Rule 4. A restart is two changes, and two restarts are not yet flapping.
PROMPT_KICKS = 4
QUIET_PERIOD = 2.0
MAX_FLAPPING_WAIT = 10.0

# Rule 5. A burst of 6 s and this share of the time are under a quarter of a minute. So are two
# long kicks with over six times their length between them.
LOCK_BURST = 6.0
LOCK_SHARE = 0.14
RECHECK_LOCK_BURST = LOCK_BURST / 2  # The other half is kept for real changes.

# Rule 6. The gap between rechecks doubles.
FIRST_RECHECK = 0.25
MAX_RECHECK = 30.0
RECHECK_SPAN = 300.0
MAX_ENDLESS_RECHECK = 300.0  # After that span, for a subordinate with `recheck=True`.


class Pacer:
    def __init__(
        self,
        ledger: Ledger,
        services: FollowedServices,
        work: Callable[[], str | None],
        clock: Callable[[], float],
        *,
        has_own_events: bool,
    ) -> None:
        """`work` names any work in progress.

        A charm that `has_own_events` is kicked under rules 1 to 3 all the same, and asks `admit`.
        """
        self._ledger = ledger
        self._services = services
        self._work = work
        self._clock = clock
        self._has_own_events = has_own_events
        self._watches: Collection[str] = ()
        self._flapping, self._lock = _Flapping(), _LockShare()
        self._causes: dict[str, int] = {}  # Each with the generation of its last change.
        self._doubt: int | None = None  # The generation at which anything may have changed.
        self._request: int | None = None  # The generation at which somebody asked for a kick.
        self._seen = ledger.resync_generation, ledger.kicks_by_hand
        self._was_withheld = False  # From the last kick.
        self._is_owed = False  # Until another is asked for.
        self.restarts, self.rechecks = _RestartBackoff(), _Rechecks()
        self.is_in_force = True
        """Whether kicks run `update-status` at all."""
        self.is_muted = False
        """Whether nothing is news."""
        self.due_at = math.inf
        """When to call `step` again at the latest."""

    def configure(self, watches: Collection[str], *, endless_rechecks: bool = False) -> None:
        if endless_rechecks and not self.rechecks.is_endless:
            self._ledger.mark_all_changed()  # Only a kick can find out the status.
            self._request = self._ledger.generation
        elif self.rechecks.is_endless and not endless_rechecks:
            self.rechecks.stop()
        self._watches, self.rechecks.is_endless = watches, endless_rechecks

    def note_change(self, causes: Set[str] | None) -> None:
        """Call this once the ledger has the change. A first reading has no known causes."""
        if causes is None:
            self._doubt = self._ledger.generation
            return
        self._causes.update(dict.fromkeys(causes, self._ledger.generation))
        self._flapping.note_change(self._clock())
        self.restarts.note_change(self._clock())

    def note_outcome(self, outcome: Acknowledgement | Failure, lock_time: float) -> None:
        """Call this before the ledger is cleared."""
        if not self.is_in_force:
            return
        now = self._clock()
        self._lock.note_kick(now, lock_time)
        if isinstance(outcome, Failure) and outcome.kind != 'handler-failing':
            return
        self.restarts.note_kick(now)
        if self._ledger.pending('watch'):
            self._flapping.note_kick(now - lock_time)
        if isinstance(outcome, Acknowledgement) and not self._was_withheld:
            if outcome.status is not None:
                self._plan_recheck(outcome, now)
            self._forget_news(outcome.generation)

    def admit(self) -> bool:
        """Say whether the kick that runs now may emit `update_status`."""
        if not self.is_in_force:
            return True
        self._take_requests()
        self._was_withheld = self._is_owed = self._wait_for_workload(self._clock()) is not None
        return not self._was_withheld and self._has_news()

    def step(self) -> Wait | None:
        """Do what is due, and return what holds up a kick."""
        now, ledger, wait = self._clock(), self._ledger, None
        self.due_at = math.inf
        if not self.is_in_force:
            return None
        self._take_requests()
        if self.rechecks.take_due(now, self._services) and not ledger.pending('watch'):
            ledger.fire(RECHECK)
        if ledger.wanted_at() < math.inf or self._is_owed:
            wait = None if self.is_muted else self._wait_for_workload(now)
            plan = self._plan_with_own_events if self._has_own_events else self._plan
            wait = plan(wait, now)
        if self._is_owed:
            self.due_at = now + POLL_PERIOD
        elif self.rechecks.due_at > now:
            self.due_at = self.rechecks.due_at
        return wait

    def _take_requests(self) -> None:
        ledger = self._ledger
        if ledger.resync_generation != self._seen[0]:
            self._doubt = ledger.generation
        if ledger.kicks_by_hand != self._seen[1]:
            self._request = ledger.generation
            self.restarts.reset()
        self._seen = ledger.resync_generation, ledger.kicks_by_hand

    def _has_news(self) -> bool:
        services, timers = self._services, self._ledger.pending('timer').keys() - {RECHECK}
        if self.is_muted:
            return False
        return (
            not services.kept_down
            or self._request is not None
            or (bool(timers) and not self._has_own_events)  # A principal's `every`.
            or self.rechecks.is_owed(services)
            or services.is_news(self._causes.keys(), in_doubt=self._doubt is not None)
        )

    def _forget_news(self, generation: int) -> None:
        self._causes = {cause: at for cause, at in self._causes.items() if at > generation}
        self._doubt, self._request = (
            None if at is None or at <= generation else at for at in (self._doubt, self._request)
        )
        self.rechecks.settle()

    def _plan_recheck(self, kick: Acknowledgement, now: float) -> None:
        self._services.note_update_status()
        is_needed = kick.status != 'active' or bool(self._services.crash_loops())
        if kick.refused or not is_needed:  # A hook that the guard ended would only be ended again.
            self.rechecks.stop()
        elif self._causes or self._doubt is not None:
            gap = QUIET_PERIOD if self._flapping.is_on else FIRST_RECHECK
            self.rechecks.begin(now, gap, self._causes.keys(), self._services)
        else:
            self.rechecks.go_on(now)
        self.rechecks.was_active = kick.status == 'active'
        self.rechecks.due_at = max(self.rechecks.due_at, self._lock.free_at(RECHECK_LOCK_BURST))

    def _wait_for_workload(self, now: float) -> Wait | None:
        """Rules 1 and 3."""
        restarts, names = self.restarts, listed(self.restarts.services)
        if now < restarts.wait_until:
            return Wait(restarts.wait_until, f'backing off, since kicks restarted {names}')
        # Whoever else is at work shows it by going on while no kick runs.
        if now < restarts.unclear_until and not self._services.any_down(self._causes.keys()):
            return Wait(restarts.unclear_until, f'waiting to see who restarts {names}')
        work = self._work()
        return Wait(math.inf, f'waiting for {work}') if work else None

    def _wait_for_turn(self, now: float) -> Wait | None:
        """Rules 4 and 5."""
        waits = [Wait(self._lock.free_at(LOCK_BURST), 'leaving the machine lock to other hooks')]
        pending = self._ledger.causes(self._ledger.generation)
        if self._flapping.is_on and all(cause in self._watches for cause in pending):
            reason = f'waiting for {listed(sorted(pending))} to stop changing'
            waits.append(Wait(self._flapping.kick_at, reason))
        return wait if (wait := max(waits)).until > now else None

    def _plan(self, wait: Wait | None, now: float) -> Wait | None:
        if wait or self._has_news():
            return wait or self._wait_for_turn(now)
        self._ledger.acknowledge(self._ledger.generation, {})
        self._forget_news(self._ledger.generation)
        return None

    def _plan_with_own_events(self, wait: Wait | None, now: float) -> Wait | None:
        if self._is_owed and not wait:
            self._is_owed = False
            if self._has_news():
                self._ledger.fire(RECHECK)
        if self._ledger.wanted_at() < math.inf:
            return self._wait_for_turn(now)
        return wait and wait._replace(until=now)


class _RestartBackoff:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.services: list[str] = []
        self.wait_until = self.unclear_until = -math.inf
        self._kicks = 0
        self._has_restarted = False  # Since the last kick.
        self._healthy_since = math.inf

    def note_restart(self, service: str, now: float, blame: Blame) -> None:
        """Note a start in some kick on the machine. An unclear one counts only as the first."""
        self.note_change(now)
        self.services = sorted({*self.services, service})
        self._has_restarted |= blame == 'kick' or not self._kicks
        if blame == 'unclear':
            self.unclear_until = now + STILL_AT_WORK

    def note_change(self, now: float) -> None:
        if now >= max(self._healthy_since + HEALTHY_SPELL, self.wait_until):
            self.reset()
        self._healthy_since = math.inf

    def note_kick(self, now: float) -> None:
        """A kick that finds the service up for a moment does not end the loop."""
        if self._has_restarted:
            self._kicks, self._has_restarted = self._kicks + 1, False
            if (repeats := self._kicks - RESTARTS_BEFORE_BACKOFF) >= 0:
                wait = doubled(FIRST_RESTART_BACKOFF, repeats, MAX_RESTART_BACKOFF)
                self.wait_until = now + wait
        elif now >= self.wait_until:
            self._healthy_since = min(self._healthy_since, now)


class _Flapping:
    def __init__(self) -> None:
        self._kicks = 0.0  # Each spell of quiet takes one off.
        self._changed_at = self._kicked_at = -math.inf

    @property
    def is_on(self) -> bool:
        return self._kicks >= PROMPT_KICKS

    @property
    def kick_at(self) -> float:
        return min(self._changed_at + QUIET_PERIOD, self._kicked_at + MAX_FLAPPING_WAIT)

    def note_change(self, now: float) -> None:
        quiet_for = min(now - max(self._changed_at, self._kicked_at), PROMPT_KICKS * QUIET_PERIOD)
        self._kicks, self._changed_at = max(0, self._kicks - quiet_for // QUIET_PERIOD), now

    def note_kick(self, began: float) -> None:
        self._kicks, self._kicked_at = min(self._kicks + 1, PROMPT_KICKS), began


class _LockShare:
    """A leaky bucket of seconds."""

    def __init__(self) -> None:
        self._empty_at = -math.inf
        self._last_cost = 0.0

    def note_kick(self, now: float, length: float) -> None:
        if length:
            self._empty_at = max(self._empty_at, now - length) + length / LOCK_SHARE
            self._last_cost = length * (1 - LOCK_SHARE)

    def free_at(self, burst: float) -> float:
        """Return when there is room for a kick like the last one."""
        return self._empty_at - max(0.0, burst - self._last_cost) / LOCK_SHARE


class _Rechecks:
    def __init__(self) -> None:
        self.is_endless = self.was_active = False
        self._causes: Set[str] = frozenset()
        self._kept_down: Set[str] = frozenset()
        self.stop()

    def stop(self) -> None:
        self.due_at, self._ends_at, self._gap = math.inf, -math.inf, FIRST_RECHECK
        self._is_owed = self._is_put_off = False

    def begin(self, now: float, gap: float, causes: Set[str], services: FollowedServices) -> None:
        self._causes, self._kept_down = frozenset(causes), services.kept_down
        self._ends_at, self._gap = now + RECHECK_SPAN, gap
        self.due_at, self._is_put_off = now + self._gap, False

    def go_on(self, now: float) -> None:
        if now < self._ends_at or self.is_endless:
            most = MAX_RECHECK if now < self._ends_at else MAX_ENDLESS_RECHECK
            self._gap = min(self._gap * 2, most)
            self.due_at, self._is_put_off = now + self._gap, False

    def take_due(self, now: float, services: FollowedServices) -> bool:
        """A service that keeps restarting is asked about just as it goes down, if it does."""
        if now < self.due_at and not self._is_put_off:
            return False
        loops = [
            is_up
            for name, is_up in services.crash_loops().items()
            if self.was_active or name in self._causes
        ]
        if loops and all(loops):
            self.due_at, self._is_put_off = now, True
            return False
        if loops and not self._is_put_off:  # It may be about to come up.
            self.due_at, self._is_put_off = now + QUIET_PERIOD, True
        if now < self.due_at:
            return False
        self.due_at, self._is_owed, self._is_put_off = math.inf, True, False
        return True

    def is_owed(self, services: FollowedServices) -> bool:
        """Not if the charm has stopped something since they began, unless they were asked for.

        Even a guarded hook could start it again, over D-Bus.
        """
        return self._is_owed and (self.is_endless or services.kept_down <= self._kept_down)

    def settle(self) -> None:
        self._is_owed = False
