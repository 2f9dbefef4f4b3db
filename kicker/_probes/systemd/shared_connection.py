"""One D-Bus connection to systemd, which hands its signals to all subscribers.

If the bus restarts, systemd re-executes or a call fails, it reconnects and reads every unit again.
"""

# pyright: reportUnknownMemberType=false, reportUnknownVariableType=false

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable
from typing import Any, Protocol

from jeepney import AuthenticationError, new_method_call
from jeepney.bus_messages import message_bus

from ..._tasks import Tasks
from ..._watches.unit_names import is_pattern
from ..base import ProbeError, cause
from .bus import Bus, Reply, connect
from .unit_queries import MANAGER, NAME

_SIGNALS = f"type='signal',sender='{NAME}'"
ALL_CHANGES_RULE = f"{_SIGNALS},member='PropertiesChanged',arg0='{NAME}.Unit'"
JOBS_RULE = f"{_SIGNALS},member='JobRemoved'"
_MANAGER_RULES = (
    f"type='signal',sender='org.freedesktop.DBus',member='NameOwnerChanged',arg0='{NAME}'",
    f"{_SIGNALS},member='Reloading'",
    f"{_SIGNALS},member='UnitFilesChanged'",
)

# An outage is reported after this. A restart of the bus or of systemd takes much less.
_GRACE = 2.0
_FIRST_RETRY, _LAST_RETRY = 0.02, 2.0


def changes_rule(path: str) -> str:
    return f"{ALL_CHANGES_RULE},path='{path}'"


def service_rules(path: str | None) -> list[str]:
    """Return the rules that add a service's own properties to its changes, or every service's."""
    rule = f"{_SIGNALS},member='PropertiesChanged',arg0='{NAME}.Service'"
    return [f"{rule},path='{path}'"] if path else [rule, ALL_CHANGES_RULE]


def loading_rules(name: str) -> list[str]:
    """Return the rules that tell when systemd loads a unit that may be active from the start."""
    if is_pattern(name):
        return [f"{_SIGNALS},member='{member}'" for member in ('UnitNew', 'UnitRemoved')]
    # A service is loaded before it starts. A mount or a device is there before systemd knows.
    return [] if name.endswith('.service') else [f"{_SIGNALS},member='UnitNew',arg0='{name}'"]


class Subscriber(Protocol):
    @property
    def on_reload(self) -> Callable[[], object]: ...
    def rules(self) -> Iterable[str]: ...
    def refresh(self) -> None: ...
    def notify(self) -> None: ...
    def on_properties(self, path: str, properties: dict[str, Any]) -> None: ...
    def on_loading(self, name: str, *, loaded: bool) -> None: ...
    def on_job_end(self, name: str, job: int, result: str) -> None: ...


class SharedConnection:
    """Stays connected while it has a subscriber."""

    def __init__(self) -> None:
        self._subscribers: set[Subscriber] = set()
        self._matched: set[str] = set()
        self._tasks = Tasks()
        self._grace: asyncio.TimerHandle | None = None
        self._backoff, self._last_error = _FIRST_RETRY, ''
        self.bus: Bus | None = None  # Set while systemd sends its signals to it.
        self.outage = ''
        self._service: tuple[str, dict[str, Any]] = '', {}

    def add(self, subscriber: Subscriber) -> None:
        if not self._subscribers:
            self._tasks.spawn(self._listen())
        self._subscribers.add(subscriber)

    def remove(self, subscriber: Subscriber) -> None:
        self._subscribers.discard(subscriber)
        if not self._subscribers:
            self.close()
        else:
            self.drop_unused_rules()

    def close(self) -> None:
        self._tasks.cancel()
        self._reset(None)

    def match(self, rules: Iterable[str]) -> bool:
        """Ask for these signals, and return whether any was not coming yet."""
        if not self.bus or _SIGNALS in self._matched:
            return False
        new = set(rules) - self._matched
        self._matched |= new
        for rule in new:
            self.bus.call(message_bus.AddMatch(rule)).add_done_callback(self._on_match_added)
        return bool(new)

    def drop_unused_rules(self) -> None:
        if self.bus:
            wanted = {rule for each in self._subscribers for rule in each.rules()}
            for rule in self._matched - wanted - {_SIGNALS}:
                self._matched.remove(rule)
                self.bus.call(message_bus.RemoveMatch(rule))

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
        for rule in _MANAGER_RULES:
            bus.call(message_bus.AddMatch(rule))
        await bus.call(new_method_call(MANAGER, 'Subscribe'), tolerate='')
        self._reset(bus)
        for subscriber in self._subscribers:
            subscriber.refresh()

    def _reset(self, bus: Bus | None) -> None:
        if self._grace:
            self._grace.cancel()
        self.bus, self.outage, self._grace, self._backoff = bus, '', None, _FIRST_RETRY
        self._matched.clear()

    def _report_outage(self) -> None:
        before, self.outage = self.outage, f'cannot ask systemd over D-Bus: {self._last_error}'
        self._grace = None
        for subscriber in self._subscribers if self.outage != before else ():
            subscriber.notify()

    def _on_match_added(self, reply: Reply) -> None:
        # The bus allows a few hundred rules. Past that, trade one for all units' signals.
        refused = not reply.cancelled() and reply.result() is None
        if refused and self.bus and _SIGNALS not in self._matched:
            self._matched.add(_SIGNALS)
            self.bus.call(message_bus.RemoveMatch(_MANAGER_RULES[-1]))
            self.bus.call(message_bus.AddMatch(_SIGNALS))
            for subscriber in self._subscribers:
                subscriber.refresh()

    def _on_signal(self, member: str, path: str, body: Any) -> None:
        if member == 'NameOwnerChanged':
            raise ProbeError('systemd left the bus')
        variants: dict[str, Any] = body[1] if member == 'PropertiesChanged' else {}
        properties = {name: value for name, (_, value) in variants.items()}
        # systemd sends a service's own properties just before those that every unit has.
        if variants and body[0] == f'{NAME}.Service':
            self._service = path, properties
            return
        if variants and self._service[0] == path:
            properties, self._service = self._service[1] | properties, ('', {})
        for subscriber in self._subscribers:
            if member == 'UnitFilesChanged' or (member == 'Reloading' and not body[0]):
                subscriber.on_reload()
            elif member in ('UnitNew', 'UnitRemoved'):
                subscriber.on_loading(body[0], loaded=member == 'UnitNew')
            elif member == 'JobRemoved':
                subscriber.on_job_end(body[2], body[0], body[3])
            elif 'ActiveState' in properties:
                subscriber.on_properties(path, properties)
