"""Choose the one unit that bootstraps the cluster.

The leader names that unit in the peer application data. The unit bootstraps in a later dispatch,
whether or not it is the leader, so it never acts on a write that Juju refused to commit.
"""

from __future__ import annotations

from cluster_kicker.juju import databags, goal
from cluster_kicker.primary.peers import Peers

from .node import Node


class Bootstrap:
    def __init__(self, node: Node, peers: Peers) -> None:
        self._model = node.model
        self._state = node.state
        self._relations = node.relations
        self._peers = peers

    @property
    def bootstrapper(self) -> str:
        return self._peers.app_data('bootstrapper')

    @property
    def cluster_exists(self) -> bool:
        """Whether a cluster has ever served. It may since have been lost."""
        return bool(self._peers.app_data('bootstrapped') or self._peers.best_claim())

    def is_bootstrapper(self) -> bool:
        named = self.bootstrapper == self._model.unit.name
        return named and not self.cluster_exists and not self._peers.endpoints

    def no_peer_is_member(self) -> bool:
        return not self._peers.endpoints and self._all_units_visible()

    def pending_fields(self) -> dict[str, str]:
        """Return the fields that the leader still has to write to the peer application data."""
        if self.cluster_exists:
            return {} if self._peers.app_data('bootstrapped') else {'bootstrapped': 'true'}
        # Replace the bootstrapper only if it was removed before the cluster existed.
        if self.bootstrapper and (
            self.bootstrapper in self._visible_units() or not self.no_peer_is_member()
        ):
            return {}
        # These units are probably meant to be workers. A bootstrap would lock their `role`.
        if self._relations['control-plane']:
            return {}
        return {'bootstrapper': unit} if (unit := self._candidate()) else {}

    def lead(self) -> None:
        if self._peers.relation:
            databags.write(self._peers.relation.data[self._model.app], self.pending_fields())

    def _candidate(self) -> str:
        """Return a unit that owns its machine's snap. Only such a unit publishes `node`."""
        if self._state.owner:
            return self._model.unit.name
        return next((peer.data.unit for peer in self._peers.units if peer.data.node), '')

    def _all_units_visible(self) -> bool:
        """Whether relation-joined has run for every peer. leader-elected can come before it."""
        staying = goal.staying_units()
        return staying is not None and staying <= self._visible_units()

    def _visible_units(self) -> set[str]:
        return {self._model.unit.name, *(peer.data.unit for peer in self._peers.units)}
