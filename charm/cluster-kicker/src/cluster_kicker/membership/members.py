"""Track the cluster's units and, on the primary, remove departed nodes and admit new peers."""

from __future__ import annotations

import contextlib
import functools

import ops

from cluster_kicker.core.retries import StepError
from cluster_kicker.juju import databags, goal
from cluster_kicker.juju.claims import Claim
from cluster_kicker.juju.databags import RemoteUnit
from cluster_kicker.primary.peers import Peers

from .node import Node
from .roster import Roster
from .tokens import TokenIssuer

GOAL_TIMER = 'goal-state'
# goal-state is polled only while a unit is unhealthy. That costs about 1% of a core.
_GOAL_PERIOD = 30.0
# Longer than the gap between the hooks of one departure, so that they update the status first.
_RECONCILE_DELAY = 1.0


class Members:
    def __init__(self, node: Node, peers: Peers) -> None:
        self._node = node
        self._model = node.model
        self._state = node.state
        self._kicker = node.kicker
        self._retries = node.retries
        self._peers = peers

    @functools.cached_property
    def _related_workers(self) -> list[RemoteUnit]:
        relations = self._node.relations['workers']
        return [RemoteUnit(r, data) for r in relations for data in databags.read_units(r)]

    @property
    def workers(self) -> list[RemoteUnit]:
        return [
            each for each in self._related_workers if each.key not in self._state.removed_units
        ]

    def local_workers(self) -> list[RemoteUnit]:
        local = [r for r in self._node.relations['workers'] if self._is_local(r)]
        return [each for each in self.workers if each.relation in local]

    @property
    def roster(self) -> Roster:
        present = [*self._peers.units, *self.workers]
        return Roster(self._state, present, self._node.name, self._model.app.name)

    @property
    def can_serve(self) -> bool:
        return self._state.member and self._kicker['api'].ready

    def follow_goal_state(self, *, due: bool) -> None:
        """Find dead units that were removed by force, which Juju 4.0 leaves in its relations.

        No hook reports such a removal, so check on a timer and before admitting a new peer.
        """
        peer_is_joining = any(peer.data.request for peer in self._peers.units)
        if self._kicker.in_kick and (due or peer_is_joining) and (unhealthy := self._unhealthy()):
            listed = (goal_state := goal.read()) and goal_state.listed
            self._state.removed_units += [
                each.key
                for each in unhealthy
                if listed and each.data.unit not in listed and self._is_local(each.relation)
            ]
        if self._state.removed_units:
            related = {each.key for each in (*self._peers.related, *self._related_workers)}
            self._state.removed_units = [
                key for key in self._state.removed_units if key in related
            ]
        if self._unhealthy():
            self._kicker.schedule(GOAL_TIMER, every=_GOAL_PERIOD)
        else:
            self._kicker.cancel(GOAL_TIMER)

    def reconcile(self, peers: ops.Relation, claim: Claim | None, *, now: bool) -> None:
        """On the primary, remove departed nodes and admit new control planes.

        Unless `now` is set, the work is left to a timer: a removal can take a minute, and would
        delay publishing a claim.
        """
        issuer, roster = TokenIssuer(peers, self._model.unit, self._peers.units), self.roster
        issuer.remove_spent()
        if not self.can_serve or 'ready' not in self._kicker['nodes'].data:
            self._state.not_ready_at.clear()  # An outage of the API does not count against a Node.
        is_primary = claim is not None and claim.unit == self._model.unit.name
        if not is_primary:
            roster.forget_evicted(self._kicker['nodes'], keep=claim.unit if claim else '')
        evict = is_primary and bool(roster.departed_units())
        admit = is_primary and bool(issuer.pending())
        for step, needed in (('evict', evict), ('peer-tokens', admit)):
            if not needed:
                self._retries.forget(step)
        admit = admit and not issuer.in_use()  # etcd takes one new member at a time.
        if not (evict or admit) or not self.can_serve:
            return
        if not now:
            self._kicker.schedule('members', after=_RECONCILE_DELAY)
            return
        if evict:
            self._retries.attempt('evict', lambda: self._evict(roster))
        # etcd also refuses a new member while an existing one is missing.
        if admit and not any(map(roster.is_control_plane, roster.departed_units())):
            in_use = roster.nodes_in_use
            self._retries.attempt(
                'peer-tokens', lambda: issuer.issue(limit=1, nodes_in_use=in_use)
            )

    def _evict(self, roster: Roster) -> None:
        # A unit that is being removed sees every other unit depart, so check that this one stays.
        staying = goal.staying_units()
        if staying is None:
            raise StepError('cannot remove departed nodes: Juju did not list the units')
        nodes = self._kicker['nodes'].data
        if self._model.unit.name in staying and 'ready' in nodes:  # Else a Node may look dead.
            roster.evict(nodes['ready'])
            if roster.departed_units():
                self._kicker.schedule('members', after=roster.pause())

    def _unhealthy(self) -> list[RemoteUnit]:
        nodes = self._kicker['nodes'].data
        peers = [peer for peer in self._peers.units if not self._peers.last(peer.data.unit).ready]
        if 'ready' not in nodes:
            return peers
        ready_nodes = set(nodes['ready'])
        return [*peers, *(each for each in self.workers if each.data.node not in ready_nodes)]

    def _is_local(self, relation: ops.Relation) -> bool:
        """Whether the other side is in this model. goal-state lists no units of other models."""
        if relation == self._peers.relation:
            return True
        with contextlib.suppress(ops.ModelError):
            return relation.remote_model.uuid == self._model.uuid
        return False
