"""Tells one unit's pacer what its watches see, and whose doing that is. There is no I/O here."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Set
from typing import Protocol

from .._protocol.settings import Spec
from .._reading import Reading
from .._text import listed
from .._unit_events import UnitEvent
from .courier import Wait
from .followed_services import FollowedServices, KeptDown, Units, snaps_of
from .ledger import Ledger
from .pacer import Pacer

# Until these are read, it is not known what the charm keeps down.
_OF_SYSTEMD = ('workload', 'service', 'snap')

Answer = Callable[[], bool | None]
"""Returns None for as long as it cannot be known."""


class Machine(Protocol):
    """Who is at work on the machine."""

    def in_real_hook(self, stopped_at: float, /) -> Answer: ...

    def package_work(self, snaps: Set[str], /) -> str | None: ...

    def running_kick(self) -> str | None:
        """Return the mode of the kick that runs."""

    def follow_start_calls(self, on_start: Callable[[str, bool], None]) -> None: ...


class PacerInputs:
    def __init__(
        self,
        ledger: Ledger,
        kept_down: KeptDown,
        machine: Machine,
        clock: Callable[[], float],
        *,
        has_own_events: bool,
    ) -> None:
        self._ledger = ledger
        self._machine = machine
        self._clock = clock
        self._services = FollowedServices(kept_down, clock)
        self._watches: Mapping[str, Spec] = {}
        self._stops: dict[str, Answer] = {}  # Until it is known whether a hook asked for them.
        self._sees_start_calls = False
        self.pacer = Pacer(
            ledger, self._services, self._work, clock, has_own_events=has_own_events
        )

    def configure(
        self, watches: Mapping[str, Spec], *, is_guarded: bool = False, recheck: bool = False
    ) -> None:
        newly_paced = watches.keys() - self._watches.keys()
        self._watches, self._services.is_guarded = watches, is_guarded
        self._services.keep_only(self._ledger.readings.keys())
        self.pacer.configure(watches.keys(), endless_rechecks=recheck)
        for name in newly_paced:
            if (reading := self._ledger.readings.get(name)) is not None:
                self.note_change(name, reading)

    def attach(self, name: str, units: Callable[[], Units]) -> None:
        """Call this for each watch that starts. It may be paced only later."""
        self._services.follow(name, lambda: units() if name in self._watches else {})

    def note_change(self, name: str, reading: Reading) -> None:
        if name not in self._watches:
            return
        finds = self._watches[name]['kind'] == 'workload'
        causes = self._services.note_change(name, is_ready=reading.ready, finds_services=finds)
        self.pacer.note_change(causes)
        if self._services.is_guarded and self._services.remembered and not self._sees_start_calls:
            self._sees_start_calls = True
            self._machine.follow_start_calls(self._on_start_call)

    def step(self) -> Wait | None:
        """Do what is due, and return what holds up a kick."""
        self._take_answers()
        return self.pacer.step()

    def note_event(self, watch: str, event: UnitEvent) -> None:
        if watch not in self._watches:
            return
        # A hook can also stop a server by telling it to exit, or while it waits to be restarted.
        if event.job == 'stop' or (event.has_ended and not self._services.has_stop(event.unit)):
            self._stops[event.unit] = self._machine.in_real_hook(event.stopped_at)
            self._take_answers()
        elif event.is_starting:
            self._stops.pop(event.unit, None)
        if event.unit in self._services.remembered:
            self._blame(event)

    def _blame(self, event: UnitEvent) -> None:
        mode = self._machine.running_kick() if event.job else None
        # A guarded hook has only snapd's API and D-Bus, and we see its calls of the second.
        is_suspect = mode is not None and (mode != 'kick' or event.unit.startswith('snap.'))
        if event.job and mode is None and event.unit in self.pacer.restarts.services:
            self.pacer.restarts.reset()  # Somebody else is at work, and wants to see the result.
        if blame := self._services.note_event(event, in_kick=is_suspect):
            self.pacer.restarts.note_restart(event.unit, self._clock(), blame)

    def _on_start_call(self, unit: str, is_restart: bool) -> None:
        if unit in self._services.remembered and self._machine.running_kick():
            state = self._services.states().get(unit)
            if is_restart or not state or state.active_state != 'active':
                self.pacer.restarts.note_restart(unit, self._clock(), 'kick')

    def _take_answers(self) -> None:
        for unit, ask in list(self._stops.items()):
            if (in_hook := ask()) is not None:
                del self._stops[unit]
                if in_hook:
                    self._services.note_own_stop(unit)

    def _work(self) -> str | None:
        for name, spec in self._watches.items():
            if spec['kind'] in _OF_SYSTEMD and self._ledger.readings.get(name) is None:
                return f'a first reading of {name}'
        if self._stops:
            return "the unit's hook to end"
        states = self._services.states()
        if stopping := sorted(name for name, each in states.items() if each.has_stop_job):
            return f'{listed(stopping)} to stop'
        # A refresh takes a snap's services away for a while, so go by those that it had.
        snaps = snaps_of(self._services.remembered)
        snaps |= {spec['name'] for spec in self._watches.values() if spec['kind'] == 'snap'}
        return self._machine.package_work(snaps)
