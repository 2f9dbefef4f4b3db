"""Events that `Kicker.defer` has deferred, and the kicks that they wait for.

They stay in ops's own queue, so they keep their order, and outlive a refresh that drops the
library. ops has no public way to pass over one in that queue. If the private ways used here stop
working, a handler runs in vain, and no event is lost.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Generator
from typing import Any, NamedTuple, Protocol

import ops

from .backend import Backend

# For an event with no watch, or with one that is ready, so that no change will come.
_FIRST_RETRY, _LAST_RETRY = 1.0, 60.0
# For one that is deferred again each time its watch is ready, perhaps because it restarts the
# workload. At the longest it runs as often as at Juju's `update-status`.
_FIRST_REST, _REST_FACTOR, _LAST_REST = 1.0, 4, 300.0
# Less of a rest than this is not worth another kick.
_NEGLIGIBLE = 0.01


class _Notice(NamedTuple):
    """An entry in ops's queue: one event, for one handler."""

    event: str
    observer: str
    method: str


class _Wait(NamedTuple):
    watch: str
    """Empty if the handler may run in any dispatch."""
    retry: float = 0.0
    """The last delay, while it backs off."""
    rest: float = 0.0
    """For how long the watch must have been ready."""
    rested_at: float | None = None
    was_interrupted: bool = False
    """Whether the watch has failed during that rest."""


class Dispatch(Protocol):
    backend: Backend

    def is_ready(self, qualified: str) -> bool | None: ...

    def is_kick_for_deferred(self) -> bool: ...


