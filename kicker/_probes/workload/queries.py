"""Asks systemd what sort of service a unit is, and why it does not run."""

# pyright: reportUnknownMemberType=false

from __future__ import annotations

import asyncio

from jeepney import Properties

from ..systemd.bus import Bus
from ..systemd.unit import Unit, path_of
from ..systemd.unit_queries import MANAGER, Row, UnitQueries
from .member import SHORT_RUN, Member, Traits
from .vitals.vitals import RunningService

# systemd takes a service of these types to have started as soon as its process has.
_PLAIN_TYPES = ('simple', 'exec', 'idle')
_PACKAGED = ('/lib/', '/usr/lib/')


class WorkloadQueries(UnitQueries):
    def __init__(self, bus: Bus) -> None:
        super().__init__(bus, subscribe=lambda _: False)  # One rule brings every unit's signals.

    async def loaded(self) -> list[Row]:
        """Return the services and sockets that run, have failed, or are referred to."""
        return await self._list('ListUnitsByPatterns', 'asas', [], ['*.service', '*.socket'])

    async def is_shutting_down(self) -> bool:
        state = await self._call(Properties(MANAGER).get('SystemState'))
        return not state or state[1] == 'stopping'

    async def running(self, unit: Unit) -> RunningService:
        names = 'Service.ControlGroup Service.MainPID Unit.ActiveEnterTimestampMonotonic'
        cgroup, main_pid, started = await self._get_each(unit, names)
        return RunningService(unit.name, cgroup or '', main_pid or 0, (started or 0) / 1e6)

    async def traits(self, service: Member, *, is_included: bool) -> Traits:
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
        if await self._is_kicker(unit):
            traits = Traits(long_running=False)
        elif not runs_once or unit.load_state != 'loaded':  # A broken file's type is a default.
            traits = await self._traits(unit, kind)
        elif remains:
            traits = await self._one_shot_traits(unit, is_included)
        else:
            traits = Traits(long_running=False)
        if traits.long_running and not service.traits:
            await self._read_past(service, traits)
        return traits

    async def never_ran(self, unit: Unit, sockets: tuple[str, ...]) -> bool:
        units, name = (unit, *map(_unit, sockets)), 'Unit.InactiveExitTimestampMonotonic'
        return not any(await asyncio.gather(*(self._get(each, name) for each in units)))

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

    async def _read_past(self, service: Member, traits: Traits) -> None:
        unit, entered = service.unit, 'Unit.ActiveEnterTimestampMonotonic'
        if not unit.at_rest:
            service.running_since = await self.read_restarts(unit) or service.running_since
        elif traits.is_one_shot and (started := await self._get(unit, entered)):
            service.running_since = started / 1e6
        if unit.sub_state == 'exited' and not traits.is_one_shot:
            # Only the end of its daemon, or a reload, changes an init script that stays active.
            names = f'{entered} Unit.StateChangeTimestampMonotonic Unit.CanReload'
            started, changed, can_reload = await self._get_each(unit, names)
            if unit.sub_state == 'exited' and not can_reload and changed != started:
                service.ending = 'by-itself'

    async def _is_kicker(self, unit: Unit) -> bool:
        """To follow a kicker would be to kick for the restarts that kicks cause."""
        if not unit.name.startswith('kicker-'):
            return False
        commands = await self._get(unit, 'Service.ExecStart') or ()
        return any('kicker._daemon' in arguments for _, arguments, *_ in commands)

    async def _one_shot_traits(self, unit: Unit, is_included: bool) -> Traits:
        """Tell one that keeps a workload up from the machine's own, and from an umbrella."""
        names = 'Unit.DefaultDependencies Unit.StopWhenUnneeded Unit.FragmentPath Unit.ConsistsOf'
        names += ' Service.ExecStart Service.ExecStop Service.ExecStopPost'
        after_boot, on_demand, file, parts, starts, *stops = await self._get_each(unit, names)
        is_setup = not any(stops)
        is_systems = not after_boot or on_demand or (is_setup and str(file).startswith(_PACKAGED))
        starts_nothing = all(program.endswith('/true') for program, *_ in starts or ())
        is_umbrella = (starts_nothing and (is_setup or parts)) or (is_setup and parts)
        if (is_systems or is_umbrella) and not is_included:
            return Traits(long_running=False)
        traits = await self._traits(unit, 'simple')
        return traits._replace(is_one_shot=True, is_setup=is_setup and not is_included)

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
