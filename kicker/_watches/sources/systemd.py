"""The live state of systemd's units, for all watches, from one D-Bus connection.

If the bus restarts, systemd re-executes or a call fails, it reconnects and reads every unit again.
"""

# pyright: reportUnknownMemberType=false, reportUnknownVariableType=false

from __future__ import annotations

import asyncio
import dataclasses
import re
from collections.abc import Callable, Iterable
from typing import Any

from jeepney import AuthenticationError, DBusAddress, Properties, new_method_call
from jeepney.bus_messages import message_bus

from ..probe import Host, ProbeError, cause
from ..tasks import Tasks
from .bus import Bus, Reply, connect

_NAME = 'org.freedesktop.systemd1'
_ROOT = '/org/freedesktop/systemd1'
_UNIT = f'{_NAME}.Unit'
_MANAGER = DBusAddress(_ROOT, _NAME, f'{_NAME}.Manager')
_CHANGES = f"type='signal',sender='{_NAME}',member='PropertiesChanged',arg0='{_UNIT}'"
_MANAGER_MATCHES = (
    f"type='signal',sender='org.freedesktop.DBus',member='NameOwnerChanged',arg0='{_NAME}'",
    f"type='signal',sender='{_NAME}',member='Reloading'",
    f"type='signal',sender='{_NAME}',member='UnitFilesChanged'",
)
# Errors that are about one unit. Any other is about the connection.
_UNIT_ERRORS = rf'{_NAME}\..*|.*\.(UnknownObject|InvalidArgs)'

# An outage is reported after this. A restart of the bus or of systemd takes much less.
_GRACE = 2.0
_FIRST_RETRY, _LAST_RETRY = 0.02, 2.0


@dataclasses.dataclass(eq=False)
class Unit:
    name: str
    path: str
    """Where its signals come from. For an alias that is the real unit's path."""
    active_state: str = ''
    """Empty until systemd has answered."""
    load_state: str = ''

    @property
    def running(self) -> bool:
        return self.active_state in ('active', 'reloading', 'refreshing')


class Subscription:
    """The units that one probe follows.

    `on_change` is called when their states or `outage` may have changed, and `on_reload` when
    unit files may have.
    """

    def __init__(
        self, host: Host, on_change: Callable[[], object], on_reload: Callable[[], object]
    ) -> None:
        self._systemd = host.shared(Systemd)
        self._spawn = host.spawn
        self._refreshes: set[asyncio.Task[None]] = set()
        self._answered: asyncio.Future[None] | None = None
        self.on_change, self.on_reload = on_change, on_reload
        self.units: dict[str, Unit] = {}
        host.on_close(lambda: self._systemd.remove(self))

    @property
    def outage(self) -> str:
        """Why systemd cannot be asked, once that has lasted."""
        return self._systemd.outage

    async def read(self, names: Iterable[str]) -> None:
        """Follow these units from now on, and wait until they are fresh or there is an outage.

        If this is cancelled, a late answer calls `on_change`.
        """
        self.units = {n: self.units.get(n) or Unit(n, _unit_path(n)) for n in names}
        self._systemd.add(self)
        for earlier in self._refreshes:  # Their answers may be older than this call.
            earlier.cancel()
        self.refresh()
        if not self.outage:
            self._answered = asyncio.get_running_loop().create_future()
            await self._answered

    def refresh(self) -> None:
        async def read_units(bus: Bus) -> None:
            await asyncio.gather(*(self._systemd.read(bus, unit) for unit in self.units.values()))
            self.notify()

        if self._systemd.bus:
            self._refreshes.add(task := self._spawn(read_units(self._systemd.bus)))
            task.add_done_callback(self._refreshes.remove)

    def notify(self) -> None:
        if self._answered and not self._answered.done():
            self._answered.set_result(None)
        else:
            self.on_change()


