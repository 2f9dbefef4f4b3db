"""The events of a kick."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, NoReturn

import ops

from .. import _reading
from .._names import check_name
from .._reading import Reading


class _UndeferrableEvent(ops.EventBase):
    """Holds its payload as the simple types that ops can pass to a handler."""

    def __init__(self, handle: ops.Handle, **payload: Any) -> None:
        super().__init__(handle)
        self._payload = payload

    def snapshot(self) -> dict[str, Any]:
        return self._payload

    def restore(self, snapshot: dict[str, Any]) -> None:
        self._payload = snapshot

    def defer(self) -> NoReturn:
        """Refuse: by the time it was replayed, this event might no longer be true."""
        raise RuntimeError(
            f'cannot defer {type(self).__name__}, which may be untrue by the time it is replayed; '
            "observe a watch's ready event, or call Kicker.schedule(name, after=...)"
        )


class LastingEvent(_UndeferrableEvent):
    """It tells of something that happened, so `Kicker.defer` may replay it."""

    def defer(self) -> NoReturn:
        """Refuse: no hook might come to replay it."""
        raise RuntimeError(
            f'cannot defer {type(self).__name__} until the next hook; '
            'call Kicker.defer(event, ...) or Kicker.schedule(name, after=...)'
        )


class KickEvent(_UndeferrableEvent):
    """The dispatch itself, which only the library observes."""


class _WatchEvent(_UndeferrableEvent):
    @property
    def name(self) -> str:
        """The watch's name."""
        return self._payload['name']

    @property
    def reading(self) -> Reading:
        """What the watch reads now."""
        return _reading.from_json(self._payload['reading'])

    @property
    def last_ready(self) -> Reading | None:
        """The last ready reading that the charm acknowledged, under the watch's definition.

        After an outage, it tells whether the workload came back as it was: an address that was
        lost and regained is two transitions, and ``previous`` has no address in the second.
        """
        fields = self._payload.get('last_ready')
        return _reading.from_json(fields) if fields else None


class _StateEvent(_WatchEvent):
    @property
    def previous(self) -> Reading | None:
        """The last known reading that the charm acknowledged. It may equal :attr:`reading`.

        It is ``None`` at first, and once the watch has been pointed at something else.
        """
        fields = self._payload.get('previous')
        return _reading.from_json(fields) if fields else None


class ReadyEvent(_StateEvent):
    """A watch changed since the last kick, and is ready now. It may have been ready before."""


class NotReadyEvent(_StateEvent):
    """A watch changed since the last kick, and is not ready or unknown now."""


class TransitionEvent(_WatchEvent):
    """A watch's state or data differs from the last known one that the charm acknowledged.

    Use it for an action that disrupts, such as a restart. It never comes for a first reading, for
    ``unknown``, for a redelivery or for a change of what is watched. It comes again only if its
    kick was not acknowledged.
    """

    @property
    def previous(self) -> Reading:
        """The last known reading that the charm acknowledged."""
        return _reading.from_json(self._payload['previous'])


class ChangedEvent(_UndeferrableEvent):
    """One or more watches changed since the last kick."""

    @property
    def changes(self) -> Mapping[str, Reading]:
        """What each of them reads now, by name. A watch that was removed is left out."""
        return {name: _reading.from_json(r) for name, r in self._payload['changes'].items()}


class TimerEvent(LastingEvent):
    """A timer came due. Ticks that were missed are merged into this one."""

    @property
    def name(self) -> str:
        """The name given to :meth:`Kicker.schedule`."""
        return self._payload['name']

    @property
    def data(self) -> Mapping[str, Any]:
        """The data given to :meth:`Kicker.schedule`, or an empty mapping."""
        return self._payload.get('data', {})


class NoticeEvent(LastingEvent):
    """Something on the machine ran ``kicker notify``."""

    @property
    def key(self) -> str:
        """The notice's key."""
        return self._payload['key']

    @property
    def data(self) -> Mapping[str, str]:
        """The ``name=value`` pairs of its latest occurrence."""
        return self._payload['data']

    @property
    def count(self) -> int:
        """How many occurrences this event stands for."""
        return self._payload['count']

    @property
    def user(self) -> str:
        """Who sent it: ``root``, or a user in ``notices_from``. Senders are never merged."""
        return self._payload['user']


class LeaderWorkEvent(_UndeferrableEvent):
    """This unit leads, and may write what only a leader may.

    If it loses the lease meanwhile, Juju drops the writes without putting the unit in error, and
    the next leader gets this event. So a handler should work out what is to be done each time.
    """


class WatchEvents(ops.Object):
    """The events of one watch."""

    ready = ops.EventSource(ReadyEvent)
    not_ready = ops.EventSource(NotReadyEvent)
    transition = ops.EventSource(TransitionEvent)


class KickerEvents(ops.ObjectEvents):
    """The events of a :class:`Kicker`. Index it by a watch's name for that watch's own."""

    changed = ops.EventSource(ChangedEvent)
    timer = ops.EventSource(TimerEvent)
    notice = ops.EventSource(NoticeEvent)
    leader_work = ops.EventSource(LeaderWorkEvent)

    def __init__(self, parent: ops.Object | None = None, key: str | None = None) -> None:
        super().__init__(parent, key)
        # Child objects, since ops's own prefixes would confuse `db-not` ready with `db` not ready.
        self._by_watch: dict[str, WatchEvents] = {}
        self._names: Collection[str] | None = None  # None while they are not known.

    def __getitem__(self, key: str) -> WatchEvents:  # pyright: ignore[reportIncompatibleMethodOverride]
        if key not in self._by_watch:
            require_watch(key, self._names)
            self._by_watch[key] = WatchEvents(self, key)
        return self._by_watch[key]


def require_watch(name: str, names: Collection[str] | None) -> None:
    if names is None:
        check_name(name)
    elif name not in names:
        defined = ', '.join(sorted(names)) or 'none'
        raise KeyError(f'cannot find a watch named {name!r}; defined watches: {defined}')
