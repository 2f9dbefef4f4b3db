"""Upgrade a worker in its turn, and never past the control plane's version."""

from __future__ import annotations

import json
from collections.abc import Mapping

from . import facts, releases
from .node import Node
from .releases import numbers
from .rollout import Progress
from .upgrade import Upgrade


class WorkerUpgrade:
    def __init__(self, node: Node, own: Upgrade, primary_data: Mapping[str, str]) -> None:
        """`primary_data` is empty while there is no primary."""
        self._node = node
        self._state = node.state
        self._own = own
        self._primary_data = primary_data
        self._cluster = releases.loads(primary_data.get('release', ''))

    def reconcile(self) -> None:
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
        if self._own.target and not self._wait_reason():
            self._own.run()
            self._node.recheck('node')

    def progress(self) -> Progress:
        """Publish a target only if it can be installed, so that it blocks no other worker."""
        own = self._own.progress()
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
        target = self._own.target
        note = (
            f'the upgrade to {target.version} {self._wait_reason() or "is due"}' if target else ''
        )
        return self._own.facts(note=note, mismatch=self.mismatch())

    def _is_ahead(self, version: str) -> bool:
        return self._cluster is not None and numbers(version) > numbers(self._cluster.version)

    def _wait_reason(self) -> str:
        target = self._own.target
        if not self._primary_data or (target and self._is_ahead(target.version)):
            return 'waits for the control plane'
        if self._cluster is None:  # A primary on an older charm revision assigns no turns.
            return ''
        turn = json.loads(self._primary_data.get('upgrading', '[]'))
        return '' if self._node.name in turn else 'waits for its turn'
