"""The services behind some watches: which the charm keeps down, and whose doing a start is.

There is no I/O here and the clock is injected, so that it can be simulated.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Set
from typing import Literal

from .._unit_events import UnitEvent, UnitState

Units = Mapping[str, UnitState]
Blame = Literal['kick', 'unclear']

# By then Juju has run `update-status` itself, at its longest interval.
KEPT_DOWN_FOR = 2 * 3600.0
# Whoever has just stopped or started a service may well go on while a kick runs.
STILL_AT_WORK = 10.0
# Services leave a watch when they are removed or disabled, and instances come and go.
_MAX_REMEMBERED = 1024


def snaps_of(services: Iterable[str]) -> set[str]:
    return {name.split('.')[1] for name in services if name.startswith('snap.')}


class KeptDown:
    """Services that count as kept down, each for a while."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self.until: dict[str, float] = {}
        self.edits = 0

    def names(self) -> frozenset[str]:
        now = self._clock()
        for name in [name for name, until in self.until.items() if until <= now]:
            self.discard(name)
        return frozenset(self.until)

    def add(self, name: str, duration: float = KEPT_DOWN_FOR) -> None:
        self.until[name] = self._clock() + duration
        self.edits += 1

    def discard(self, name: str) -> None:
        self.edits += self.until.pop(name, None) is not None


class FollowedServices:
    def __init__(self, kept_down: KeptDown, clock: Callable[[], float]) -> None:
        """`kept_down` is for those that the charm has stopped, and outlives the daemon."""
        self._stopped = kept_down
        self._unstarted = KeptDown(clock)
        self._clock = clock
        self._sources: dict[str, Callable[[], Units]] = {}
        self._last: dict[str, Units] = {}  # As of each watch's last change.
        self._reported_down: Set[str] = frozenset()
        self._failing: set[str] = set()  # Watches that are not ready.
        self._stops: dict[str, bool] = {}  # Of each that was told to stop: whether in a kick.
        self._outsider_at: dict[str, float] = {}
        self.remembered: dict[str, None] = {}
        """The names of all that were followed lately, oldest first."""
        self.is_guarded = False
        """Whether `update-status` runs under the guard, so that a doubt is worth a kick."""

    @property
    def kept_down(self) -> frozenset[str]:
        return self._stopped.names() | self._unstarted.names()

    def follow(self, watch: str, units: Callable[[], Units]) -> None:
        self._sources[watch] = units
        self._last.pop(watch, None)

    def keep_only(self, watches: Set[str]) -> None:
        self._sources = {name: each for name, each in self._sources.items() if name in watches}
        self._last = {name: each for name, each in self._last.items() if name in watches}

    def states(self) -> dict[str, UnitState]:
        return {name: state for units in self._sources.values() for name, state in units().items()}

    def crash_loops(self) -> dict[str, bool]:
        """Return the services that keep restarting, and whether each is up at this moment."""
        looping = ((name, each) for name, each in self.states().items() if each.keeps_restarting)
        return {name: each.active_state == 'active' for name, each in looping}

    def note_change(self, watch: str, *, is_ready: bool, finds_services: bool) -> set[str] | None:
        """Return the services behind a new reading, or else the watch. None for a first one."""
        before, now = self._last.get(watch), self._sources.get(watch, dict[str, UnitState])()
        self._last[watch], old = now, before or {}
        (self._failing.discard if is_ready else self._failing.add)(watch)
        changed = {name for name in old.keys() | now.keys() if old.get(name) != now.get(name)}
        for name in changed & now.keys():
            self._remember(name)
            if now[name].active_state == 'active':
                self._note_start(name)
            elif self._is_unstarted(now[name], is_first=before is None):
                self._unstarted.add(name)
        if is_ready:  # It does without them, as a snap does without its spare services.
            for name in self._unstarted.names() & (old.keys() | now.keys()):
                self._unstarted.discard(name)
        # A service that is neither enabled nor started cannot be found, but may be there.
        if finds_services and now:
            self._unstarted.discard(f'{watch}/*')
        elif finds_services and before is None and not self.is_guarded:
            self._unstarted.add(f'{watch}/*')
        return None if before is None else changed or {watch}

    def any_down(self, names: Set[str]) -> bool:
        return not self._down(self.states()).isdisjoint(names)

    def has_stop(self, service: str) -> bool:
        """Say whether it was told to stop since it last started."""
        return service in self._stops

    def note_own_stop(self, service: str) -> None:
        self._stopped.add(service)

    def note_event(self, event: UnitEvent, *, in_kick: bool) -> Blame | None:
        """If this is a start that a kick may have caused, return how sure that is."""
        name, now = event.unit, self._clock()
        if event.job and not in_kick:
            self._outsider_at[name] = now
        if event.job == 'stop':
            self._stops[name] = in_kick
            return None
        if not (event.is_starting or event.job):
            return None
        self._note_start(name)
        stopped_in_kick = self._stops.pop(name, None)
        if not (in_kick if event.job else stopped_in_kick):
            return None
        # After a crash, a start is what a hook would do.
        if stopped_in_kick is None or now > self._outsider_at.get(name, -math.inf) + STILL_AT_WORK:
            return 'kick'
        return 'unclear' if stopped_in_kick else None

    def note_update_status(self) -> None:
        self._reported_down = self._down(self.states())

    def is_news(self, causes: Set[str], *, in_doubt: bool) -> bool:
        """Say whether these are worth an `update-status`, although it may start what is kept down.

        Unless it is guarded, a service that is up counts only if the charm last saw it down. Nor
        does a watch that fails with no change of a service, since what is kept down may be why.
        """
        states = self.states()
        down = self._down(states)
        names = set(causes | down if in_doubt else causes) - self.kept_down
        if not self.is_guarded:
            names -= self._failing | (states.keys() - down - self._reported_down)
        return bool(names)

    def _note_start(self, name: str) -> None:
        self._stopped.discard(name)
        self._unstarted.discard(name)

    def _down(self, states: Units) -> frozenset[str]:
        return frozenset(name for name, each in states.items() if each.is_down) - self.kept_down

    def _is_unstarted(self, state: UnitState, *, is_first: bool) -> bool:
        """A new daemon cannot tell who stopped a service, so without the guard it is the charm."""
        is_unknown = is_first and self.is_guarded and not state.never_started
        return not state.was_seen_up and not is_unknown

    def _remember(self, name: str) -> None:
        self.remembered.pop(name, None)
        self.remembered[name] = None
        if len(self.remembered) > _MAX_REMEMBERED:
            oldest = next(iter(self.remembered))
            del self.remembered[oldest]
            self._stops.pop(oldest, None)
            self._outsider_at.pop(oldest, None)
