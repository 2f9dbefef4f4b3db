"""Asks systemd what sort of service a unit is, and why it does not run."""

from __future__ import annotations

from .bus import Bus
from .found_service import FoundService, Traits
from .unit import Unit, path_of
from .unit_reader import Row, UnitReader

# A daemon that exits with 0 sooner than this has found that it is not needed.
_SHORT_RUN_MICROSECONDS = 10_000_000


class ServiceReader(UnitReader):
    def __init__(self, bus: Bus) -> None:
        super().__init__(bus, subscribe=lambda _: False)  # One rule brings every unit's signals.

    async def loaded(self) -> list[Row]:
        """Return the services and sockets that run, have failed, or are referred to."""
        return await self._list('ListUnitsByPatterns', 'asas', [], ['*.service', '*.socket'])

    async def traits(self, service: FoundService) -> Traits:
        """Also bring its load state up to date, and at first its count of restarts."""
        unit = service.unit
        names = 'Unit.LoadState Service.Type Service.RemainAfterExit'
        unit.load_state, kind, remains = await self._get_each(unit, names)
        if unit.load_state != 'loaded':
            return service.traits or Traits(long_running=False)
        # Every init script forks and remains, whether or not it starts a daemon.
        runs_once = kind == 'oneshot' or (remains and kind != 'forking')
        traits = Traits(long_running=False) if runs_once else await self._traits(unit, kind)
        if traits.long_running and not service.traits and not unit.at_rest:
            await self.read_restarts(unit)
        return traits

    async def explain_stop(self, service: FoundService) -> None:
        """Only for an enabled service: systemd forgets the past of any other that has stopped."""
        unit = service.unit
        names = 'Unit.ConditionResult Unit.ConditionTimestamp Service.Result'
        names += ' Service.ExecMainStartTimestampMonotonic Service.ExecMainExitTimestampMonotonic'
        met, tested, result, started, exited = await self._get_each(unit, names)
        await self.read_exit(unit)
        if unit.active_state == 'inactive':
            is_brief = unit.exited_cleanly and exited - started < _SHORT_RUN_MICROSECONDS
            is_skipped = (bool(tested) and not met) or result == 'exec-condition'
            service.is_needless = is_brief or is_skipped
            service.ended_by_itself |= unit.exited_cleanly

    async def _traits(self, unit: Unit, kind: str) -> Traits:
        transient, triggers = await self._get_each(unit, 'Unit.Transient Unit.TriggeredBy')
        triggers = sorted(triggers or ())
        by_timer = any(name.endswith('.timer') for name in triggers)
        if transient or by_timer or await self._serves_one_connection(unit):
            return Traits(long_running=False)
        enabled = await self._is_enabled(unit)
        is_job = kind == 'dbus' or any(name.endswith('.path') for name in triggers)
        sockets = tuple(name for name in triggers if name.endswith('.socket'))
        return Traits(enabled or not is_job, enabled, sockets)

    async def _serves_one_connection(self, unit: Unit) -> bool:
        """Ask the socket, since a reload makes such an instance forget what started it."""
        template, is_instance, _ = unit.name.partition('@')
        socket = Unit(f'{template}.socket', path_of(f'{template}.socket'))
        return bool(is_instance and await self._get(socket, 'Socket.Accept'))

    async def _is_enabled(self, unit: Unit) -> bool:
        """A unit is also called enabled when it only has an alias, by which D-Bus starts it."""
        if not any(await self._get_each(unit, 'Unit.WantedBy Unit.RequiredBy')):
            return False
        return await self._get(unit, 'Unit.UnitFileState') in ('enabled', 'enabled-runtime')
