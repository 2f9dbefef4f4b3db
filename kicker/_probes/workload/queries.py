"""Asks systemd what sort of service a unit is, and why it does not run."""

from __future__ import annotations

import asyncio

from ..systemd.bus import Bus
from ..systemd.unit import Unit, path_of
from ..systemd.unit_queries import Row, UnitQueries
from .member import SHORT_RUN, Member, Traits

# systemd takes a service of these types to have started as soon as its process has.
_PLAIN_TYPES = ('simple', 'exec', 'idle')


class WorkloadQueries(UnitQueries):
    def __init__(self, bus: Bus) -> None:
        super().__init__(bus, subscribe=lambda _: False)  # One rule brings every unit's signals.

    async def loaded(self) -> list[Row]:
        """Return the services and sockets that run, have failed, or are referred to."""
        return await self._list('ListUnitsByPatterns', 'asas', [], ['*.service', '*.socket'])

    async def traits(self, service: Member) -> Traits:
        """Also bring its load state up to date, and at first what it has done so far."""
        unit = service.unit
        names = 'Unit.LoadState Service.Type Service.RemainAfterExit Unit.Id'
        unit.load_state, kind, remains, real_name = await self._get_each(unit, names)
        # A package can make a listed name an alias, and then the answers are another service's.
        if real_name and real_name != unit.name:
            return Traits(long_running=False)
        if unit.is_absent or (service.traits and unit.load_state != 'loaded'):
            return service.traits or Traits(long_running=False)
        # Every init script forks and remains, whether or not it starts a daemon.
        runs_once = kind == 'oneshot' or (remains and kind != 'forking')
        if runs_once and unit.load_state == 'loaded':  # A broken file's type may be a default.
            return Traits(long_running=False)
        traits = await self._traits(unit, kind)
        if traits.long_running and not service.traits and not unit.at_rest:
            service.running_since = await self.read_restarts(unit)
        return traits

    async def explain_stop(self, service: Member) -> None:
        """Only for an enabled service: systemd forgets the past of any other that has stopped."""
        unit = service.unit
        names = 'Service.Type Service.Result'
        names += ' Service.ExecMainStartTimestampMonotonic Service.ExecMainExitTimestampMonotonic'
        names += ' Unit.InactiveExitTimestampMonotonic'
        kind, result, started, exited, left_rest = await self._get_each(unit, names)
        is_skipped = result == 'exec-condition' or await self._is_skipped(unit)
        await self.read_exit(unit)
        if unit.active_state != 'inactive':
            return
        unit.never_started = not left_rest
        if is_skipped:
            service.ending = 'needless'
        elif unit.exited_cleanly:
            is_brief = (exited - started) / 1e6 < SHORT_RUN and not service.has_run_long
            service.ending = 'needless' if is_brief and kind in _PLAIN_TYPES else 'by-itself'

    async def _traits(self, unit: Unit, kind: str) -> Traits:
        names = 'Unit.Transient Unit.TriggeredBy Service.Restart'
        transient, triggers, restart = await self._get_each(unit, names)
        if transient or await self._serves_one_connection(unit):
            return Traits(long_running=False)
        triggers = sorted(map(str, triggers or []))
        started_by = {name.rpartition('.')[2] for name in triggers}
        is_daemon = kind not in _PLAIN_TYPES or restart != 'no'
        enabled = await self._is_enabled(unit)
        if 'timer' in started_by and not (enabled and is_daemon):
            return Traits(long_running=False)
        if ('path' in started_by or kind == 'dbus') and not enabled:
            return Traits(long_running=False)
        sockets = tuple(name for name in triggers if name.endswith('.socket'))
        listen = await asyncio.gather(*map(self._should_listen, sockets))
        return Traits(True, is_daemon, enabled, sockets, any(listen))

    async def _serves_one_connection(self, unit: Unit) -> bool:
        """Ask the socket, since a reload makes such an instance forget what started it."""
        template, is_instance, _ = unit.name.partition('@')
        return bool(is_instance and await self._get(_unit(f'{template}.socket'), 'Socket.Accept'))

    async def _should_listen(self, socket: str) -> bool:
        return await self._is_enabled(_unit(socket)) and not await self._is_skipped(_unit(socket))

    async def _is_enabled(self, unit: Unit) -> bool:
        """A unit is also called enabled when it only has an alias, by which D-Bus starts it."""
        if not any(await self._get_each(unit, 'Unit.WantedBy Unit.RequiredBy')):
            return False
        state = await self._get(unit, 'Unit.UnitFileState')
        if state == 'generated':  # A package that is removed leaves its init script enabled.
            return not (await self._get(unit, 'Unit.SourcePath') or '').startswith('/etc/init.d/')
        return state in ('enabled', 'enabled-runtime')


def _unit(name: str) -> Unit:
    return Unit(name, path_of(name))
