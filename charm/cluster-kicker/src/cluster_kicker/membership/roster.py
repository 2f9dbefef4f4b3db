"""Remove the nodes of departed units from the cluster.

A unit may be missing from a relation only because its relation-joined has not run here yet. So
each control plane lists the units that it has seen, and only those can count as departed.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Collection, Sequence

import kicker
from cluster_kicker.core.retries import StepError
from cluster_kicker.core.unit_state import UnitState
from cluster_kicker.juju.databags import RemoteUnit
from cluster_kicker.kube import drain
from cluster_kicker.machine import host, k8sd

logger = logging.getLogger(__name__)

# A control plane saves etcd as soon as it departs, and k8sd wipes the node that it removes.
_BACKUP_GRACE = 30.0
# After an outage of the API, a worker's proxy can keep its Node from being Ready for a minute.
_NOT_READY_GRACE = 120.0
# Between rounds of evictions, once a drain has outlasted its deadline.
_LONG_PAUSE = 60.0


class Roster:
    def __init__(
        self, state: UnitState, present: Sequence[RemoteUnit], own_node: str, own_app: str
    ) -> None:
        self._own_app = own_app
        self._seen = state.roster
        self._seen.update({unit.key: unit.data.node for unit in present if unit.data.node})
        departed, now = self._seen.keys() - {unit.key for unit in present}, time.time()
        state.departed_at = {key: state.departed_at.get(key, now) for key in sorted(departed)}
        self._departed_at = state.departed_at
        state.not_ready_at = {k: at for k, at in state.not_ready_at.items() if k in departed}
        self._not_ready_at = state.not_ready_at
        self.nodes_in_use = {own_node, *(unit.data.node for unit in present if unit.data.joined)}
        # A rejoining unit's old Node is removed when its token is issued. After that the name
        # belongs to the new Node, which must not be evicted.
        self._rejoining = {unit.data.node for unit in present if unit.data.rejoin}

    def departed_units(self) -> dict[str, float]:
        """When each unit whose node may still be in the cluster was found to have departed."""
        return {key.partition(':')[0]: at for key, at in self._departed_at.items()}

    def is_control_plane(self, unit: str) -> bool:
        return unit.partition('/')[0] == self._own_app

    def nodes_to_remove(self, *, except_relation: int) -> list[str]:
        """The nodes of the workers that have departed from any other relation."""
        keys = (k for k in self._departed_at if not k.endswith(f':{except_relation}'))
        nodes = {self._seen[key] for key in keys if not self.is_control_plane(key)}
        return sorted(nodes - self.nodes_in_use)

    def pause(self) -> float:
        """How long to wait before the next round of evictions."""
        overdue = time.time() - max(self._departed_at.values()) >= drain.DEADLINE
        return _LONG_PAUSE if overdue else drain.PAUSE

    def evict(self, ready_nodes: Collection[str]) -> None:
        """On the primary: remove each drained node. One that is stuck does not delay the rest."""
        errors: list[StepError] = []
        for key in list(self._departed_at):
            node = self._seen[key]
            try:
                if node not in self.nodes_in_use | self._rejoining:
                    if self._may_run(key, ready_nodes) and self._is_draining(key):
                        continue
                    _remove(node)
            except StepError as error:
                errors.append(error)
            else:
                self._forget(key)
        if errors:
            raise errors[0]

    def forget_evicted(self, nodes: kicker.Reading, *, keep: str) -> None:
        """On the others: keep each name until its Node is gone, in case the primary dies first.

        `keep` is the primary's unit, which must still count as departed until it is replaced.
        """
        if not self._departed_at or 'ready' not in nodes.data:
            return
        left_over = {*nodes.data['ready'], *nodes.data['not_ready']} - self.nodes_in_use
        for key in list(self._departed_at):
            if self._seen[key] not in left_over and key.partition(':')[0] != keep:
                self._forget(key)

    def _may_run(self, key: str, ready_nodes: Collection[str]) -> bool:
        """Whether a drain is worth waiting for. Pods on a dead node never finish terminating."""
        if self._seen[key] in ready_nodes:
            self._not_ready_at.pop(key, None)
            return True
        if self.is_control_plane(key):
            return False
        return time.time() - self._not_ready_at.setdefault(key, time.time()) < _NOT_READY_GRACE

    def _is_draining(self, key: str) -> bool:
        """Run one round of evictions, so as not to block other hooks. Return whether to wait.

        A worker has no deadline here: its unit may stay, and deleting its Node ends its pods.
        """
        node, waited = self._seen[key], time.time() - self._departed_at[key]
        if self.is_control_plane(key):
            if waited < _BACKUP_GRACE:
                return True
            if waited >= drain.DEADLINE:
                logger.warning('node %s leaves without being drained', node)
                return False
        return bool(drain.evict_pods(host.ADMIN_CONF, node))

    def _forget(self, key: str) -> None:
        del self._seen[key], self._departed_at[key]


def _remove(node: str) -> None:
    logger.info('removing node %s from the cluster', node)
    try:
        k8sd.remove(node)
    except k8sd.K8sdError as error:
        if not error.code:
            raise
        # A normal removal fails if the machine is dead. Force hides every error, so try it second.
        logger.info('%s; now by force', error)
        k8sd.remove(node, force=True)
