"""Follows every service that a filter admits, also those that systemd has yet to load."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import Callable, Iterable
from typing import Any

from ..._unit_events import SHUTDOWN, UnitEvent, UnitState
from ..base import Host
from ..systemd.bus import Bus
from ..systemd.shared_connection import ALL_CHANGES_RULE, JOBS_RULE, SharedConnection
from ..systemd.unit import READ_AFTER_STOP, Unit, has_job, name_of, path_of
from ..systemd.unit_queries import Row
from .filter import WorkloadFilter
from .member import Member
from .memory import Memory
from .queries import WorkloadQueries

# A package's installation reloads systemd several times in a row.
_READ_AFTER_RELOAD = 0.2
# Asking about hundreds of services at once would hold megabytes, which Python does not return.
_READ_AT_ONCE = 8
# Only a full list drops the units that have gone, so one is made this often at the least.
_MAX_LIST_AGE = 300.0
# Each takes over a dozen questions to systemd, and room in the daemon's memory.
MAX_SERVICES = 5000
# Results that no stop job has.
_START_FAILURES = ('failed', 'dependency', 'assert')


class WorkloadFinder:
    """`on_change` is called when a state has changed. What needs a `read` is a hint."""

    def __init__(
        self, host: Host, names: WorkloadFilter, memory: Memory, on_change: Callable[[], object]
    ) -> None:
        self._memory = memory
        self._host = host
        self._connection = host.shared(SharedConnection)
        self._names = names
        self._on_change = on_change
        self._connection_changed = asyncio.Event()
        self._is_reading = False
        self._stale: set[str] = set()  # Services whose traits may be out of date.
        self._unread: set[str] = set()  # Those that have to be asked about.
        self._released: set[str] = set()  # Those that were stopped while a hook ran.
        self._unit_states: dict[str, UnitState] | None = None
        self._list_at = self.listed_at = -math.inf
        self.services: dict[str, Member] = {}
        self.sockets: dict[str, Unit] = {}
        host.follow_units(self._states)
        host.on_close(lambda: self._connection.remove(self))

    @property
    def obstacle(self) -> str:
        """Why the services cannot be known."""
        if len(self.services) > MAX_SERVICES:
            return f'cannot follow over {MAX_SERVICES} services: add a pattern to ignore'
        return self._connection.outage

    def judge_all(self) -> None:
        self._unit_states = None
        for service in self.services.values():
            service.judge(self.sockets)

    def note_intended_stop(self, name: str) -> None:
        if name in self.services:
            self._released.add(name)
            self._read_soon(name)

    async def read(self) -> None:
        """Wait until all is fresh, or there is an outage. What a cancelled call learnt is kept."""
        self._connection.add(self)
        self._is_reading = True
        try:
            while not self._connection.outage:
                self._connection_changed.clear()
                if not self._connection.bus:
                    await self._connection_changed.wait()
                elif await self._read_from(self._connection.bus):
                    return
        finally:
            self._is_reading = False

    def rules(self) -> Iterable[str]:
        return [ALL_CHANGES_RULE, JOBS_RULE]

    def refresh(self) -> None:
        self._mark_stale()  # A reload may have been missed.
        self.notify()

    def notify(self) -> None:
        self._connection_changed.set()
        if not self._is_reading:
            self._host.hint()

    def on_reload(self) -> None:
        self._mark_stale()
        self._host.hint(_READ_AFTER_RELOAD)

    def on_properties(self, path: str, properties: dict[str, Any]) -> None:
        name, states = name_of(path), (properties['ActiveState'], properties['SubState'])
        if service := self.services.get(name):
            if service.traits and service.traits.long_running:
                event = service.unit.event(properties)
                is_on_demand = service.on_demand_sockets and event.job == 'start'
                self._host.announce(event._replace(job=None) if is_on_demand else event)
            if service.update(*states, has_job=has_job(properties)):
                self._on_service_change(service)
            else:  # Its job may have come or gone.
                self._restate(service)
        elif name == SHUTDOWN:
            self._host.announce(UnitEvent(name, 'start' if has_job(properties) else None))
        elif name.endswith('.socket'):
            changed = self._socket(name).update(*states, has_job=has_job(properties))
            if changed and self._is_in_use(name):
                self._on_change()
        elif states[0] != 'inactive' and self._names.admits(name):
            if states[0] in ('activating', 'active'):
                self._host.announce(UnitEvent(name, 'start', is_starting=True))
            self._read_soon(name)

    def on_loading(self, name: str, *, loaded: bool) -> None:
        """A service is loaded before it starts, so its change of state says all."""

    def on_job_end(self, name: str, job: int, result: str) -> None:
        """No change of state shows a start that was refused, or a stop of what had stopped."""
        service = self.services.get(name)
        if service and result in _START_FAILURES:
            self._host.announce(UnitEvent(name, is_starting=True))
        elif service and result == 'done' and service.has_lasted and service.stays_inactive:
            self._host.announce(UnitEvent(name, 'stop', stopped_at=time.time()))

    def _states(self) -> dict[str, UnitState]:
        if self._unit_states is None:
            found = self.services.items()
            self._unit_states = {name: each.state() for name, each in found if each.condition}
        return self._unit_states

    def _restate(self, service: Member) -> None:
        if self._unit_states is not None and service.condition:
            self._unit_states[service.unit.name] = service.state()
        elif self._unit_states is not None:
            self._unit_states.pop(service.unit.name, None)

    def _on_service_change(self, service: Member) -> None:
        name = service.unit.name
        # Without traits it is being read, and some of the answers are now out of date.
        if service.unit.load_state != 'loaded' or name in self._stale or not service.traits:
            self._read_soon(name)
        if service.traits and service.traits.long_running:
            if service.unit.at_rest or service.unit.active_state == 'deactivating':
                self._read_soon(name, READ_AFTER_STOP)
            elif service.is_up:  # Its main process may be another.
                self._read_soon(name)
            service.judge(self.sockets)  # The next reading may come only after its next change.
            self._restate(service)
            self._on_change()

    def _read_soon(self, name: str, delay: float = 0.0) -> None:
        self._unread.add(name)
        self._host.hint(delay)

    def _mark_stale(self) -> None:
        self._stale.update(self.services)
        self._unread.update(name for name, each in self.services.items() if not each.is_settled)
        self._list_at = -math.inf

    async def _read_from(self, bus: Bus) -> bool:
        """Return False if the connection was lost, which cancels its calls."""
        task = self._host.spawn(self._read_all(WorkloadQueries(bus)))
        try:
            await asyncio.wait([task])
            return not task.cancelled() and task.result()
        finally:
            task.cancel()

    async def _read_all(self, queries: WorkloadQueries) -> bool:
        self._connection.match(self.rules())  # Before reading the states, to miss nothing.
        is_due = self._host.checking or time.monotonic() > self._list_at
        if is_due or self.obstacle or not self._unread:
            await self._list_all(queries)
        else:  # Listing hundreds of services for each that changes would cost far more.
            asked = sorted(self._unread)
            self._take_rows(await queries.named(asked))
            self._unread -= set(asked) - self.services.keys()
        if self.obstacle:
            return True
        services = [self.services[name] for name in self._unread & self.services.keys()]
        for start in range(0, len(services), _READ_AT_ONCE):
            batch = services[start : start + _READ_AT_ONCE]
            await asyncio.gather(*(self._read_service(queries, each) for each in batch))
        await self._drop_retired(queries)
        return True

    async def _drop_retired(self, queries: WorkloadQueries) -> None:
        """What stops because the machine does is expected back, even if a hook was running."""
        down = [each for each in self.services.values() if each.has_lasted and not each.is_up]
        retired = [each for each in down if not each.judge(self.sockets) and each.is_retired]
        if (retired or self._released) and not await queries.is_shutting_down():
            self._memory.lasted -= {each.unit.name for each in retired if each.is_retired}
            for name in self._released & self.services.keys():
                self.services[name].note_intended_stop()
            self._released.clear()

    async def _list_all(self, queries: WorkloadQueries) -> None:
        rows = await queries.loaded()
        self._list_at = time.monotonic() + _MAX_LIST_AGE
        self._take_rows(rows)
        for name in (self.services.keys() | self.sockets.keys()) - {row.name for row in rows}:
            self._take_unloaded(name)
        # systemd does not load a service that is neither enabled nor started.
        for name in filter(self._names.admits, self._memory.lasted - self.services.keys()):
            self._take_rows([Row(name, '', '', 'inactive', 'dead', '', path_of(name), 0)])
        self.listed_at = time.monotonic()
        self._stale.intersection_update(self.services)
        self._unread.intersection_update(self.services)

    def _take_rows(self, rows: list[Row]) -> None:
        for row in rows:
            if row.name.endswith('.socket'):
                self._socket(row.name).update(row.active_state, row.sub_state, has_job=False)
            elif row.name in self.services or self._names.admits(row.name):
                if not (service := self.services.get(row.name)):
                    service = Member(Unit(row.name, row.path), self._memory)
                    self.services[row.name] = service
                if not service.traits or service.unit.load_state != row.load_state:
                    self._stale.add(row.name)
                    self._unread.add(row.name)
                service.unit.will_stay_down = row.job_type == 'stop'
                self._take_answer(service, row.active_state, row.sub_state, has_job=bool(row.job))

    def _take_unloaded(self, name: str) -> None:
        if service := self.services.get(name):
            self._take_answer(service, 'inactive', 'dead', has_job=False)
            if not service.judge(self.sockets) and not service.has_lasted:
                del self.services[name]
        elif self._is_in_use(name):
            self.sockets[name].update('inactive', 'dead', has_job=False)
        else:
            del self.sockets[name]

    def _is_in_use(self, socket: str) -> bool:
        return any(
            each.traits and socket in each.traits.sockets for each in self.services.values()
        )

    def _take_answer(self, service: Member, state: str, sub: str, *, has_job: bool) -> None:
        if service.update(state, sub, has_job=has_job, is_answer=True):
            self._unread.add(service.unit.name)
        self._restate(service)

    async def _read_service(self, queries: WorkloadQueries, service: Member) -> None:
        name = service.unit.name
        traits = None if name in self._stale else service.traits
        self._stale.discard(name)  # A signal meanwhile adds it again.
        self._unread.discard(name)
        try:
            # Both are read before either counts, or a skipped service would seem to have stopped.
            is_included = self._names.includes(name)
            traits = traits or await queries.traits(service, is_included=is_included)
            if traits.wanted and service.unit.active_state == 'inactive':
                service.never_ran = await queries.never_ran(service.unit, traits.sockets)
            if traits.enabled and service.unit.active_state == 'inactive':
                await queries.explain_stop(service)
            is_active = traits.long_running and service.unit.running
            running = await queries.running(service.unit) if is_active else None
        except BaseException:
            self._stale.add(name)
            self._unread.add(name)
            raise
        service.take_traits(traits)
        service.is_read = name not in self._unread
        service.running = running if service.is_up else None
        for socket in traits.sockets:
            self._socket(socket)

    def _socket(self, name: str) -> Unit:
        return self.sockets.setdefault(name, Unit(name, path_of(name)))
