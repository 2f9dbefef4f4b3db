"""Gives ``Harness`` the dispatches that it lacks: it keeps one charm, and never commits."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any

from .._charm.backend import Backend, NoBackend
from .._charm.coordinator import Coordinator

if TYPE_CHECKING:
    from ops import testing


class HarnessDispatcher:
    """Counts each event that a test emits as a dispatch, with all that its handlers emit."""

    def __init__(self, harness: testing.Harness[Any], backend: Backend) -> None:
        self._harness = harness
        self._backend = backend
        self._in_dispatch = False

    @contextlib.contextmanager
    def attached(self) -> Generator[None]:
        # ops has no public way to learn that an event has been handled.
        from unittest import mock

        framework = self._harness.framework
        with (
            mock.patch.object(framework, '_emit', self._as_dispatch(framework._emit)),
            mock.patch.object(framework, 'reemit', self._as_dispatch(framework.reemit)),
        ):
            self.forget_readings()
            try:
                yield
            finally:
                if coordinator := self._coordinator():
                    coordinator.backend = NoBackend()
                    coordinator.begin_dispatch()

    def forget_readings(self) -> None:
        """Have the charm read anew, even if the test calls its methods and emits no event."""
        if not self._in_dispatch and (coordinator := self._coordinator()):
            coordinator.forget_readings()

    def commit(self) -> None:
        """Take in the charm's watches, and what it has asked for outside any event."""
        with self._dispatch():
            pass

    def commit_requests(self) -> None:
        if (coordinator := self._coordinator()) and coordinator.has_requests:
            self.commit()

    def kick(self) -> None:
        coordinator = Coordinator.existing(self._harness.charm)
        if coordinator is None:
            raise RuntimeError('cannot kick a charm that has no Kicker')
        framework = self._harness.framework
        self.forget_readings()
        with self._dispatch(commit=False):
            framework.reemit()
            coordinator.on.kick.emit()
            self._harness.evaluate_status()
            framework.commit()

    def _coordinator(self) -> Coordinator | None:
        """Return the charm's, if it has begun, connected to this daemon."""
        try:
            coordinator = Coordinator.existing(self._harness.charm)
        except RuntimeError:
            return None
        if coordinator:
            coordinator.backend = self._backend
        return coordinator

    def _as_dispatch(self, method: Callable[..., None]) -> Callable[..., None]:
        def dispatch(*arguments: object) -> None:
            self.forget_readings()
            with self._dispatch():
                method(*arguments)

        return dispatch

    @contextlib.contextmanager
    def _dispatch(self, *, commit: bool = True) -> Generator[None]:
        coordinator = self._coordinator()
        if self._in_dispatch or not coordinator:
            yield
            return
        self._in_dispatch = True
        try:
            with self._dropping_failed_events():
                yield
            if commit:
                coordinator.commit()
        finally:
            self._in_dispatch = False
            coordinator.begin_dispatch()

    @contextlib.contextmanager
    def _dropping_failed_events(self) -> Generator[None]:
        """Harness would replay an event whose handler raised, as if it had been deferred."""
        storage = self._harness.framework._storage
        deferred = set(storage.notices())
        try:
            yield
        except BaseException:
            for notice in set(storage.notices()) - deferred:
                storage.drop_notice(*notice)
            raise
