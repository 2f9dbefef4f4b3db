"""Has the daemon serve metrics, and tells a COS agent about them."""

from __future__ import annotations

import contextlib
import importlib.util
import logging
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import ops

from .._cos import content
from .._paths import Paths
from .._protocol import kick_output
from .._protocol.metrics import MISSING_EXTRA, usual_port
from .backend import UnavailableError
from .coordinator import Coordinator

logger = logging.getLogger(__name__)

_INTERFACE = 'cos_agent'
_KEY = 'config'


class MetricsRefreshEvent(ops.EventBase):
    """The port may have changed, so publish the scrape job again. It comes in a kick."""


class MetricsEvents(ops.ObjectEvents):
    """The events of :class:`Metrics`."""

    refresh = ops.EventSource(MetricsRefreshEvent)


class Metrics(ops.Object):
    """Has the daemon serve Prometheus metrics on loopback, for a charm that publishes them itself.

    Create it after the :class:`Kicker`, in every dispatch::

        self.metrics = kicker.cos.Metrics(self)
        self.cos_agent = COSAgentProvider(
            self,
            scrape_configs=self.metrics.scrape_configs,
            extra_alert_groups=self.metrics.alert_groups,
            dashboard_dirs=['./src/grafana_dashboards', self.metrics.dashboard_dir],
            refresh_events=[self.on.config_changed, self.metrics.on.refresh],
        )

    Args:
        charm: The charm.
        enabled: Whether to serve. A callable is called after the handlers.
    """

    if TYPE_CHECKING:

        @property
        def on(self) -> MetricsEvents:
            """This object's events."""
            ...

    else:
        on = MetricsEvents()

    def __init__(self, charm: ops.CharmBase, *, enabled: bool | Callable[[], bool] = True) -> None:
        if not isinstance(charm, ops.CharmBase):
            raise TypeError(f'cannot serve metrics for a {type(charm).__name__}: pass the charm')
        if not (coordinator := Coordinator.existing(charm)):
            raise ValueError('cannot serve metrics without a Kicker: create that first')
        if coordinator.serves_metrics:
            raise ValueError('cannot serve metrics twice: create one Metrics or one CosAgent')
        if not (isinstance(enabled, bool) or callable(enabled)):
            raise TypeError(f'cannot use enabled={enabled!r}: expected a bool or a callable')
        if not importlib.util.find_spec('prometheus_client'):
            raise ModuleNotFoundError(f'cannot serve metrics: {MISSING_EXTRA}')
        super().__init__(charm, None)
        self._coordinator, self._enabled = coordinator, enabled
        model = charm.model
        self._topology = content.Topology(model.name, model.uuid, model.app.name, charm.meta.name)
        coordinator.serves_metrics = self._is_enabled
        self.framework.observe(getattr(charm.on, kick_output.EVENT), self._on_kick)
        self.framework.observe(coordinator.on.kick, self._on_kick)

    @property
    def port(self) -> int | None:
        """The port on 127.0.0.1; ``None`` if the daemon does not serve yet, or does not answer."""
        snapshot = self._coordinator.snapshot()
        return None if isinstance(snapshot, UnavailableError) else snapshot.get('metrics_port')

    @property
    def dashboard_dir(self) -> str:
        """The folder that holds the Grafana dashboard, relative to the current one."""
        # COSAgentProvider refuses an absolute path outside the charm, as this is in unit tests.
        return os.path.relpath(content.DASHBOARDS)

    def scrape_configs(self) -> list[dict[str, Any]]:
        """Return Prometheus ``scrape_configs``: this unit's job, or none if it is not enabled.

        The job stays while the daemon is down, since its failure is what raises the alert.
        """
        if not self._is_enabled():
            return []
        paths = Paths(self.model.unit.name)
        return [content.scrape_config(self._topology, paths, self.port or usual_port(paths))]

    def alert_groups(self) -> dict[str, Any]:
        """Return the content of a Prometheus rule file, for this application."""
        return content.alert_groups(self._topology)

    def _is_enabled(self) -> bool:
        try:
            return bool(self._enabled() if callable(self._enabled) else self._enabled)
        except Exception:
            logger.exception('Cannot tell whether to serve metrics, so that stays as it was')
            return self._coordinator.backend.last_settings().metrics

    def _on_kick(self, _: ops.EventBase) -> None:
        snapshot = self._coordinator.snapshot()
        if not isinstance(snapshot, UnavailableError) and snapshot['in_doubt']:
            self.on.refresh.emit()