class Systemd:
    """Stays connected while any probe has a subscription."""

    def __init__(self) -> None:
        self._subscriptions: set[Subscription] = set()
        self._matched: set[str] = set()
        self._tasks = Tasks()
        self._grace: asyncio.TimerHandle | None = None
        self._backoff, self._last_error = _FIRST_RETRY, ''
        self.bus: Bus | None = None  # Set while systemd sends its signals to it.
        self.outage = ''

    def add(self, subscription: Subscription) -> None:
        if not self._subscriptions:
            self._tasks.spawn(self._listen())
        self._subscriptions.add(subscription)

    def remove(self, subscription: Subscription) -> None:
        self._subscriptions.discard(subscription)
        if not self._subscriptions:
            self.close()
        elif self.bus:
            wanted = {unit.path for each in self._subscriptions for unit in each.units.values()}
            for path in self._matched - wanted - {_ROOT}:
                self._matched.remove(path)
                self.bus.call(message_bus.RemoveMatch(f"{_CHANGES},path='{path}'"))

    def close(self) -> None:
        self._tasks.cancel()
        self._reset(None)

    async def read(self, bus: Bus, unit: Unit) -> None:
        def get(name: str) -> Reply:
            properties = Properties(DBusAddress(_unit_path(unit.name), _NAME, _UNIT))
            return bus.call(properties.get(name), tolerate=_UNIT_ERRORS)

        unit.path = _unit_path(_value(await get('Id')) or unit.name)
        # Subscribe before reading the state, to miss nothing.
        if not self._matched & {unit.path, _ROOT}:
            self._matched.add(unit.path)
            added = bus.call(message_bus.AddMatch(f"{_CHANGES},path='{unit.path}'"))
            added.add_done_callback(self._on_match_added)
        load_state, active_state = get('LoadState'), get('ActiveState')
        unit.load_state = _value(await load_state) or 'error'
        unit.active_state = _value(await active_state) or 'inactive'

    async def _listen(self) -> None:
        while True:
            # dbus.socket accepts a connection long before a slow dbus.service answers on it.
            self._last_error = 'no answer'
            try:
                async with connect() as bus:
                    self._tasks.spawn(self._subscribe(bus))
                    await bus.listen(self._on_signal)
            except (EOFError, ConnectionResetError, BrokenPipeError):
                self._last_error = 'connection closed'
            except AuthenticationError:
                self._last_error = 'authentication refused'
            except TimeoutError:
                pass
            except Exception as error:  # jeepney raises all sorts on junk.
                self._last_error = cause(error)
            if self.bus:
                self.bus = None
                self._grace = asyncio.get_running_loop().call_later(_GRACE, self._report_outage)
            elif not self._grace:
                self._report_outage()
            await asyncio.sleep(self._backoff)
            self._backoff = min(self._backoff * 2, _LAST_RETRY)

    async def _subscribe(self, bus: Bus) -> None:
        for rule in _MANAGER_MATCHES:
            bus.call(message_bus.AddMatch(rule))
        await bus.call(new_method_call(_MANAGER, 'Subscribe'), tolerate='')
        self._reset(bus)
        for subscription in self._subscriptions:
            subscription.refresh()

    def _reset(self, bus: Bus | None) -> None:
        if self._grace:
            self._grace.cancel()
        self.bus, self.outage, self._grace, self._backoff = bus, '', None, _FIRST_RETRY
        self._matched.clear()

    def _report_outage(self) -> None:
        before, self.outage = self.outage, f'cannot ask systemd over D-Bus: {self._last_error}'
        self._grace = None
        for subscription in self._subscriptions if self.outage != before else ():
            subscription.notify()

    def _on_match_added(self, reply: Reply) -> None:
        # The bus allows a few hundred rules. Past that, trade one for all units' signals.
        refused = not reply.cancelled() and reply.result() is None
        if refused and self.bus and _ROOT not in self._matched:
            self._matched.add(_ROOT)
            self.bus.call(message_bus.RemoveMatch(_MANAGER_MATCHES[-1]))
            self.bus.call(message_bus.AddMatch(f"type='signal',sender='{_NAME}'"))
            for subscription in self._subscriptions:
                subscription.refresh()

    def _on_signal(self, member: str, path: str, body: Any) -> None:
        if member == 'NameOwnerChanged':
            raise ProbeError('systemd left the bus')
        for subscription in self._subscriptions:
            if member == 'UnitFilesChanged' or (member == 'Reloading' and not body[0]):
                subscription.on_reload()
            elif member == 'PropertiesChanged' and 'ActiveState' in body[1]:
                for unit in subscription.units.values():
                    if unit.path == path and _update(unit, body[1]):
                        subscription.on_change()


def _value(body: Any) -> str | None:
    """Return the property in a reply's body, or None if systemd gave an error."""
    return body and body[0][1]


def _update(unit: Unit, properties: dict[str, Any]) -> bool:
    """Apply a signal's properties, and return whether the unit's state changed."""
    state = properties['ActiveState'][1]
    if state == 'inactive' and 'Job' in properties and properties['Job'][1][0]:
        state = 'activating'  # A restart passes through inactive, with its job still there.
    if unit.active_state in ('', state):
        return False
    unit.active_state = state
    if unit.running and unit.load_state == 'not-found':
        unit.load_state = 'loaded'  # A transient unit comes with no reload.
    return True


def _unit_path(name: str) -> str:
    return f'{_ROOT}/unit/' + re.sub(r'^\d|[^A-Za-z0-9]', lambda c: f'_{ord(c[0]):02x}', name)
