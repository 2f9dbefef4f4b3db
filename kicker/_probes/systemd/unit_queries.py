"""Asks systemd about units, for no more than each one's state calls for."""

# pyright: reportUnknownMemberType=false, reportUnknownVariableType=false

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple

from jeepney import DBusAddress, Properties, new_method_call

from .bus import Bus
from .unit import ROOT, Unit

NAME = 'org.freedesktop.systemd1'
MANAGER = DBusAddress(ROOT, NAME, f'{NAME}.Manager')

# Errors that are about one unit. Any other is about the connection.
_UNIT_ERRORS = rf'{NAME}\..*|.*\.(UnknownObject|UnknownProperty|UnknownInterface|InvalidArgs)'
_PULLED_IN = ('Wants', 'Requires', 'BindsTo', 'Upholds')
_EXITED = 1  # CLD_EXITED: no signal ended the process.


class Row(NamedTuple):
    """A line of `systemctl list-units`."""

    name: str
    description: str
    load_state: str
    active_state: str
    sub_state: str
    following: str
    path: str
    job: int
    job_type: str = ''


class ServiceType(NamedTuple):
    is_one_shot: bool
    remains: bool
    is_transient: bool


class UnitQueries:
    def __init__(self, bus: Bus, subscribe: Callable[[Unit], bool]) -> None:
        """`subscribe` asks for a unit's signals, and returns whether they were not coming yet."""
        self._bus = bus
        self._subscribe = subscribe

    async def instances(self, pattern: str) -> list[str]:
        """Return the loaded units that match, but not those that are masked or only named."""
        rows = await self._list('ListUnitsByPatterns', 'asas', [], [pattern])
        return sorted(r.name for r in rows if r.load_state == 'loaded' or r.sub_state == 'running')

    async def named(self, names: list[str]) -> list[Row]:
        return await self._list('ListUnitsByNames', 'as', names)

    async def is_loaded(self, name: str) -> bool:
        """Unlike every other question about a unit, this one does not make systemd load it."""
        return await self._call(new_method_call(MANAGER, 'GetUnit', 's', (name,))) is not None

    async def read_state(self, unit: Unit) -> None:
        self._subscribe(unit)  # Before reading the state, to miss nothing.
        while rows := await self.named([unit.name]):
            unit.path = rows[0].path
            if not self._subscribe(unit):  # An alias is read again.
                await self._apply(unit, rows[0])
                return
        unit.load_state = 'error'
        unit.update('inactive', 'dead', has_job=False)

    async def parts(self, unit: Unit) -> list[str]:
        if unit.load_state != 'loaded':
            return []
        if unit.running and unit.active_state != 'active' and unit.name.endswith('.service'):
            unit.has_no_process |= await self._get(unit, 'Service.Type') == 'oneshot'
        own: list[str] = await self._get(unit, 'Unit.ConsistsOf') or []
        if not own and not unit.is_umbrella:
            return []
        lists = await asyncio.gather(*(self._get(unit, f'Unit.{kind}') for kind in _PULLED_IN))
        pulled_in = sorted({name for names in lists for name in names or ()})
        if parts := [name for name in pulled_in if name in own]:
            return parts
        # Masking drops a unit's PartOf, which must not turn an umbrella into a plain one-shot.
        prefix = f'{unit.name.rpartition(".")[0]}@'
        names = [name for name in pulled_in if name.startswith(prefix)]
        rows = await self.named(names) if names else []
        return [row.name for row in rows if row.load_state == 'masked']

    async def read_part(self, unit: Unit) -> None:
        """Find out whether a part of an umbrella is meant to run."""
        kind, remains = await self._get_each(unit, 'Service.Type Service.RemainAfterExit')
        is_skipped = await self._is_skipped(unit)
        unit.runs_once, unit.skipped = kind == 'oneshot' and not remains, is_skipped

    async def service_type(self, path: str) -> ServiceType | None:
        """Return None if it has no unit file. A transient unit can go between any two answers."""
        names = 'Unit.Transient Service.Type Service.RemainAfterExit Unit.LoadState'
        is_transient, kind, remains, load_state = await self._get_each(Unit('', path), names)
        if load_state == 'not-found':
            return None
        is_one_shot = kind == 'oneshot' and load_state == 'loaded'
        return ServiceType(is_one_shot, bool(remains), bool(is_transient))

    async def all_properties(self, path: str) -> dict[str, Any]:
        """Unlike several answers, these are all of one moment."""
        address = DBusAddress(path, NAME, 'org.freedesktop.DBus.Properties')
        variants: dict[str, Any] = (
            await self._call(new_method_call(address, 'GetAll', 's', ('',))) or {}
        )
        return {name: value for name, (_, value) in variants.items()}

    async def read_wanted(self, unit: Unit) -> None:
        unit.is_wanted = bool(await self._get(unit, 'Unit.WantedBy'))

    async def read_exit(self, unit: Unit) -> None:
        names = 'Service.ExecMainCode Service.ExecMainStatus'
        names += ' Service.ExecMainExitTimestampMonotonic Unit.ActiveExitTimestampMonotonic'
        code, status, exited, left_active = await self._get_each(unit, names)
        # A unit that is told to stop is no longer active by the time that its process exits.
        clean = (code, status) == (_EXITED, 0) and exited <= left_active
        unit.exited_cleanly = clean and unit.active_state == 'inactive'

    async def read_restarts(self, unit: Unit) -> float:
        """For a service that is new to us, go by systemd's count. Return when it last started.

        systemd 257 resets the count at each restart of a part that its umbrella requires. Such a
        loop is known only once enough restarts have been seen.
        """
        names = 'Service.NRestarts Unit.ActiveEnterTimestampMonotonic'
        count, started = await self._get_each(unit, names)
        started = (started or 0) / 1e6
        if count or unit.running or unit.awaits_restart:  # Or else somebody is starting it.
            unit.restarts.assume(count or 0, started if unit.running else None)
        return started

    async def _is_skipped(self, unit: Unit) -> bool:
        met, tested = await self._get_each(unit, 'Unit.ConditionResult Unit.ConditionTimestamp')
        return bool(tested) and not met

    async def _apply(self, unit: Unit, row: Row) -> None:
        first = not unit.active_state
        unit.load_state = row.load_state
        unit.update(row.active_state, row.sub_state, has_job=bool(row.job), is_answer=True)
        if first and not unit.at_rest and unit.name.endswith('.service'):
            await self.read_restarts(unit)

    async def _list(self, method: str, signature: str, *arguments: list[str]) -> list[Row]:
        rows = await self._call(new_method_call(MANAGER, method, signature, arguments))
        return [Row(*row[: len(Row._fields)]) for row in rows or ()]

    async def _get_each(self, unit: Unit, names: str) -> list[Any]:
        return await asyncio.gather(*(self._get(unit, name) for name in names.split()))

    async def _get(self, unit: Unit, name: str) -> Any:
        interface, _, name = name.partition('.')
        properties = Properties(DBusAddress(unit.path, NAME, f'{NAME}.{interface}'))
        variant = await self._call(properties.get(name))
        return variant and variant[1]

    async def _call(self, message: Any) -> Any:
        """Return the answer, or None if systemd gave an error about the unit."""
        body = await self._bus.call(message, tolerate=_UNIT_ERRORS)
        return body and body[0]
