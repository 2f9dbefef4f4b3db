"""Take a worker out of its cluster once its relation has gone, unless it is related again."""

from __future__ import annotations

import logging
from collections.abc import Mapping

import ops

from cluster_kicker.core.retries import BlockingError, StepError
from cluster_kicker.juju import databags
from cluster_kicker.kube import drain
from cluster_kicker.machine import host

from .node import Node

logger = logging.getLogger(__name__)


class RelationRemoval:
    def __init__(
        self, node: Node, relation: ops.Relation | None, primary_data: Mapping[str, str]
    ) -> None:
        """`relation` is the worker's present one. `primary_data` is empty if it has no primary."""
        self._node = node
        self._state = node.state
        self._retries = node.retries
        self._relation_id = relation.id if relation else None
        self._primary_data = primary_data

    @property
    def is_due(self) -> bool:
        return self._state.joined_through not in (None, self._relation_id)

    @property
    def is_same_cluster(self) -> bool:
        """Whether the present relation leads to the cluster that this node is in."""
        return self._node.is_member and self._primary_data.get('ca') == host.ca_digest()

    def reconcile(self) -> None:
        if not self.is_due:
            return
        if self._relation_id is None or not self._node.is_member:
            self._retries.forget('resume')
            self._retries.attempt('reset', self._reset_if_drained)
            return
        self._retries.forget('reset')
        # While the primary lists this Node, it may yet cordon or delete it.
        removing = databags.node_list(self._primary_data, 'removing')
        if 'ca' in self._primary_data and self._node.name not in removing:
            self._retries.attempt('resume', self._resume_or_reset)

    def reset(self) -> None:
        """Leave the cluster now, whatever still runs on the node."""
        if self._state.member or self._node.may_run_pods or self._node.kicker.check('k8sd').ready:
            with self._node.show_activity('leaving the cluster'):
                self._node.reset()
        for step in ('join', 'proxy', 'reset', 'resume'):
            self._retries.forget(step)
        self._state.joined_through = None

    def _reset_if_drained(self) -> None:
        if self._node.may_run_pods:
            unit = self._node.model.unit.name
            again = 'integrate again, ' if self._relation_id is None else ''
            fix = f'{again}or run `juju run {unit} force-leave`'
            try:
                pods = drain.evict_pods(host.KUBELET_CONF, self._node.name)
            except StepError as error:
                raise BlockingError(f'{error}; wait for the control plane, {fix}') from None
            if pods:
                raise BlockingError(
                    f'cannot leave the cluster while pods remain: {drain.name_pods(pods)}; '
                    f'wait for them, {fix}'
                )
        self.reset()

    def _resume_or_reset(self) -> None:
        name = self._node.name
        if not self.is_same_cluster:
            if not self._retries.has_failed('resume'):
                with self._node.show_activity('leaving the cluster'):
                    drain.until_empty(host.KUBELET_CONF, name)
        elif self._node.may_run_pods and drain.uncordon(host.KUBELET_CONF, name):
            logger.info('node %s stays in the cluster', name)
            self._state.joined_through = self._relation_id
            return
        self.reset()