class CosAgent(ops.Object):
    """Provides a ``cos_agent`` endpoint, with the daemon's scrape job, alert rules and dashboard.

    Create it after the :class:`Kicker`, in every dispatch. The daemon serves metrics only while
    the endpoint has a relation::

        kicker.cos.CosAgent(self)

    A charm that already has a ``COSAgentProvider`` gives that a :class:`Metrics` instead.

    Args:
        charm: The charm.
        relation_name: An endpoint under ``provides``, with the interface ``cos_agent``.
    """

    _stored = ops.StoredState()

    def __init__(self, charm: ops.CharmBase, relation_name: str = 'cos-agent') -> None:
        self._metrics = Metrics(charm, enabled=lambda: bool(self._relations()))
        endpoint = charm.meta.provides.get(relation_name)
        if endpoint is None or endpoint.interface_name != _INTERFACE:
            raise ValueError(
                f'cannot provide {relation_name!r}: list it under "provides" in charmcraft.yaml, '
                f'with the interface {_INTERFACE}'
            )
        super().__init__(charm, None)
        self._relation_name = relation_name
        self._metrics._coordinator.after_sync = self._publish
        # Asking Juju takes a subprocess, which a unit with no relation is spared.
        self._stored.set_default(may_be_related=True)
        events = charm.on[relation_name]  # A hook that fails may be skipped, so any will do.
        for event in events.relation_created, events.relation_joined, events.relation_changed:
            self.framework.observe(event, self._on_maybe_related)
        self.framework.observe(charm.on.upgrade_charm, self._on_maybe_related)
        self.framework.observe(self.framework.on.pre_commit, self._on_pre_commit)

    def _on_maybe_related(self, _: ops.EventBase) -> None:
        self._stored.may_be_related = True

    def _on_pre_commit(self, _: ops.EventBase) -> None:
        with contextlib.suppress(ops.ModelError):  # The next dispatch asks again.
            if self._stored.may_be_related and not self._relations():
                self._stored.may_be_related = False

    def _relations(self) -> list[ops.Relation]:
        if not self._stored.may_be_related:
            return []
        listed = self.model.relations[self._relation_name]
        return [each for each in listed if each.active and not self._has_vanished(each)]

    def _has_vanished(self, relation: ops.Relation) -> bool:
        """Whether the controller has deleted a relation that the agent still lists, as 4.0 can.

        ops reads its data as empty, so only a write can tell.
        """
        try:
            if not (data := relation.data[self.model.unit]):
                data[_KEY] = '{}'
                del data[_KEY]
        except ops.ModelError as error:
            return isinstance(error, ops.RelationNotFoundError)
        return False

    def _publish(self) -> None:
        """This runs in every dispatch, so the job is right even while kicks are failing."""
        coordinator = self._metrics._coordinator
        try:
            if not (relations := self._relations()):
                return
            # A kick may take only one snapshot. If it has just opened the port, another follows.
            if not coordinator.backend.in_kick:
                coordinator.forget_readings()
            config = content.databag(self._metrics._topology, self._metrics.scrape_configs())
            for relation in relations:
                with contextlib.suppress(ops.RelationNotFoundError):  # It has gone meanwhile.
                    if relation.data[self.model.unit].get(_KEY) != config:
                        relation.data[self.model.unit][_KEY] = config
        except ops.ModelError as error:
            logger.warning('Cannot update the %s relation: %s', self._relation_name, error)
