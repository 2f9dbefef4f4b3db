"""One per charm: takes the dispatch's snapshot, serves every Kicker from it, and commits."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import ops

from .. import _reading
from .._names import DEFERRED, EVERY_KEY, MAX_PER_UNIT, qualify, split
from .._protocol import kick_output
from .._reading import UNFINISHED, UNREAD, Reading
from . import backend
from .backend import DesiredState, UnavailableError
from .definitions import NOT_CONFIGURED, Registration, Resolved, Undefined, current_reading
from .events import KickEvent
from .timers import TimerChanges

if TYPE_CHECKING:
    from .._json import ReadingJson
    from .._protocol.messages import Operation, PrincipalOptions, Snapshot
    from .deferrals import Deferrals

logger = logging.getLogger(__name__)

# It sorts first. To find the kick's event, ops.testing reads the charm's objects in that order,
# and with them any property that raises.
_ATTRIBUTE = '_0_kicker'


class CoordinatorEvents(ops.ObjectEvents):
    # ops.testing can emit only an event like this, and Juju only one on `charm.on`.
    kick = ops.EventSource(KickEvent)


class Coordinator(ops.Object):
    on = CoordinatorEvents()  # pyright: ignore[reportAssignmentType, reportIncompatibleMethodOverride]

    @classmethod
    def of(cls, charm: ops.CharmBase) -> Coordinator:
        if cls.existing(charm) is None:
            setattr(charm, _ATTRIBUTE, cls(charm))
        return getattr(charm, _ATTRIBUTE)

    @staticmethod
    def existing(charm: ops.CharmBase) -> Coordinator | None:
        return getattr(charm, _ATTRIBUTE, None)

    def __init__(self, charm: ops.CharmBase) -> None:
        super().__init__(charm, 'kicker')
        self._charm_events = charm.on
        self.backend = _choose_backend(charm)
        self.kickers: dict[str, Registration] = {}
        self.principal: Callable[[], PrincipalOptions | None] = lambda: None
        self.serves_metrics: Callable[[], bool] | None = None
        self.after_sync: Callable[[], None] | None = None
        """Called once the daemon has the settings, and before a kick is acknowledged."""
        self._deferrals: Deferrals | None = None
        self._reemit, self.framework.reemit = self.framework.reemit, self._reemit_unless_waiting
        self.backend.attach(self.framework)
        self.begin_dispatch()
        if not hasattr(charm.on, kick_output.EVENT):  # Under test, the class outlives the charm.
            charm.on.define_event(kick_output.EVENT, KickEvent)
        self.framework.observe(getattr(charm.on, kick_output.EVENT), self._on_kick)
        self.framework.observe(self.on.kick, self._on_kick)
        self.framework.observe(charm.on.leader_elected, self._on_leader_elected)
        self.framework.observe(charm.on.upgrade_charm, self._on_upgrade_charm)
        self.framework.observe(self.framework.on.commit, self._on_commit)

    def begin_dispatch(self) -> None:
        """Forget the last dispatch. Only under Harness does one charm see more than one."""
        self.timers = TimerChanges(self.backend.now)
        self.leader_work: set[str] = set()
        self._delivered: Snapshot | None = None
        self._asked_for: set[str] = set()
        self._refreshed = self._synced = self._ran_update_status = False
        if self._deferrals:
            self._deferrals.begin_dispatch()
        self.forget_readings()

    def forget_readings(self) -> None:
        self._snapshot: Snapshot | UnavailableError | None = None
        self._checked: dict[str, Reading] = {}

    @property
    def has_requests(self) -> bool:
        has_deferred = self._deferrals and self._deferrals.delay is not None
        return bool(has_deferred or self.leader_work or self.timers.operations(handling=()))

    @property
    def deferrals(self) -> Deferrals:
        if self._deferrals is None:
            from .deferrals import Deferrals  # Most dispatches have no deferred event.

            self._deferrals = Deferrals(self, self)
        return self._deferrals

    def commit(self) -> None:
        self.backend.commit(self._desired_state)
        if self._synced and self.after_sync:
            self.after_sync()
        if self._delivered:
            from . import kick_events

            kick_events.log_changes(self._delivered, self.backend.now())
            self.backend.acknowledge(self._delivered, self._status_left())

    def snapshot(self) -> Snapshot | UnavailableError:
        """Return the one snapshot of this dispatch, taken on first use."""
        if self._snapshot is None:
            try:
                self._snapshot = self.backend.snapshot()
            except UnavailableError as error:
                self._snapshot = error
        return self._snapshot

    def reading(self, kicker: Registration, name: str) -> Reading:
        qualified = qualify(kicker.key, name)
        self._asked_for.add(qualified)
        if qualified in self._checked:
            return self._checked[qualified]
        fixed = kicker.definitions.fixed(name)
        if isinstance(fixed, Undefined):
            return fixed.reading
        if isinstance(snapshot := self.snapshot(), UnavailableError):
            return Reading('unknown', str(snapshot))
        if qualified not in snapshot['definitions'] and kicker.definitions.names is None:
            return NOT_CONFIGURED.reading
        fields = current_reading(snapshot, qualified, fixed, self.backend.last_settings)
        return _reading.from_json(fields) if fields else UNREAD

    def check(self, kicker: Registration, name: str) -> Reading:
        qualified = qualify(kicker.key, name)
        watch = self._watch_to_probe(kicker, name)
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

    def wait(
        self,
        kicker: Registration,
        name: str,
        is_awaited: Callable[[Reading], object],
        timeout: float,
        period: float | None = None,
    ) -> tuple[Reading, bool]:
        """Return the first fresh reading that is awaited and True, or the last one and False."""
        qualified, reading, is_found = qualify(kicker.key, name), UNREAD, False
        watch = self._watch_to_probe(kicker, name)
        if isinstance(watch, Undefined):
            reading = watch.reading
        else:
            try:
                for reading in self.backend.fresh_readings(qualified, watch, timeout, period):
                    if is_found := bool(is_awaited(reading)):
                        break
            except UnavailableError as error:
                reading = Reading('unknown', str(error))
        # No kick would correct that reading, since the daemon never had it.
        if reading != UNFINISHED:
            self._checked[qualified] = reading
        return reading, is_found

    def is_ready(self, qualified: str) -> bool | None:
        """Return None if the daemon cannot say, or if there is no such watch now."""
        key, name = split(qualified)
        kicker = self.kickers.get(key) if name else None
        if kicker is None or isinstance(snapshot := self.snapshot(), UnavailableError):
            return None
        names = kicker.definitions.names
        exists = qualified in snapshot['definitions'] if names is None else name in names
        reading = self.reading(kicker, name) if exists else NOT_CONFIGURED.reading
        return None if reading == NOT_CONFIGURED.reading else reading.ready

    def is_kick_for_deferred(self) -> bool:
        snapshot = self.snapshot() if self.backend.in_kick else None
        return isinstance(snapshot, dict) and DEFERRED in snapshot['fired']

    def expected_names(self, kicker: Registration) -> list[str]:
        """Return the watches that a Kicker seems to have, when its callable cannot say."""
        known = map(split, sorted({*self.backend.last_settings().watches, *self._asked_for}))
        return [*(name for key, name in known if key == kicker.key), *kicker.on._by_watch]

    def health(self) -> Reading:
        if isinstance(snapshot := self.snapshot(), UnavailableError):
            return Reading('unknown', str(snapshot))
        # What a kick publishes stands only if it gets through, and then delivery works.
        return Reading('ready') if self.backend.in_kick else _reading.from_json(snapshot['health'])

    def _reemit_unless_waiting(self) -> None:
        if list(self.framework._storage.notices()):
            with self.deferrals.holding_back():
                self._reemit()
        else:
            self._reemit()

    def _on_leader_elected(self, _: ops.LeaderElectedEvent) -> None:
        self.leader_work.add(EVERY_KEY)

    def _on_upgrade_charm(self, _: ops.UpgradeCharmEvent) -> None:
        self._refreshed = True

    def _on_kick(self, _: KickEvent) -> None:
        if self.backend.is_deferred_only():
            return
        if isinstance(snapshot := self.snapshot(), UnavailableError):
            return  # It goes unacknowledged, so another will come.
        from . import kick_events, tracing  # No hook needs these.

        self._delivered = snapshot
        with tracing.span_of(snapshot):
            kick_events.emit(snapshot, self.kickers, self.timers, self.backend.last_settings)
            self._emit_update_status()
            self._emit_leader_work(snapshot)

    def _emit_update_status(self) -> None:
        is_admitted = self._wants_update_status() and self.backend.admits_update_status()
        if is_admitted and not self._has_deferred_start():
            self._ran_update_status = True
            self._charm_events.update_status.emit()

    def _emit_leader_work(self, snapshot: Snapshot) -> None:
        keys, self.leader_work = {*snapshot['leader_work'], *self.leader_work}, set()
        if keys and self.model.unit.is_leader():
            for key, kicker in self.kickers.items():
                if keys & {key, EVERY_KEY}:
                    kicker.on.leader_work.emit()

    def _on_commit(self, _: ops.CommitEvent) -> None:
        self.commit()

    def _desired_state(self) -> DesiredState:
        self._synced = True  # A unit that has stopped is never asked.
        watches: dict[str, Resolved] = {}
        for kicker in self.kickers.values():
            watches.update(self._resolve(kicker))
        self._log_new_failures(watches)
        if self._delivered:
            readings = self._delivered['readings']
            watches = {n: _with_stable_reason(w, readings.get(n)) for n, w in watches.items()}
        for name in list(watches)[MAX_PER_UNIT:]:
            watches[name] = Undefined(f'cannot run more than {MAX_PER_UNIT} watches in a unit')
        paced = [name for name in watches if self.kickers[split(name)[0]].update_status]
        handler_timeout = max(kicker.handler_timeout for kicker in self.kickers.values())
        senders = {key: kicker.notices_from for key, kicker in self.kickers.items()}
        return DesiredState(
            watches,
            handler_timeout,
            self.principal(),
            self._operations(),
            notices_from=senders if any(senders.values()) else {},
            late_keys=[
                k for k, kicker in self.kickers.items() if kicker.definitions.names is None
            ],
            failed_mappings={key: each.reason for key, each in self._failed_mappings().items()},
            metrics=bool(self.serves_metrics and self.serves_metrics()),
            paced=paced if self._wants_update_status() else None,
            awaited=sorted(self._deferrals.awaited) if self._deferrals else (),
        )

    def _status_left(self) -> str | None:
        """This calls no hook tool if the dispatch has set the status."""
        try:
            return self.model.unit.status.name if self._ran_update_status else None
        except ops.ModelError:
            return 'unknown'

    def _wants_update_status(self) -> bool:
        return any(kicker.update_status for kicker in self.kickers.values())

    def _has_deferred_start(self) -> bool:
        """ops has no public way to ask. Deferred events have been tried again by now."""
        charm = self._charm_events.handle.path
        events = (path for path, _, _ in self.framework._storage.notices())
        return any(path.startswith((f'{charm}/install[', f'{charm}/start[')) for path in events)

    def _failed_mappings(self) -> dict[str, Undefined]:
        failures = {key: kicker.definitions.failure for key, kicker in self.kickers.items()}
        return {key: each for key, each in failures.items() if each and each.error}

    def _log_new_failures(self, watches: Mapping[str, Resolved]) -> None:
        """Log a traceback when a definition begins to fail, and not in each hook after that."""
        mappings = self._failed_mappings()
        for key, failure in mappings.items():
            if not failure.resembles(self.backend.last_settings().failed_mappings.get(key, '')):
                logger.warning('Cannot define the watches', exc_info=failure.error)
        for name, watch in watches.items():
            if isinstance(watch, Undefined) and watch.error and split(name)[0] not in mappings:
                last = self.backend.last_settings().watches.get(name, {})
                if not watch.resembles(last.get('reason', '')):
                    logger.warning('Cannot define the watch %s', name, exc_info=watch.error)

    def _operations(self) -> list[Operation]:
        self._cancel_timers_without_owner()
        if self._deferrals and self._deferrals.delay is not None:
            self.timers.schedule_for_deferred(self._deferrals.delay)
        elif self._deferrals and self._deferrals.had_any:
            self.timers.cancel(DEFERRED)
        delivered_ticks = self._delivered['fired'] if self._delivered else ()
        operations = self.timers.operations(handling=delivered_ticks)
        if self.leader_work and self.model.unit.is_leader():
            operations.extend({'do': 'leader-work', 'key': k} for k in sorted(self.leader_work))
        return operations

    def _cancel_timers_without_owner(self) -> None:
        """A refresh can remove a Kicker, and then no code is left that could cancel its timers."""
        snapshot = self.snapshot() if self._refreshed else self._snapshot
        if snapshot is None or isinstance(snapshot, UnavailableError):
            return  # The timer's next kick takes a snapshot.
        for name in snapshot['armed']:
            if split(name)[0] not in self.kickers:
                logger.info('kicker: dropped the timer %s, whose Kicker is gone', name)
                self.timers.cancel(name)

    def _watch_to_probe(self, kicker: Registration, name: str) -> Resolved:
        qualified = qualify(kicker.key, name)
        self._asked_for.add(qualified)
        return self._resolve(kicker, only=name).get(qualified, NOT_CONFIGURED)

    def _resolve(self, kicker: Registration, *, only: str | None = None) -> dict[str, Resolved]:
        resolved = kicker.definitions.resolve(lambda: self.expected_names(kicker), only=only)
        return {qualify(kicker.key, name): watch for name, watch in resolved.items()}


def _choose_backend(charm: ops.CharmBase) -> backend.Backend:
    if backend.overrides:
        return backend.overrides[-1]
    if not os.environ.get('JUJU_CONTEXT_ID'):
        return backend.NoBackend()
    if charm.meta.containers:
        return backend.NoBackend('a Kubernetes charm cannot run watches')
    from .._paths import Paths
    from .machine import MachineBackend

    return MachineBackend(Paths(charm.unit.name), charm.charm_dir, os.environ)


def _with_stable_reason(watch: Resolved, delivered: ReadingJson | None) -> Resolved:
    """Reuse the delivered reason if only its numbers differ, or each kick would cause another."""
    if isinstance(watch, Undefined) and delivered and watch.resembles(delivered['reason']):
        return Undefined(delivered['reason'])
    return watch
