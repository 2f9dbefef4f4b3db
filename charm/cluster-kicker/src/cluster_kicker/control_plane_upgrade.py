"""A control plane's part in an upgrade: its own turn and, on the primary, the workers' turns."""

from __future__ import annotations

import functools
import json

from . import facts, releases, rollout
from .members import Members
from .node import Node
from .peers import Peers
from .releases import numbers
from .rollout import Progress
from .upgrade import Upgrade


class ControlPlaneUpgrade:
    def __init__(self, node: Node, own: Upgrade, peers: Peers, members: Members) -> None:
        self._node = node
        self._memory = node.memory
        self._kicker = node.kicker
        self._own = own
        self._peers = peers
        self._members = members

    def reconcile(self) -> None:
        others = self._of_peers.values()
        if not self._memory.member:
            self._own.match(each.release for each in others if each.release)
            return
        self._own.follow(aim for each in others if (aim := each.target or each.release))
        self._own.confirm(
            self._kicker['api'], node_is_ready=self._node.name in self._ready_nodes()
        )
        if self._own.target and not self._holdup():
            self._own.run()
            self._node.look_again('api')

    def mismatch(self) -> str:
        """k8sd refuses a control plane unless every Node has its version, and finds out late."""
        if self._memory.member or not self._memory.version:
            return ''
        # Those of another model are left to k8sd: Juju 4.0 may keep a dead one's data for ever.
        workers = {each.said.unit: each.said.progress for each in self._members.local_workers()}
        for unit, theirs in {**self._of_peers, **workers}.items():
            if theirs.release and numbers(theirs.release.version) != numbers(self._memory.version):
                return (
                    f'cannot join until every unit has one version: this one has '
                    f'{self._memory.version}, and {unit} has {theirs.release.version}'
                )
        return ''

    def offer(self, *, primary: bool) -> dict[str, str]:
        """For workers: the oldest release among control planes, and the nodes that may upgrade."""
        memory, everyone = self._memory, [self._own.progress(), *self._of_peers.values()]
        if not primary:
            memory.upgrading = []
            return {'release': '', 'upgrading': ''}
        memory.upgrading = rollout.next_workers(
            memory.upgrading,
            {
                each.said.node: each.said.progress
                for each in self._members.workers
                if each.said.joined
            },
            self._ready_nodes(),
            begin=not any(each.under_way for each in everyone),
        )
        known = [each.release for each in everyone if each.release]
        return {
            'release': releases.dumps(min(known, key=lambda each: each.rank, default=None)),
            'upgrading': json.dumps(memory.upgrading) if memory.upgrading else '',
        }

    def failure(self) -> str:
        """Why the upgrade has stopped at a control plane, if it has."""
        everyone = {self._node.model.unit.name: self._own.progress(), **self._of_peers}
        return next((f'{unit}: {each.error}' for unit, each in everyone.items() if each.error), '')

    def facts(self) -> facts.Upgrade:
        return self._own.facts(note=self._note(), mismatch=self.mismatch())

    @functools.cached_property
    def _of_peers(self) -> dict[str, Progress]:
        members = self._peers.endpoints
        return {p.said.unit: p.said.progress for p in self._peers.units if p.said.unit in members}

    def _ready_nodes(self) -> set[str]:
        return set(self._kicker['nodes'].data.get('ready', ()))

    def _holdup(self) -> str:
        own, nodes = self._own.progress(), self._ready_nodes()
        unready = [
            said.unit
            for said in (peer.said for peer in self._peers.units)
            if said.unit in self._of_peers
            and not (said.node in nodes and self._peers.last(said.unit).ready)
        ]
        if own.settling and not self._kicker['api'].ready:  # It cannot tell, and serves no one.
            unready = []
        unit = self._node.model.unit.name
        return rollout.control_plane_holdup(unit, own, self._of_peers, unready)

    def _note(self) -> str:
        if target := self._own.target:
            return f'the upgrade to {target.version} {self._holdup() or "is due"}'
        workers = {each.said.unit: each.said.progress for each in self._members.workers}
        behind = {u: each for u, each in {**self._of_peers, **workers}.items() if each.under_way}
        if failed := next((unit for unit, each in behind.items() if each.error), None):
            return f'the upgrade is stopped by {failed}'
        if not behind:
            return ''
        more = f' and {len(behind) - 1} more' if len(behind) > 1 else ''
        return f'upgrading {next(iter(behind))}{more}'
