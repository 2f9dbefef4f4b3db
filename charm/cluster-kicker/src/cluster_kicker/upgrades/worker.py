"""Drain and upgrade a worker in its turn, and never past the control plane's version."""

from __future__ import annotations

import logging
import time
from collections.abc import Mapping

from cluster_kicker.core.retries import StepError, one_line
from cluster_kicker.juju import databags
from cluster_kicker.juju.databags import Progress
from cluster_kicker.kube import drain
from cluster_kicker.machine import host, releases
from cluster_kicker.machine.releases import numbers
from cluster_kicker.membership.node import Node
from cluster_kicker.status import facts

from .upgrade import TIMER, Upgrade

logger = logging.getLogger(__name__)

# Each round is a kick, and an operator may take days.
_BLOCKED_PAUSE = 30.0


class WorkerUpgrade:
    def __init__(self, node: Node, own: Upgrade, primary_data: Mapping[str, str]) -> None:
        """`primary_data` is empty while there is no primary."""
        self._node = node
        self._state = node.state
        self._own = own
        self._primary_data = primary_data
        self._cluster = releases.loads(primary_data.get('release', ''))

    def reconcile(self) -> None:
        skip_drain = self._state.drain_skipped
        self._state.drain_obstacle, self._state.drain_skipped = '', False
        cluster = [self._cluster] if self._cluster else []
        if not self._state.member:
            # A worker on a different, older channel keeps its version when it joins.
            ahead = self._is_ahead(self._state.version)
            self._own.match_cluster(
                each for each in cluster if ahead or each.source == self._state.wanted
            )
            return
        self._own.follow(cluster, allow_lower_target=True)
        node = self._node.kicker['node']
        self._own.confirm(node, node_is_ready=node.ready)
        if self._own.can_run and not self._wait_reason():
            if skip_drain:
                logger.warning('node %s is upgraded without being drained', self._node.name)
            elif not self._drain():
                return
            self._own.run()
            self._node.recheck('node')
        if self._state.drain_began and not self._state.upgraded_from:
            self._node.retries.attempt('uncordon', self._uncordon)

    def progress(self) -> Progress:
        """Publish a target only if it can be installed, so that it blocks no other worker."""
        own = self._own.progress()
        if self._node.retries.has_failed('uncordon'):  # The next worker's pods need this one.
            own = own._replace(settling=True)
        if own.target and (self._own.refusal or self._is_ahead(own.target.version)):
            return own._replace(target=None, error='')
        return own

    def mismatch(self) -> str:
        if self._state.member or not self._cluster or not self._is_ahead(self._state.version):
            return ''
        return (
            f'cannot join with a newer version than the control plane: this unit has '
            f'{self._state.version}, and the control plane has {self._cluster.version}'
        )

    def facts(self) -> facts.Upgrade:
        target, obstacle = self._own.target, self._state.drain_obstacle
        due = f'waits for the Node to drain: {obstacle}' if obstacle else 'is due'
        note = f'the upgrade to {target.version} {self._wait_reason() or due}' if target else ''
        known = self._own.facts(note=note, mismatch=self.mismatch())
        if self.is_blocked_by_drain:
            force = f'to upgrade anyway, run `juju run {self._node.model.unit.name} upgrade`'
            return known._replace(blocker=f'{note}; {force}')
        return known

    @property
    def is_blocked_by_drain(self) -> bool:
        is_late = abs(time.time() - self._state.drain_began) >= drain.DEADLINE
        is_waiting = self._state.drain_obstacle and self._own.can_run and not self._wait_reason()
        return bool(is_waiting) and is_late

    def _drain(self) -> bool:
        """Run one round of evictions, so as not to block other hooks. Return whether to go on."""
        state, name = self._state, self._node.name
        state.drain_began = state.drain_began or time.time()
        self._node.retries.forget('uncordon')
        if self._node.kicker['node'].state == 'not-ready':  # Its pods would never finish.
            return True
        try:
            if not (pods := drain.evict_pods(host.KUBELET_CONF, name)):
                return True
            state.drain_obstacle = f'it still has {drain.name_pods(pods)}'
        except StepError as error:
            state.drain_obstacle = one_line(str(error))
        pause = _BLOCKED_PAUSE if self.is_blocked_by_drain else drain.PAUSE
        self._node.kicker.schedule(TIMER, after=pause)
        return False

    def _uncordon(self) -> None:
        drain.uncordon(host.KUBELET_CONF, self._node.name)
        self._state.drain_began = 0.0

    def _is_ahead(self, version: str) -> bool:
        return self._cluster is not None and numbers(version) > numbers(self._cluster.version)

    def _wait_reason(self) -> str:
        target = self._own.target
        if not self._primary_data or (target and self._is_ahead(target.version)):
            return 'waits for the control plane'
        turn = databags.node_list(self._primary_data, 'upgrading')
        return '' if self._node.name in turn else 'waits for its turn'
