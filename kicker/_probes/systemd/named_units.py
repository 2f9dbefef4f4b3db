"""The systemd units that one probe follows: those it names, their instances and their parts."""

from __future__ import annotations

import asyncio
import fnmatch
import math
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..._unit_events import UnitState
from ..._watches.unit_names import is_pattern
from ..base import Host
from .bus import Bus
from .conditions import step
from .one_shot import OneShot
from .shared_connection import SharedConnection, changes_rule, loading_rules
from .unit import READ_AFTER_STOP, Unit, has_job, name_of, path_of
from .unit_queries import UnitQueries


class NamedUnits:
    """`on_change` is called when a unit's state, or `outage`, may have changed.

    `on_reload` is called when unit files may have, and should lead to a `read` or a `refresh`.
    """

    def __init__(
        self,
        host: Host,
        on_change: Callable[[], object],
        on_reload: Callable[[], object],
        *,
        exits: bool = False,
        are_guesses: bool = False,
        merges_stops: bool = False,
        one_shot: OneShot | None = None,
    ) -> None:
        """With `exits`, each unit's `exited_cleanly` is read too.

        Units that `are_guesses` may have no part in the watch, so the host is not told of them.
        With `merges_stops`, a quick stop calls `on_change` only at its end. A `one_shot` is kept
        up to date with the only name that is read.
        """
        self._connection = host.shared(SharedConnection)
        self._spawn = host.spawn
        self._announce = None if are_guesses else host.announce
        self._exits, self._merges_stops, self._one_shot = exits, merges_stops, one_shot
        self._names: list[str] = []
        self._is_read = False  # Until then an umbrella would seem to have no parts.
        self._instances: dict[str, list[Unit]] = {}
        self._refresh: asyncio.Task[None] | None = None
        self._answered: asyncio.Future[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._stop_timer: asyncio.TimerHandle | None = None
        self._on_change, self.on_reload = on_change, on_reload
        self.units: dict[str, Unit] = {}
        if not are_guesses:
            host.follow_units(self._states)
        host.on_close(self._close)

    @property
    def outage(self) -> str:
        """Why systemd cannot be asked, once that has lasted."""
        return self._connection.outage

    def named(self, name: str) -> list[Unit]:
        """Return the unit of this name, or the instances that match this pattern."""
        return self._instances.get(name, []) if is_pattern(name) else [self.units[name]]

    def members(self, name: str) -> list[Unit]:
        """Return those units with their parts, at any depth."""
        found = list(self.named(name))
        for unit in found:
            found += [part for part in unit.parts if part not in found]
        return found

    async def read(self, names: Iterable[str]) -> None:
        """Follow these units from now on, and wait until they are fresh or there is an outage.

        If this is cancelled, a late answer calls `on_change`.
        """
        self._names = list(names)
        for name in self._names:
            if not is_pattern(name):
                self._unit(name)
        self._connection.add(self)
        self.refresh()
        if not self.outage:
            self._answered = asyncio.get_running_loop().create_future()
            await self._answered

    def refresh(self) -> None:
        if self._refresh:  # Its answers may be older than this call.
            self._refresh.cancel()
        if bus := self._connection.bus:
            self._refresh = self._spawn(self._read_all(self._queries(bus)))

    def rules(self) -> Iterator[str]:
        """Yield the match rules for all the signals that this needs."""
        yield from (changes_rule(unit.path) for unit in self.units.values())
        yield from (rule for name in self._names for rule in loading_rules(name))
        yield from self._one_shot.rules() if self._one_shot else ()

    def notify(self) -> None:
        self._refresh_at_recovery()
        if self._answered and not self._answered.done():
            self._answered.set_result(None)
        else:
            self._changed()

    def on_properties(self, path: str, properties: dict[str, Any]) -> None:
        is_new = False
        if (one_shot := self._one_shot) and one_shot.follows(name_of(path)):
            is_new = one_shot.is_one
            if one_shot.on_properties(name_of(path), properties):
                self.refresh()
        for unit in self.units.values():
            if unit.path != path or not unit.active_state:
                continue
            was_umbrella = unit.is_umbrella
            states = properties['ActiveState'], properties['SubState']
            if self._announce:
                event = unit.event(properties)
                is_job = one_shot and one_shot.is_job  # Its end is not a stop.
                self._announce(event._replace(has_ended=False) if is_job else event)
            if unit.update(*states, has_job=has_job(properties)):
                if unit.at_rest:
                    self._refresh_by(time.monotonic() + READ_AFTER_STOP)
                elif unit.is_umbrella and not was_umbrella:  # Its parts may be new.
                    self._is_read = False
                    self.refresh()
                self._refresh_at_recovery()
                is_new = True
        if is_new and self._is_read:
            self._changed()

    def on_loading(self, name: str, *, loaded: bool) -> None:
        """systemd announces a unit that is new in place of its first change of state."""
        if any(is_pattern(each) and fnmatch.fnmatchcase(name, each) for each in self._names):
            is_listed = any(u.name == name for each in self._instances.values() for u in each)
            if not loaded and is_listed:
                self.refresh()
        elif name not in self._names or name.endswith('.service'):
            return
        if loaded and self._connection.bus:
            self._spawn(self._refresh_if_loaded(self._queries(self._connection.bus), name))

    def on_job_end(self, name: str, job: int, result: str) -> None:
        """A start that is refused changes no state, but is the end of a one-shot's run."""
        if self._one_shot and self._one_shot.follows(name):
            self._one_shot.on_job_end(name, job, result)
            if self._is_read and self._one_shot.is_one:
                self._changed()

    def _changed(self) -> None:
        if self._stop_timer:
            self._stop_timer.cancel()
        units = self.units.values() if self._merges_stops and not self.outage else ()
        slow_at = max((u.slow_at for u in units if step(u) == 'stopping'), default=0.0)
        if time.monotonic() < slow_at:
            self._stop_timer = asyncio.get_running_loop().call_at(slow_at, self._changed)
        else:
            self._on_change()

    def _states(self) -> dict[str, UnitState]:
        states = {name: unit.state() for name, unit in self.units.items() if unit.active_state}
        if (one_shot := self._one_shot) and one_shot.is_job:
            return {
                n: s._replace(is_job=True, is_unused=one_shot.is_unused) for n, s in states.items()
            }
        return states

    def _queries(self, bus: Bus) -> UnitQueries:
        return UnitQueries(bus, lambda unit: self._connection.match([changes_rule(unit.path)]))

    async def _refresh_if_loaded(self, queries: UnitQueries, name: str) -> None:
        # Reading a unit loads it for a moment, so reading it at each announcement would not end.
        if await queries.is_loaded(name):
            self.refresh()

    async def _read_all(self, queries: UnitQueries) -> None:
        parts: dict[Unit, tuple[Unit, ...]] = {}
        instances: dict[str, list[Unit]] = {}

        async def read_unit(unit: Unit) -> None:
            if unit not in parts:
                parts[unit] = ()
                await queries.read_state(unit)
                if self._exits and unit.active_state == 'inactive':
                    await queries.read_exit(unit)
                parts[unit] = tuple(map(self._unit, await queries.parts(unit)))
                await asyncio.gather(*map(read_unit, parts[unit]))
                await asyncio.gather(*map(queries.read_part, parts[unit]))

        async def read_name(name: str) -> None:
            self._connection.match(loading_rules(name))
            if is_pattern(name):
                instances[name] = list(map(self._unit, await queries.instances(name)))
                await asyncio.gather(*map(read_unit, instances[name]))
                if self._one_shot:  # For a Service watch.
                    running = [unit for unit in instances[name] if unit.running]
                    await asyncio.gather(*map(queries.read_wanted, running))
            else:
                await read_unit(self.units[name])

        await asyncio.gather(*map(read_name, self._names))
        if self._one_shot:
            (name,) = self._names
            named = instances[name] if is_pattern(name) else [self.units[name]]
            await self._one_shot.read(queries, named, is_group=any(parts[u] for u in named))
        # Only now, so that a signal meanwhile meets no unit that has not been read.
        self._instances, self._is_read = instances, True
        for unit, own in parts.items():
            unit.parts = own
        if len(parts) < len(self.units):
            self.units = {name: unit for name, unit in self.units.items() if unit in parts}
            self._connection.drop_unused_rules()
        self.notify()

    def _unit(self, name: str) -> Unit:
        if name not in self.units:
            self.units[name] = Unit(name, path_of(name))
        return self.units[name]

    def _refresh_at_recovery(self) -> None:
        """No signal says that a unit has stayed up for long enough."""
        times = [u.restarts.recovers_at for u in self.units.values() if u.keeps_restarting]
        self._refresh_by(min(times, default=math.inf))

    def _refresh_by(self, moment: float) -> None:
        def on_time() -> None:
            self._timer = None
            self.refresh()

        if moment < (self._timer.when() if self._timer else math.inf):
            if self._timer:
                self._timer.cancel()
            self._timer = asyncio.get_running_loop().call_at(moment, on_time)

    def _close(self) -> None:
        for timer in filter(None, (self._timer, self._stop_timer)):
            timer.cancel()
        self._connection.remove(self)