class Deferrals(ops.Object):
    _stored = ops.StoredState()

    def __init__(self, parent: ops.Object, dispatch: Dispatch) -> None:
        super().__init__(parent, None)
        self._dispatch = dispatch
        self._carried: dict[_Notice, _Wait] = {}  # From earlier dispatches.
        self._held: set[_Notice] = set()
        self._resting: set[str] = set()  # Watches whose later events must wait their turn.
        self._sees_repeats = False
        self.begin_dispatch()

    def begin_dispatch(self) -> None:
        self.delay: float | None = None
        """In how many seconds the events of this dispatch want a kick."""
        self.awaited: set[str] = set()
        self._released: dict[_Notice, _Wait] = {}  # Because their watches are ready.
        self.had_any = False
        """Whether an earlier dispatch may have asked for a kick, which this one supersedes."""

    def until(self, event: ops.EventBase, watch: str) -> None:
        notice, rest = _running_notice(event), 0.0
        if notice and (last := self._released.get(notice)) and last.watch == watch:
            rest = min(max(_FIRST_REST, _REST_FACTOR * last.rest), _LAST_REST)
        self.awaited.add(watch)
        self._remember(notice, _Wait(watch, rest=rest))

    def back_off(self, event: ops.EventBase, watch: str) -> None:
        """The delay grows only once it has passed, or a burst of hooks would use it up."""
        notice = _running_notice(event)
        last = self._carried[notice].retry if notice and notice in self._carried else 0.0
        factor = 2 if self._dispatch.is_kick_for_deferred() else 1
        retry = min(max(_FIRST_RETRY, factor * last), _LAST_RETRY)
        self._kick_within(retry)
        self._remember(notice, _Wait(watch, retry))

    def after(self, event: ops.EventBase, delay: float) -> None:
        self._kick_within(delay)
        self._remember(_running_notice(event), _Wait(''))

    @contextlib.contextmanager
    def holding_back(self) -> Generator[None]:
        """Have ops's `reemit` pass over the events whose watch is not ready."""
        self._carried, self._held, self._resting = self._load(), set(), set()
        if self._carried:
            self.had_any = True
            self._stored.waits = []  # Each that still waits is entered anew.
            self._look_out_for_repeats()
        with contextlib.ExitStack() as guards:
            for path, method in {(each.observer, each.method) for each in self._carried}:
                if hasattr(observer := self.framework._observer.get(path), method):
                    guards.enter_context(self._guarded(observer, path, method))
            yield

    @contextlib.contextmanager
    def _guarded(self, observer: object, path: str, method: str) -> Generator[None]:
        handler, attributes = getattr(observer, method), vars(observer)

        @functools.wraps(handler)
        def guard(*arguments: object, **options: object) -> object:
            event = arguments[0] if arguments else None  # The charm may call its handler too.
            if isinstance(event, ops.EventBase):
                notice = _Notice(event.handle.path, path, method)
                # An older ops also comes to the events that were deferred during `reemit`.
                old = self._carried.get(notice) or self._load().get(notice)
                if old and (wait := self._prolonged(old)):
                    event.deferred = True
                    self._held.add(notice)
                    return self._remember(notice, wait)
                if old and self._dispatch.is_ready(old.watch):
                    self._released[notice] = old
            return handler(*arguments, **options)

        own = {method: attributes[method]} if method in attributes else {}
        attributes[method] = guard
        try:
            yield
        finally:
            del attributes[method]
            attributes.update(own)

    def _prolonged(self, wait: _Wait) -> _Wait | None:
        """Return what the event still waits for, if anything."""
        if (is_ready := self._dispatch.is_ready(wait.watch)) is False:
            self.awaited.add(wait.watch)  # The daemon may be a new one.
            is_resting = wait.rested_at is not None
            return wait._replace(rested_at=None, was_interrupted=True) if is_resting else wait
        if not is_ready:  # Without a reading, it is for the handler to decide.
            return None
        now = self._dispatch.backend.now()
        rested_at = now + wait.rest if wait.rested_at is None else wait.rested_at
        # The clock starts anew at a reboot.
        if _NEGLIGIBLE < rested_at - now <= wait.rest + 1:
            self._kick_within(rested_at - now)
            # One that may never get through must not starve the others.
            if wait.rest < _LAST_REST and not wait.was_interrupted:
                self._resting.add(wait.watch)
            return wait._replace(rested_at=rested_at)
        return wait if wait.watch in self._resting else None

    def _look_out_for_repeats(self) -> None:
        """ops drops an event that equals a deferred one, whose handler it takes to have just run.

        So a held `config-changed` has to run for a new one, which may be what cures the workload.
        """
        framework = self.framework
        if self._sees_repeats or not framework.skip_duplicate_events:
            return
        emit, self._sees_repeats = framework._emit, True

        def emit_and_release(event: ops.EventBase) -> None:
            repeated = [notice for notice in self._carried if self._is_repeat(event, notice)]
            held = self._held.intersection(repeated)
            self._held -= held
            for notice in repeated:
                self._carried[notice] = self._carried[notice]._replace(watch='')
            for notice in held:
                self._remember(notice, None)
            emit(event)
            for path in sorted({notice.event for notice in held}):
                framework._reemit(path)

        framework._emit = emit_and_release

    def _is_repeat(self, event: ops.EventBase, notice: _Notice) -> bool:
        if notice.event.rpartition('[')[0] != event.handle.path.rpartition('[')[0]:
            return False
        storage = self.framework._storage
        is_queued = notice in set(storage.notices(notice.event))
        return is_queued and storage.load_snapshot(notice.event) == event.snapshot()

    def _kick_within(self, delay: float) -> None:
        self.delay = delay if self.delay is None else min(self.delay, delay)

    def _load(self) -> dict[_Notice, _Wait]:
        rows: list[list[Any]] = [list(row) for row in getattr(self._stored, 'waits', ())]
        return {_Notice(*row[:3]): _Wait(*row[3:]) for row in rows}

    def _remember(self, notice: _Notice | None, wait: _Wait | None) -> None:
        if notice:
            waits = {**self._load(), notice: wait}
            self._stored.waits = [[*each, *what] for each, what in waits.items() if what]


def _running_notice(event: ops.EventBase) -> _Notice | None:
    """Find which of an event's handlers ops is running. A test may have called one directly."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_name == '_reemit' and frame.f_locals.get('event') is event:
            found = [frame.f_locals.get(n, '') for n in ('observer_path', 'method_name')]
            return _Notice(event.handle.path, *found)
    return None
