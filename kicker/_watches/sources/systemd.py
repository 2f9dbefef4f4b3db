"""The live state of systemd's units, for all watches, from one D-Bus connection.

Whatever casts doubt on the connection (the bus restarts, systemd re-executes, a call fails) has
one cure: connect anew, subscribe anew, and ask about every unit again.
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Iterable
from typing import Any

from jeepney import DBusAddress, HeaderFields, Message, Properties, new_method_call
from jeepney.bus_messages import message_bus

from ..loop import NO_TIMER, Loop
from ..probe import Callback, cause
from .bus import Bus, error_of

_NAME = 'org.freedesktop.systemd1'
_ROOT = '/org/freedesktop/systemd1'
_UNIT = f'{_NAME}.Unit'
_MANAGER = DBusAddress(_ROOT, _NAME, f'{_NAME}.Manager')
_CHANGES = f"type='signal',sender='{_NAME}',member='PropertiesChanged',arg0='{_UNIT}'"
_STANDING_MATCHES = (
    f"type='signal',sender='org.freedesktop.DBus',member='NameOwnerChanged',arg0='{_NAME}'",
    f"type='signal',sender='{_NAME}',member='Reloading'",
    f"type='signal',sender='{_NAME}',member='UnitFilesChanged'",
)
# Errors that are about one unit. Any other is about the connection.
_UNIT_ERRORS = re.compile(rf'{_NAME}\.|.*\.(UnknownObject|InvalidArgs)$')

# A restart of the bus or a re-execution of systemd is over well within this, and is no news.
_GRACE = 2.0
_FIRST_RETRY, _LAST_RETRY = 0.02, 2.0
# D-Bus's customary limit on a call.
_SILENCE = 25.0


@dataclasses.dataclass(eq=False)
class Unit:
    name: str
    path: str
    """Where its signals come from. For an alias that is the real unit's path."""
    active_state: str = ''
    """Empty until systemd has said."""
    load_state: str = ''
    followers: set[Units] = dataclasses.field(default_factory=set)

    @property
    def running(self) -> bool:
        return self.active_state in ('active', 'reloading', 'refreshing')


