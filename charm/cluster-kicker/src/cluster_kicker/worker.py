"""The worker role. A worker watches only its own Node, and writes nothing that its peers see."""

from __future__ import annotations

import functools
from collections.abc import Mapping

import ops

import kicker

from .core.config import WORKER
from .core.retries import StepError
from .juju import databags
from .juju.claims import Claim
from .kube import drain
from .machine import api_proxy, host
from .membership.joining import Joining
from .membership.node import Node
from .membership.relation_removal import RelationRemoval
from .status import facts
from .upgrades.upgrade import Upgrade
from .upgrades.worker import WorkerUpgrade

# At this period, 1,000 workers send each API server 200 requests a second.
PROBE_PERIOD = 5.0
# A hung watch stream is noticed within a minute, and the proxy dials each server for 10 s.
FAILOVER_GRACE = 90.0
GRACE_TIMER = 'failover-grace'


class Worker:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._model = node.model
        self._state = node.state
        self._kicker = node.kicker
        self._joining = Joining(node)
        self.upgrade = Upgrade(node)

    @functools.cached_property
    def _relation(self) -> ops.Relation | None:
        # Not get_relation(): it raises if a new relation arrives while the old one is dying.
        relations = [
            relation for relation in self._node.relations['control-plane'] if relation.app
        ]
        return max(relations, key=lambda relation: relation.id, default=None)

    @functools.cached_property
    def _endpoints(self) -> dict[str, str]:
        return databags.endpoints(self._relation) if self._relation else {}

    @functools.cached_property
    def _primary(self) -> Claim | None:
        relation = self._relation
        return databags.best_claim(relation, relation.units) if relation else None

    @functools.cached_property
    def _primary_data(self) -> Mapping[str, str]:
        relation, primary = self._relation, self._primary
        return relation.data[self._model.get_unit(primary.unit)] if relation and primary else {}

    @functools.cached_property
    def _rollout(self) -> WorkerUpgrade:
        return WorkerUpgrade(self._node, self.upgrade, self._primary_data)

    @functools.cached_property
    def _relation_removal(self) -> RelationRemoval:
        return RelationRemoval(self._node, self._relation, self._primary_data)

    def watches(self) -> dict[str, kicker.Watch | None]:
        if not self._state.member:
            return {'node': None}
        conf, jitter = host.KUBELET_CONF, self._jitter()
        # When one of several dies, the others can fail a probe while etcd holds an election.
        threshold = 2 if len(self._endpoints) > 1 else 1
        probes = {
            _probe(unit): kicker.KubeApi(
                conf, server=url, period=PROBE_PERIOD, threshold=threshold, jitter=jitter
            )
            for unit, url in self._endpoints.items()
        }
        return {'node': kicker.KubeNode(conf, jitter=jitter), **probes, **self.upgrade.watches()}

    def reconcile(self) -> None:
        relation = self._relation
        self._relation_removal.reconcile()
        self._node.reconcile()
        if relation is None:
            return
        if self._relation_removal.is_due:
            if self._relation_removal.is_same_cluster:  # So that the primary keeps the Node.
                self._publish(relation, wants_token=False)
            return
        self._rollout.reconcile()
        if self._may_join():
            self._state.role, self._state.joined_through = WORKER, relation.id
            token = relation.data[relation.app].get(databags.token_key(self._model.unit.name))
            if token and self._primary:  # The primary's data holds the cluster's version.
                self._joining.join(token)
        self._publish(relation, wants_token=self._may_join())
        if self._state.member:
            self._confirm_last_control_plane()
            self._repair_proxy()
            self._track_node_readiness()

    def on_timer(self, name: str) -> None:
        if name == GRACE_TIMER:
            self._kicker.cancel(GRACE_TIMER)
            self._state.node_was_ready = False

    def leave(self) -> bool:
        """Drain the node. The primary does too, but only a hook here keeps the machine up."""
        if self._node.may_run_pods:
            drain.until_empty(host.KUBELET_CONF, self._node.name)
        return True

    @property
    def is_blocked_by_drain(self) -> bool:
        return self._rollout.is_blocked_by_drain

    def force_leave(self) -> None:
        if not self._relation_removal.is_due:
            raise StepError('cannot force this unit to leave: it is not waiting to leave')
        try:
            self._relation_removal.reset()
        finally:
            self._node.reconcile()  # Even after a failure, this puts the volumes back.
        self.reconcile()

    def facts(self) -> facts.Worker:
        relation = self._relation
        wrong_role = self._node.relations['workers']
        return facts.Worker(
            node=self._node.facts(
                related=bool(relation), wrong_role_relation=next(iter(wrong_role), None)
            ),
            upgrade=self._rollout.facts(),
            kube_node=self._kicker['node'],
            node_was_ready=self._state.node_was_ready,
            related_again=self._relation_removal.is_due,
            control_planes=self._probes(),
            primary=self._primary,
        )

    def _may_join(self) -> bool:
        return self._joining.may_enter('join') and not self._rollout.mismatch()

    def _publish(self, relation: ops.Relation, *, wants_token: bool) -> None:
        data = self._joining.unit_data(self._rollout.progress(), wants_token=wants_token)
        self._node.relations.publish(relation, data.fields())

    def _confirm_last_control_plane(self) -> None:
        """Probe the last ready control plane at once if the Node becomes unreadable.

        The Node's watch stream closes as soon as its server dies, but the next probe is seconds
        away.
        """
        ready = [unit for unit, probe in self._probes().items() if probe.ready]
        if len(ready) == 1 and self._kicker['node'].state == 'unknown':
            self._kicker.check(_probe(ready[0]))

    def _repair_proxy(self) -> None:
        retries = self._node.retries
        if self._kicker['node'].state != 'unknown':
            retries.forget('proxy')
            return
        probes = {self._endpoints[unit]: probe for unit, probe in self._probes().items()}
        retries.repair('proxy', functools.partial(api_proxy.repair, probes))

    def _track_node_readiness(self) -> None:
        """Treat an unreadable Node as Ready for a while, if the proxy can fail over."""
        reading, probes = self._kicker['node'], self._probes().values()
        was_ready = self._state.node_was_ready
        if reading.state == 'unknown' and was_ready and any(probe.ready for probe in probes):
            # Scheduling a repeating timer again does not restart it.
            self._kicker.schedule(GRACE_TIMER, every=FAILOVER_GRACE)
            return
        self._state.node_was_ready = reading.ready and len(probes) > 1
        if was_ready:
            self._kicker.cancel(GRACE_TIMER)

    def _probes(self) -> dict[str, kicker.Reading]:
        if not self._state.member:  # It has no credentials yet.
            return dict.fromkeys(self._endpoints, kicker.Reading('unknown'))
        return {unit: self._kicker[_probe(unit)] for unit in self._endpoints}

    def _jitter(self) -> float:
        relation = self._relation
        if relation is None:
            return 0
        asked = [relation.data[unit].get('jitter', '') for unit in relation.units]
        return max((int(seconds) for seconds in asked if seconds.isdecimal()), default=0)


def _probe(unit: str) -> str:
    return f'api-{unit.rpartition("/")[2]}'
