"""One per charm: takes the dispatch's snapshot, serves every Kicker from it, and commits."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import ops

from .. import _reading, _wire
from .._names import EVERY_KEY, MAX_PER_UNIT, qualify, split
from .._reading import UNREAD, Reading
from .._settings import digest
from . import backend
from .backend import Snapshot, UnavailableError, Wishes
from .definitions import NOT_CONFIGURED, Resolved, Undefined, spec_of
from .events import KickEvent
from .timers import TimerOrders

if TYPE_CHECKING:
    from .kicker import Kicker

logger = logging.getLogger(__name__)

_ATTRIBUTE = '_kicker_coordinator'


class CoordinatorEvents(ops.ObjectEvents):
    # ops.testing can emit only an event like this, and Juju only one on `charm.on`.
    kick = ops.EventSource(KickEvent)


class Coordinator(ops.Object):
    on = CoordinatorEvents()  # pyright: ignore[reportAssignmentType, reportIncompatibleMethodOverride]

    @classmethod
    def of(cls, charm: ops.CharmBase) -> Coordinator:
        if not hasattr(charm, _ATTRIBUTE):
            setattr(charm, _ATTRIBUTE, cls(charm))
        return getattr(charm, _ATTRIBUTE)

    def __init__(self, charm: ops.CharmBase) -> None:
        super().__init__(charm, 'kicker')
        self._charm_events = charm.on
        self.backend = backend.choose(self.model.unit.name, self.framework.charm_dir)
        self.kickers: dict[str, Kicker] = {}
        self.timers = TimerOrders(self.backend.now)
        self.leader_work: set[str] = set()
        self.principal: Callable[[], Mapping[str, Any] | None] = lambda: None
        self._snapshot: Snapshot | UnavailableError | None = None
        self._delivered: Snapshot | None = None
        self._checked: dict[str, Reading] = {}
        self._asked_for: set[str] = set()
        if not hasattr(charm.on, _wire.EVENT):  # Under test, the class outlives the charm.
            charm.on.define_event(_wire.EVENT, KickEvent)
        self.framework.observe(getattr(charm.on, _wire.EVENT), self._on_kick)
        self.framework.observe(self.on.kick, self._on_kick)
        self.framework.observe(charm.on.leader_elected, self._on_leader_elected)
        self.framework.observe(self.framework.on.commit, self._on_commit)

    def snapshot(self) -> Snapshot | UnavailableError:
        """Return the one snapshot of this dispatch, taken on first use."""
        if self._snapshot is None:
            try:
                self._snapshot = self.backend.snapshot()
            except UnavailableError as error:
                self._snapshot = error
        return self._snapshot

    def reading(self, kicker: Kicker, name: str) -> Reading:
        qualified = qualify(kicker._key, name)
        self._asked_for.add(qualified)
        if qualified in self._checked:
            return self._checked[qualified]
        fixed = kicker._definitions.fixed(name)
        if isinstance(fixed, Undefined):
            return fixed.reading
        if isinstance(snapshot := self.snapshot(), UnavailableError):
            return Reading('unknown', str(snapshot))
        if qualified not in snapshot['definitions'] and kicker._definitions.names is None:
            return NOT_CONFIGURED.reading
        fields = _current(snapshot, qualified, fixed)
        return _reading.from_json(fields) if fields else UNREAD

    def check(self, kicker: Kicker, name: str) -> Reading:
        qualified = qualify(kicker._key, name)
        self._asked_for.add(qualified)
        watch = self._resolve(kicker, only=name).get(qualified, NOT_CONFIGURED)
        if isinstance(watch, Undefined):
            reading = watch.reading
        else:
            try:
                fields = self.backend.check(qualified, watch)['readings'].get(qualified)
                reading = _reading.from_json(fields) if fields else UNREAD
            except UnavailableError as error:
                reading = Reading('unknown', str(error))
        self._checked[qualified] = reading
        return reading

    def health(self) -> Reading:
        if isinstance(snapshot := self.snapshot(), UnavailableError):
            return Reading('unknown', str(snapshot))
        # What a kick publishes stands only if it gets through, and then delivery works.
        return Reading('ready') if self.backend.in_kick else _reading.from_json(snapshot['health'])

    def _on_leader_elected(self, _: ops.LeaderElectedEvent) -> None:
        self.leader_work.add(EVERY_KEY)

    def _on_kick(self, _: KickEvent) -> None:
        if isinstance(snapshot := self.snapshot(), UnavailableError):
            return  # It goes unacknowledged, so another will come.
        self._delivered = snapshot
        for kicker in self.kickers.values():
            _emit_changes(kicker, snapshot)
        for qualified in snapshot['fired']:
            key, name = split(qualified)
            if key in self.kickers and not self.timers.withdrew(qualified):
                self.kickers[key].on.timer.emit(name=name)
        for key, notice in snapshot['notices'].items():
            self._emit_notice(key, notice)
        if any(kicker._update_status for kicker in self.kickers.values()):
            self._charm_events.update_status.emit()
        keys, self.leader_work = {*snapshot['leader_work'], *self.leader_work}, set()
        if keys and self.model.unit.is_leader():
            for key, kicker in self.kickers.items():
                if keys & {key, EVERY_KEY}:
                    kicker.on.leader_work.emit()

    def _emit_notice(self, key: str, notice: dict[str, Any]) -> None:
        scope, _, rest = key.partition('/')
        if not (scope and rest and scope in self.kickers):
            scope, rest = '', key  # Keys in Pebble's style have a slash too.
        if scope in self.kickers:
            self.kickers[scope].on.notice.emit(
                key=rest, data=notice['data'], count=notice['times']
            )
        else:
            logger.warning('Dropped the notice %s: start it with the key of a Kicker and /', key)

    def _on_commit(self, _: ops.CommitEvent) -> None:
        self.backend.commit(self._wishes)
        if self._delivered:
            _log_changes(self._delivered, self.backend.now())
            self.backend.acknowledge(self._delivered)

    def _wishes(self) -> Wishes:
        watches: dict[str, Resolved] = {}
        for kicker in self.kickers.values():
            watches.update(self._resolve(kicker))
        if self._delivered:
            readings = self._delivered['readings']
            watches = {n: _steadied(w, readings.get(n)) for n, w in watches.items()}
        for name in list(watches)[MAX_PER_UNIT:]:
            watches[name] = Undefined(f'cannot run more than {MAX_PER_UNIT} watches in a unit')
        orders = self.timers.orders(handling=self._delivered['fired'] if self._delivered else ())
        if self.leader_work and self.model.unit.is_leader():
            orders += [{'do': 'leader-work', 'key': key} for key in sorted(self.leader_work)]
        handler_timeout = max(kicker._handler_timeout for kicker in self.kickers.values())
        return Wishes(watches, handler_timeout, self.principal(), orders)

    def _resolve(self, kicker: Kicker, *, only: str | None = None) -> dict[str, Resolved]:
        def expected() -> list[str]:
            known = map(split, sorted({*self.backend.watch_names(), *self._asked_for}))
            return [*(name for key, name in known if key == kicker._key), *kicker.on._by_watch]

        resolved = kicker._definitions.resolve(expected, only=only)
        return {qualify(kicker._key, name): watch for name, watch in resolved.items()}


def _current(snapshot: Snapshot, name: str, fixed: Resolved | None) -> dict[str, Any] | None:
    """Return a watch's reading, unless it was taken for a definition that the charm has left."""
    probed = snapshot['definitions'].get(name)
    if fixed is not None and probed is not None and probed != digest(spec_of(fixed)):
        return None
    return snapshot['readings'].get(name)


