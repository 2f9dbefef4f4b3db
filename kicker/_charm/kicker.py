"""The class that a charm adds."""

from __future__ import annotations

import datetime
import math
import re
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, overload

import ops

from .._names import MAX_NOTICE_USERS, MAX_TIMER_BYTES, check_name, qualify
from .._protocol.settings import DEFAULT_HANDLER_TIMEOUT
from .._reading import UNREAD, Reading, as_json
from .._text import one_line
from .._watches.base import MIN_PERIOD, Watch
from .backend import UnavailableError
from .coordinator import Coordinator
from .definitions import NOT_CONFIGURED, Definition, Definitions, Registration, Undefined, Watches
from .events import KickerEvents, LastingEvent, require_watch

# A kick holds the machine lock for about a quarter of a second.
SHORTEST_PERIOD = 1.0

_USER_NAME = r'[A-Za-z_][A-Za-z0-9_.@$-]{0,31}'

Duration = float | datetime.timedelta
Data = Mapping[str, Any]


class Kicker(ops.Object):
    """Wakes the charm when something that it watches changes.

    Create it in the charm's ``__init__``, in every dispatch. It installs, repairs, upgrades and
    removes its systemd service by itself::

        self.kicker = kicker.Kicker(self, {'db': kicker.Service('postgresql.service')})
        framework.observe(self.kicker.on.changed, self._reconcile)

    Args:
        charm: The charm. A library passes the charm too, and its own ``key``.
        watches: What to watch, by name. A watch, or the whole mapping, may be a callable, which is
            called after the handlers. ``None`` reads ``unknown``, and so does an exception.
        key: Keeps this Kicker's watches, timers and notices apart from those of others.
        update_status: Whether kicks also emit the charm's ``update_status``. It waits while the
            workload is being stopped or upgraded, and does not come for what the charm stopped.
        handler_timeout: Seconds after which a kick's own events are ended, their writes dropped,
            and tried again. Deferred events have no limit. The longest among a charm's Kickers
            applies.
        notices_from: The names of users, beside root, who may run ``kicker notify``. They need
            not exist yet.
    """

    if TYPE_CHECKING:

        @property
        def on(self) -> KickerEvents:
            """This Kicker's events."""
            ...

    else:
        on = KickerEvents()

    def __init__(
        self,
        charm: ops.CharmBase,
        watches: Watches = None,
        *,
        key: str | None = None,
        update_status: bool = False,
        handler_timeout: Duration = DEFAULT_HANDLER_TIMEOUT,
        notices_from: Iterable[str] = (),
    ) -> None:
        if not isinstance(charm, ops.CharmBase):
            raise TypeError(f'cannot attach a Kicker to a {type(charm).__name__}: pass the charm')
        self._key = '' if key is None else check_name(key, 'Kicker')
        self._definitions = Definitions(watches)
        timeout = to_seconds('handler_timeout', handler_timeout, at_least=1.0)
        self._coordinator = Coordinator.of(charm)
        if self._key in self._coordinator.kickers:
            raise ValueError(f'cannot create a second Kicker with key={key!r}: give each its own')
        users = _user_names(notices_from)
        others = (kicker.notices_from for kicker in self._coordinator.kickers.values())
        if len(set(users).union(*others)) > MAX_NOTICE_USERS:
            raise ValueError(f'cannot take notices from more than {MAX_NOTICE_USERS} users')
        super().__init__(charm, key)
        self.on._names = self._definitions.names
        self._registration = self._coordinator.kickers[self._key] = Registration(
            self,
            self.on,
            key=self._key,
            definitions=self._definitions,
            update_status=update_status,
            handler_timeout=timeout,
            notices_from=users,
        )

    def __getitem__(self, name: str) -> Reading:
        """Return a watch's reading, which stays the same throughout a dispatch.

        If it changes meanwhile, or is ``unknown`` because the daemon did not answer or has not
        probed yet, a kick follows.
        """
        require_watch(name, self._definitions.names)
        return self._coordinator.reading(self._registration, name)

    __iter__ = None  # Or Python would iterate by trying self[0], self[1] and so on.

    def __contains__(self, name: object) -> bool:
        """Say whether there is a watch of that name. This calls a mapping that is a callable."""
        return name in self._names()

    @property
    def readings(self) -> Mapping[str, Reading]:
        """Every watch's reading, in the charm's order. This calls a mapping that is a callable."""
        if isinstance(given := self._definitions.current(), Undefined):
            return {name: self[name] for name in self._names()}
        return {name: self._reading_of(name, given) for name in given}

    def status(self, *names: str) -> ops.StatusBase:
        """Return the status that the readings imply: active if all are ready, or else waiting.

        The message names the first watch that is not ready, or failing that the first that is
        unknown, with its reason::

            def _on_collect_status(self, event):
                event.add_status(self.kicker.status())

        Args:
            names: The watches to go by, in that order. By default, all of them.
        """
        if isinstance(given := self._definitions.current(), Undefined):
            return ops.WaitingStatus(one_line(f'watches: {given.reason}'))
        if not all(isinstance(name, str) for name in names):
            raise TypeError(f"cannot take {names} as names: write status('db', 'disk')")
        readings = ((name, self._reading_of(name, given)) for name in names or given)
        unready = [(name, reading) for name, reading in readings if not reading.ready]
        if not unready:
            return ops.ActiveStatus()
        name, reading = min(unready, key=lambda each: each[1].state == 'unknown')
        more = f' (and {len(unready) - 1} more)' if len(unready) > 1 else ''
        cause = reading.reason or reading.state.replace('-', ' ')
        return ops.WaitingStatus(f'{name}: {cause}{more}')

    def check(self, name: str, *, within: Duration = 0, period: Duration | None = None) -> Reading:
        """Probe a watch now, as after restarting its workload, waiting for at most its timeout.

        For the rest of the dispatch, ``self[name]`` gives this reading.

        Args:
            name: The watch's name.
            within: Keep probing for up to this long, until the watch is ready.
            period: As for :meth:`wait`.
        """
        require_watch(name, self._definitions.names)
        backend = self._coordinator.backend
        deadline = backend.now() + to_seconds('within', within, at_least=0.0)
        gap = to_period(period)
        reading = self._coordinator.check(self._registration, name)
        if not reading and (left := deadline - backend.now()) > 0:
            self._coordinator.wait(self._registration, name, bool, left, gap)
        return self[name]

    def wait(
        self,
        name: str,
        *,
        timeout: Duration,
        condition: Callable[[Reading], object] | None = None,
        state: Literal['ready', 'not-ready'] | None = 'ready',
        period: Duration | None = None,
    ) -> Reading:
        """Block until a probe that began after this call is ready, and return its reading::

            self.workload.restart()
            self.kicker.wait('db', timeout=120)

        For the rest of the dispatch, ``self[name]`` gives the last reading. No other hook runs on
        the machine meanwhile, so prefer :meth:`defer` for a long wait.

        Args:
            name: The watch's name.
            timeout: How long to wait, or ``math.inf``. With 0, one probe decides.
            condition: What else must be true of the reading. It sees only those in ``state``.
            state: ``not-ready`` waits for the workload to go. ``None`` takes either, as for a
                job that may end well or badly.
            period: The time between probes. By default it is 25 ms, and grows to a fiftieth of
                the time waited.

        Raises:
            TimeoutError: with the last reading's reason. It comes at once if there is no hope, as
                for a watch that is not configured.
        """
        require_watch(name, self._definitions.names)
        seconds = to_seconds('timeout', timeout, at_least=0.0, endless=True)
        gap = to_period(period)
        states = ('ready', 'not-ready') if state is None else (state,)
        if state not in ('ready', 'not-ready', None):
            raise ValueError(f"cannot wait for state={state!r}: expected 'ready' or 'not-ready'")
        if condition is not None and not callable(condition):
            raise TypeError('cannot use that condition: pass a function that takes a reading')

        def is_awaited(reading: Reading) -> object:
            return reading.state in states and (condition is None or condition(reading))

        reading, is_found = self._coordinator.wait(
            self._registration, name, is_awaited, seconds, gap
        )
        if is_found:
            return reading
        unmet = ', but does not meet the condition' if reading.state in states else ''
        because = f': {reading.reason}' if reading.reason else ''
        found = f'it is {reading.state.replace("-", " ")}{unmet}{because}'
        raise TimeoutError(f'cannot wait longer than {seconds:g} s for {name}; {found}')

    def defer(
        self, event: ops.EventBase, *, until: str | None = None, after: Duration | None = None
    ) -> None:
        """Defer an event, and have a kick run it again, even across restarts and reboots::

            if not self.kicker['db']:
                return self.kicker.defer(event, until='db')

        With no option, the handler is tried again after 1 s, doubling to a minute.

        Args:
            event: The event that is being handled. Of a kick's, only ``timer`` or ``notice``.
            until: A watch's name. The handler runs again once that is ready, or when the same
                event comes anew. If it is ready already, this is like giving no option.
            after: The handler runs again after this long, or in any hook that comes sooner.
        """
        if until is not None and after is not None:
            raise TypeError('cannot defer the event: pass until= or after=, but not both')
        delay = None if after is None else to_seconds('after', after, at_least=0.0)
        if until is not None:
            given = self._definitions.current()
            require_watch(until, None if isinstance(given, Undefined) else given)
        if isinstance(event, LastingEvent):
            ops.EventBase.defer(event)
        else:
            event.defer()
        deferrals = self._coordinator.deferrals
        if delay is not None:
            deferrals.after(event, delay)
        # The reading may be from before a restart. Probing makes sure that a change follows.
        elif until is None or (self[until].ready and self.check(until).ready):
            deferrals.back_off(event, qualify(self._key, until) if until else '')
        else:
            deferrals.until(event, qualify(self._key, until))

    @property
    def health(self) -> Reading:
        """Ready if the daemon answers and kicks get through; if not, the reason says why."""
        return self._coordinator.health()

    @property
    def in_kick(self) -> bool:
        """Whether this dispatch is a kick, in which losing leadership is no error."""
        return self._coordinator.backend.in_kick

    @overload
    def schedule(
        self, name: str, *, after: Duration, jitter: Duration = 0, data: Data | None = None
    ) -> None: ...
    @overload
    def schedule(
        self, name: str, *, every: Duration, jitter: Duration = 0, data: Data | None = None
    ) -> None: ...
    def schedule(
        self,
        name: str,
        *,
        after: Duration | None = None,
        every: Duration | None = None,
        jitter: Duration = 0,
        data: Data | None = None,
    ) -> None:
        """Have ``on.timer`` emitted once, or repeatedly. Nothing is set if this dispatch fails.

        The timer replaces any of that name, but repeating the same ``every`` keeps its phase, so
        that may be done in every hook. Timers survive restarts, reboots and refreshes.

        ``jitter`` delays the timer by a random time up to that long, so that units do not tick
        together. It is drawn once, so ticks stay ``every`` apart.

        ``data`` is up to 4 KiB of JSON, which comes back as the event's ``data``.
        """
        if after is not None and every is None:
            delay, period = to_seconds('after', after, at_least=0.0), None
        elif every is not None and after is None:
            delay = period = to_seconds('every', every, at_least=SHORTEST_PERIOD)
        else:
            raise TypeError(f'cannot schedule {name!r}: pass either after= or every=')
        spread = to_seconds('jitter', jitter, at_least=0.0)
        qualified = qualify(self._key, check_name(name, 'timer'))
        if data is not None and not isinstance(data, Mapping):
            raise TypeError(f'cannot schedule {name!r}: its data must be a mapping')
        copy = as_json(data or {}, f'cannot schedule {name!r}', MAX_TIMER_BYTES) or None
        snapshot = self._coordinator.snapshot()
        armed = () if isinstance(snapshot, UnavailableError) else snapshot['armed']
        self._coordinator.timers.schedule(qualified, delay, period, spread, copy, armed)

    def cancel(self, name: str) -> None:
        """Stop a timer, even if it has just come due. A tick that was deferred still runs."""
        self._coordinator.timers.cancel(qualify(self._key, check_name(name, 'timer')))

    def request_leader_work(self) -> None:
        """Have ``on.leader_work`` emitted in a kick, if this unit leads.

        Juju puts a unit in error when a hook's leader-only writes outlive its lease, but not when
        a kick's do. ``leader-elected`` makes this request by itself. A request from a
        ``leader_work`` handler asks for another kick, so make it there only while work is left.
        """
        self._coordinator.leader_work.add(self._key)

    def _reading_of(self, name: str, given: Mapping[str, Definition]) -> Reading:
        """The daemon does not know of a watch that a callable mapping has only just added."""
        is_new = isinstance(given.get(name), Watch) and self[name] == NOT_CONFIGURED.reading
        return UNREAD if is_new else self[name]

    def _names(self) -> list[str]:
        if isinstance(given := self._definitions.current(), Undefined):
            return self._coordinator.expected_names(self._registration)
        return list(given)


def _user_names(users: Iterable[str]) -> list[str]:
    if isinstance(users, str | bytes) or not isinstance(users, Iterable):
        raise TypeError(f'cannot use notices_from={users!r}: pass a list of user names')
    names = list(users)
    for name in names:
        if not isinstance(name, str) or not re.fullmatch(_USER_NAME, name):
            raise ValueError(
                f'cannot take notices from {name!r}: expected a user name such as "postgres"'
            )
    return sorted(set(names))


def to_period(value: Duration | None) -> float | None:
    return None if value is None else to_seconds('period', value, at_least=MIN_PERIOD)


def to_seconds(option: str, value: Duration, *, at_least: float, endless: bool = False) -> float:
    seconds = value.total_seconds() if isinstance(value, datetime.timedelta) else value
    if isinstance(seconds, bool) or not isinstance(seconds, int | float):
        raise TypeError(f'cannot use {option}={value!r}: expected a number of seconds')
    if not seconds >= at_least or (seconds == math.inf and not endless):
        raise ValueError(f'cannot use {option}={value!r}: expected {at_least:g} s or more')
    return float(seconds)
