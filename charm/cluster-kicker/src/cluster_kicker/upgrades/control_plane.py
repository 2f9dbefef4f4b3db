"""Upgrade a control plane in its turn and, on the primary, schedule the workers' upgrades."""

from __future__ import annotations

import functools
import json

from cluster_kicker.juju.databags import Progress, UnitData
from cluster_kicker.machine import releases
from cluster_kicker.machine.releases import numbers
from cluster_kicker.membership.members import Members
from cluster_kicker.membership.node import Node
from cluster_kicker.primary.peers import Peers
from cluster_kicker.status import facts

from . import k8sd_upgrades, rollout
from .upgrade import Upgrade


class ControlPlaneUpgrade:
    def __init__(self, node: Node, own: Upgrade, peers: Peers, members: Members) -> None:
        self._node = node
        self._state = node.state
        self._kicker = node.kicker
        self._own = own
        self._peers = peers
        self._members = members

    def reconcile(self) -> None:
        others = self._peer_progress.values()
        if not self._state.member:
            self._own.match_cluster(each.release for each in others if each.release)
            return
        self._own.follow(wanted for each in others if (wanted := each.target or each.release))
        self._own.confirm(
            self._kicker['api'], node_is_ready=self._node.name in self._ready_nodes()
        )
        if self._own.target and not self._wait_reason():
            self._own.run()
            self._node.recheck('api')
        self._close_k8sd_upgrade()

    def mismatch(self) -> str:
        """Return why a version difference keeps this unit from joining, or an empty string.

        k8sd refuses a control plane unless every Node has its version, but only late in the join.
        """
        if self._state.member or not self._state.version:
            return ''
        # Skip workers in other models, since Juju 4.0 may keep a dead one's data for ever. k8sd
        # still checks them.
        workers = {each.data.unit: each.data.progress for each in self._members.local_workers()}
        for unit, theirs in {**self._peer_progress, **workers}.items():
            if theirs.release and numbers(theirs.release.version) != numbers(self._state.version):
                return (
                    f'cannot join until every unit has one version: this one has '
                    f'{self._state.version}, and {unit} has {theirs.release.version}'
                )
        return ''

    def worker_fields(self, *, primary: bool) -> dict[str, str]:
        """Return the fields for workers: the oldest control-plane release, and who may upgrade."""
        state, control_planes = self._state, [self._own.progress(), *self._peer_progress.values()]
        if not primary:
            state.upgrading = []
            return {'release': '', 'upgrading': ''}
        state.upgrading = rollout.next_workers(
            state.upgrading,
            {
                each.data.node: each.data.progress
                for each in self._members.workers
                if each.data.joined
            },
            self._ready_nodes(),
            begin=not any(each.under_way for each in control_planes),
        )
        known = [each.release for each in control_planes if each.release]
        return {
            'release': releases.dumps(min(known, key=lambda each: each.rank, default=None)),
            'upgrading': json.dumps(state.upgrading) if state.upgrading else '',
        }

    def failure(self) -> str:
        """Why the upgrade has stopped at a control plane, if it has."""
        control_planes = {self._node.model.unit.name: self._own.progress(), **self._peer_progress}
        return next(
            (f'{unit}: {each.error}' for unit, each in control_planes.items() if each.error), ''
        )

    def facts(self) -> facts.Upgrade:
        return self._own.facts(note=self._note(), mismatch=self.mismatch())

    @functools.cached_property
    def _peer_progress(self) -> dict[str, Progress]:
        members = self._peers.endpoints
        return {p.data.unit: p.data.progress for p in self._peers.units if p.data.unit in members}

    def _close_k8sd_upgrade(self) -> None:
        """Look at k8sd's own record of upgrades each time that the rollout ends or stalls."""
        state, retries, step = self._state, self._node.retries, 'k8sd-upgrade'
        own = UnitData(
            self._node.model.unit.name, node=self._node.name, progress=self._own.progress()
        )
        others = (each.data for each in (*self._peers.units, *self._members.workers))
        units, not_ready = [own, *others], set(self._kicker['nodes'].data.get('not_ready', ()))
        obstacle = rollout.obstacle(
            {data.unit: data.progress for data in units},
            unready={data.unit for data in units if data.node in not_ready},
        )
        installed = sorted({data.progress.release for data in units if data.progress.release})
        seen = json.dumps([obstacle, installed])
        if seen != state.releases_seen:
            retries.forget(step)
            state.releases_seen = ''
        if obstacle is None or not (self._kicker['api'].ready and self._kicker['snap'].ready):
            return
        if not state.releases_seen or retries.has_failed(step):
            state.releases_seen = seen
            retries.attempt(step, lambda: k8sd_upgrades.close(wait_for=obstacle))

    def _ready_nodes(self) -> set[str]:
        return set(self._kicker['nodes'].data.get('ready', ()))

    def _wait_reason(self) -> str:
        own, nodes = self._own.progress(), self._ready_nodes()
        unready = [
            data.unit
            for data in (peer.data for peer in self._peers.units)
            if data.unit in self._peer_progress
            and not (data.node in nodes and self._peers.last(data.unit).ready)
        ]
        # With its own API server down, it cannot read the Nodes, and upgrading it again interrupts
        # no client.
        if own.settling and not self._kicker['api'].ready:
            unready = []
        unit = self._node.model.unit.name
        return rollout.control_plane_wait_reason(unit, own, self._peer_progress, unready)

    def _note(self) -> str:
        if target := self._own.target:
            return f'the upgrade to {target.version} {self._wait_reason() or "is due"}'
        workers = {each.data.unit: each.data.progress for each in self._members.workers}
        behind = {
            u: each for u, each in {**self._peer_progress, **workers}.items() if each.under_way
        }
        if failed := next((unit for unit, each in behind.items() if each.error), None):
            return f'the upgrade is stopped by {failed}'
        if not behind:
            return ''
        more = f' and {len(behind) - 1} more' if len(behind) > 1 else ''
        return f'upgrading {next(iter(behind))}{more}'
