"""The events of `juju_systemd_notices`, made from a Kicker's."""

from __future__ import annotations

import dataclasses
import logging
import os
import re
from collections.abc import Iterable

import ops

from .._reading import Reading
from .._service import old_notices
from .._service.systemctl import ServiceError
from .._watches.kinds.service import Service as ServiceWatch
from .events import ChangedEvent
from .kicker import Kicker

logger = logging.getLogger(__name__)

_KEY = 'systemd-notices'


@dataclasses.dataclass
class Service:
    """A systemd service, and the name that its events carry if that is not its own."""

    name: str
    alias: str | None = None


class ServiceStartedEvent(ops.EventBase):
    """The service runs."""


class ServiceStoppedEvent(ops.EventBase):
    """The service has stopped or failed."""


class SystemdNotices(ops.Object):
    """Adds ``service_<alias>_started`` and ``service_<alias>_stopped`` to ``charm.on``.

    The events come between :meth:`subscribe` and :meth:`stop`, at least once, and can be deferred.
    A unit that had subscribed through ``juju_systemd_notices`` stays subscribed, and that
    library's service is removed. In tests and commands a watch is ``systemd-notices/<alias>``.
    """

    _stored = ops.StoredState()

    def __init__(self, charm: ops.CharmBase, services: str | Iterable[str | Service]) -> None:
        super().__init__(charm, _KEY)
        self._charm_events = charm.on
        self._watches = _by_alias([services] if isinstance(services, str) else services)
        # `initial` says how each service stood at first, and `moved` which have left that since.
        # Neither says what was delivered, since stored state outlives a commit that Juju refuses.
        self._stored.set_default(subscribed=None, initial={}, moved=set())
        self._was_stored = self._stored.subscribed is not None
        self._kicker = Kicker(charm, self._wanted, key=_KEY)
        for alias in self._watches:
            self._define(f'service_{alias}_started', ServiceStartedEvent)
            self._define(f'service_{alias}_stopped', ServiceStoppedEvent)
        self.framework.observe(self._kicker.on.changed, self._on_changed)
        if os.environ.get('JUJU_CONTEXT_ID'):
            self.framework.observe(self.framework.on.pre_commit, self._take_over)

    def subscribe(self) -> None:
        """Start watching. A service that runs gets ``started``; one that does not, no event."""
        if self._stored.subscribed:
            return
        self._stored.subscribed, self._stored.initial, self._stored.moved = True, {}, set()
        for alias in self._watches:
            if condition := _condition(self._kicker.check(alias)):
                self._has_moved(alias, condition)

    def stop(self) -> None:
        """Stop watching, until the next :meth:`subscribe`."""
        self._stored.subscribed = False

    def _define(self, name: str, event: type[ops.EventBase]) -> None:
        if not hasattr(self._charm_events, name):  # Under test, the class outlives the charm.
            self._charm_events.define_event(name, event)

    def _wanted(self) -> dict[str, ServiceWatch]:
        return self._watches if self._stored.subscribed else {}

    def _on_changed(self, event: ChangedEvent) -> None:
        changes = event.changes
        for alias in self._watches:
            condition = _condition(changes[alias]) if alias in changes else None
            if condition and self._stored.subscribed and self._has_moved(alias, condition):
                outcome = 'started' if condition == 'running' else 'stopped'
                getattr(self._charm_events, f'service_{alias}_{outcome}').emit()

    def _has_moved(self, alias: str, condition: str) -> bool:
        """Note a condition, and say whether the service has ever run or left its first one."""
        initial, moved = self._stored.initial, self._stored.moved
        if initial.setdefault(alias, condition) != condition or condition == 'running':
            moved.add(alias)
        return alias in moved

    def _take_over(self, _: ops.PreCommitEvent) -> None:
        """Replace the old library's service. Remove it only once our subscription is stored."""
        unit = self.model.unit.name
        if not old_notices.exists(unit):
            return
        if self._stored.subscribed is None:
            self.subscribe()
        elif self._was_stored:
            try:
                old_notices.remove(unit)
            except (OSError, ServiceError) as error:
                logger.error('Cannot remove the service of juju_systemd_notices: %s', error)


def _by_alias(services: Iterable[str | Service]) -> dict[str, ServiceWatch]:
    watches: dict[str, ServiceWatch] = {}
    for entry in services:
        service = Service(entry) if isinstance(entry, str) else entry
        if not isinstance(service, Service):
            raise TypeError(f'cannot watch {entry!r}: pass a name or a kicker.compat.Service')
        name = service.name.removesuffix('.service')
        alias = re.sub(r'\W', '_', service.alias or name, flags=re.ASCII)
        if alias in watches:
            raise ValueError(f'cannot name two services {alias!r}: give each an alias of its own')
        watches[alias] = ServiceWatch(f'{name}.service')
    return watches


def _condition(reading: Reading) -> str | None:
    """Return None if systemd could not be asked, or the service is about to tell more."""
    if reading.state == 'unknown' or reading.reason.endswith(' is stopping'):
        return None
    if reading.data.get('job') == 'running' and reading.data['state'] != 'active':
        return None
    if reading.ready and reading.data.get('state') != 'inactive':  # A job that has ended is too.
        return 'running'
    return 'failed' if reading.data.get('state') == 'failed' else 'stopped'