class Systemd:
    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._bus: Bus | None = None
        self._units: dict[str, Unit] = {}
        self._matched: set[str] = set()
        self._followers: set[Units] = set()
        self._retry = self._silence = self._grace = NO_TIMER
        self._backoff = _FIRST_RETRY
        self._why_lost = ''
        self._subscribed = False
        self.problem = ''
        """Why systemd cannot be asked, once that has lasted."""

    def join(self, follower: Units, names: Iterable[str]) -> dict[str, Unit]:
        self._followers.add(follower)
        units = {n: self._units.setdefault(n, Unit(n, _unit_path(n))) for n in names}
        for unit in units.values():
            unit.followers.add(follower)
        for unit in follower.units.values():
            if unit.name not in units:
                unit.followers.discard(follower)
                if not unit.followers:
                    del self._units[unit.name]
                    self._unmatch(unit.path)
        return units

    def leave(self, follower: Units) -> None:
        self.join(follower, ())
        self._followers.discard(follower)
        if not self._followers:
            self.close()

    def ask(self, follower: Units) -> None:
        """Read the follower's units, and answer it, now or when the connection is back."""
        if self._bus is None and not self._retry.pending:
            self._connect()
        elif self._bus and self._subscribed:
            self._read(self._bus, follower)
        elif self.problem:
            follower.answer()

    def close(self) -> None:
        self._grace.cancel()
        self._disconnect()

    def _disconnect(self) -> None:
        self._retry.cancel()
        self._silence.cancel()
        if self._bus:
            self._bus.close()
        self._bus, self._subscribed = None, False
        self._matched.clear()

    def _connect(self) -> None:
        try:
            bus = self._bus = Bus(self._loop, self._on_signal, self._lose)
        except OSError as error:
            self._lose(cause(error))
            return
        for rule in _STANDING_MATCHES:
            bus.call(message_bus.AddMatch(rule))
        self._call(bus, new_method_call(_MANAGER, 'Subscribe'), self._on_subscribed)

    def _on_subscribed(self, _: object) -> None:
        self._subscribed, self.problem, self._backoff = True, '', _FIRST_RETRY
        self._grace.cancel()
        self._read_all()

    def _read_all(self) -> None:
        for follower in list(self._followers):
            if self._bus and self._subscribed:
                self._read(self._bus, follower)

    def _lose(self, why: str) -> None:
        if self._subscribed:
            self._grace = self._loop.after(_GRACE, self._complain)
        self._why_lost = why
        self._disconnect()
        self._retry = self._loop.after(self._backoff, self._connect)
        self._backoff = min(self._backoff * 2, _LAST_RETRY)
        if not self._grace.pending:
            self._complain()

    def _complain(self) -> None:
        # dbus.socket accepts a connection long before a slow dbus.service answers on it.
        why = 'no answer' if self._bus else self._why_lost
        before, self.problem = self.problem, f'cannot ask systemd over D-Bus: {why}'
        for follower in list(self._followers):
            if follower.question or self.problem != before:
                follower.answer()

    def _call(self, bus: Bus, message: Message, then: Callable[[str | None], None]) -> None:
        def on_reply(reply: Message) -> None:
            self._silence.cancel()
            error = error_of(reply)
            if error is None:
                then(reply.body[0][1] if reply.body else None)
            elif self._subscribed and _UNIT_ERRORS.match(error):
                then(None)
            else:
                self._lose(error.rpartition('.')[2])

        if not self._silence.pending:
            self._silence = self._loop.after(_SILENCE, lambda: self._lose('no answer'))
        bus.call(message, on_reply)

    def _read(self, bus: Bus, follower: Units) -> None:
        units, question = list(follower.units.values()), follower.question
        unread = set(units)

        def get(unit: Unit, name: str, then: Callable[[str | None], None]) -> None:
            address = DBusAddress(_unit_path(unit.name), _NAME, _UNIT)
            self._call(bus, Properties(address).get(name), then)

        def read(unit: Unit) -> None:
            def on_id(real_name: str | None) -> None:
                before, unit.path = unit.path, _unit_path(real_name or unit.name)
                if before != unit.path:
                    self._unmatch(before)
                if unit.followers:
                    self._match(bus, unit.path)  # Before its state is read, to miss nothing.
                get(unit, 'LoadState', lambda state: setattr(unit, 'load_state', state or 'error'))
                get(unit, 'ActiveState', on_state)

            def on_state(state: str | None) -> None:
                unit.active_state = state or 'inactive'
                unread.discard(unit)
                if not unread:
                    follower.answer(question)

            get(unit, 'Id', on_id)

        for unit in units:
            read(unit)
        if not units:
            follower.answer(question)

    def _match(self, bus: Bus, path: str) -> None:
        def on_reply(reply: Message) -> None:
            # The bus allows a few hundred rules. Past that, trade one for all units' signals.
            if error_of(reply) and _ROOT not in self._matched:
                self._matched.add(_ROOT)
                bus.call(message_bus.RemoveMatch(_STANDING_MATCHES[-1]))
                bus.call(message_bus.AddMatch(f"type='signal',sender='{_NAME}'"))
                self._read_all()

        if not self._matched & {path, _ROOT}:
            self._matched.add(path)
            bus.call(message_bus.AddMatch(f"{_CHANGES},path='{path}'"), on_reply)

    def _unmatch(self, path: str) -> None:
        wanted = any(unit.path == path for unit in self._units.values())
        if self._bus and path in self._matched and not wanted:
            self._matched.remove(path)
            self._bus.call(message_bus.RemoveMatch(f"{_CHANGES},path='{path}'"))

    def _on_signal(self, signal: Message) -> None:
        member = signal.header.fields.get(HeaderFields.member)
        if member == 'PropertiesChanged' and 'ActiveState' in signal.body[1]:
            self._on_state(signal.header.fields[HeaderFields.path], _state_in(signal.body[1]))
        elif member == 'NameOwnerChanged':
            self._lose('systemd left the bus')
        elif member == 'UnitFilesChanged' or (member == 'Reloading' and not signal.body[0]):
            for follower in list(self._followers):
                follower.on_reload()

    def _on_state(self, path: str, state: str) -> None:
        for unit in [unit for unit in self._units.values() if unit.path == path]:
            if unit.active_state and unit.active_state != state:
                unit.active_state = state
                if unit.running and unit.load_state == 'not-found':
                    unit.load_state = 'loaded'  # A transient unit comes with no reload.
                for follower in list(unit.followers):
                    follower.on_change()


class Units:
    """The units that one probe follows.

    `on_change` is called when their states, or the problem, may have changed, and `on_reload`
    when unit files may have.
    """

    def __init__(self, systemd: Systemd, on_change: Callback, on_reload: Callback) -> None:
        self._systemd = systemd
        self.on_change = on_change
        self.on_reload = on_reload
        self.units: dict[str, Unit] = {}
        self.question: Callback | None = None

    @property
    def problem(self) -> str:
        return self._systemd.problem

    def read(self, names: Iterable[str], then: Callback) -> None:
        """Follow these units from now on, and call back once they are fresh or cannot be."""
        self.units = self._systemd.join(self, names)
        self.question = then
        self._systemd.ask(self)

    def answer(self, question: Callback | None = None) -> None:
        """Call back, unless the answer is to an earlier question than the one that waits."""
        if self.question and (question is self.question or self.problem):
            then, self.question = self.question, None
            then()
        else:
            self.on_change()

    def close(self) -> None:
        self._systemd.leave(self)
        self.units, self.question = {}, None
        self.on_change = self.on_reload = lambda: None


def _state_in(properties: dict[str, Any]) -> str:
    """A restart passes through inactive, with its job still there. That is not where it rests."""
    _, state = properties['ActiveState']
    _, (job, _) = properties.get('Job', ('', (0, '')))
    return 'activating' if state == 'inactive' and job else state


def _unit_path(name: str) -> str:
    return f'{_ROOT}/unit/' + re.sub(r'^\d|[^A-Za-z0-9]', lambda c: f'_{ord(c[0]):02x}', name)