def _steadied(watch: Resolved, delivered: Mapping[str, Any] | None) -> Resolved:
    """Keep a kick from earning the next by an exception whose text differs every time."""
    if isinstance(watch, Undefined) and delivered and watch.resembles(delivered['reason']):
        return Undefined(delivered['reason'])
    return watch


def _emit_changes(kicker: Kicker, snapshot: Snapshot) -> None:
    changed = [name for key, name in map(split, snapshot['changed']) if key == kicker._key]
    names = kicker._definitions.names
    changes = {}
    for name in sorted(changed) if names is None else [n for n in names if n in changed]:
        qualified = qualify(kicker._key, name)
        if fields := _current(snapshot, qualified, kicker._definitions.fixed(name)):
            changes[name] = fields
            events = kicker.on[name]
            event = events.ready if fields['state'] == 'ready' else events.not_ready
            event.emit(name=name, reading=fields)
    # A new daemon cannot name a watch that a callable has dropped, and it may have been the last.
    if changed or (names is None and snapshot.get('in_doubt')):
        kicker.on.changed.emit(changes=changes)


def _log_changes(snapshot: Snapshot, now: float) -> None:
    for name, changed_at in snapshot['changed'].items():
        if name != _wire.DELIVERY and (fields := snapshot['readings'].get(name)):
            because = f' ({fields["reason"]})' if fields['reason'] else ''
            text = f'{name} is {fields["state"]}{because}'
            logger.info('kicker: %s, delivered in %.2f s', text, now - changed_at)
