"""The control-plane role. Only `lead` needs leadership, and it runs only in a kick."""

from __future__ import annotations

import datetime
import functools
import logging

import ops

import kicker

from . import databags, facts, founding, goal, k8sd, machine, primary, tokens
from .config import CONTROL_PLANE
from .node import Node
from .peers import PROBE_PERIOD, Peers
from .retries import StepError
from .roster import Roster
from .tokens import Applicant, PeerTokens, Tokens, WorkerTokens

logger = logging.getLogger(__name__)

# Seconds of jitter by number of workers, for a mean of at most 100 kicks a second up to 10,000.
# The steps are coarse because each new value wakes every worker.
_JITTER = ((1000, 100), (100, 10), (10, 1))
# Longer than the gap between the hooks of one departure, so that the status is right first.
_HOOK_BURST = 1.0


class ControlPlane:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._model = node.model
        self._memory = node.memory
        self._kicker = node.kicker
        self._retries = node.retries
        self._peers = Peers(node.model, node.kicker)
        self._founding = founding.Founding(node.model, self._peers, node.memory)

    @functools.cached_property
    def _workers(self) -> list[Applicant]:
        relations = self._model.relations['workers']
        return [Applicant(r, said) for r in relations for said in databags.everyone(r)]

    @functools.cached_property
    def _roster(self) -> Roster:
        return Roster(self._memory.roster, [*self._peers.units, *self._workers])

    def watches(self) -> dict[str, kicker.Watch | None]:
        if not self._memory.member:
            return {'api': None, 'nodes': None}
        return {'nodes': kicker.KubeNodes(machine.ADMIN_CONF), **self._peers.watches()}

    def reconcile(self) -> None:
        self._node.reconcile()
        relation = self._peers.relation
        if relation is None:
            return
        if self._founding.bootstrapper:
            self._memory.role = CONTROL_PLANE
        self._enter_cluster()
        before = self._peers.best_claim()
        claim = self._choose_primary(before)
        self._publish(relation, claim)
        self._tend_members(relation, claim, now=self._kicker.in_kick and claim == before)
        self._ask_for_leader_work(relation)

    def lead(self) -> None:
        if self._peers.relation is None:
            return
        self._founding.lead()
        desk = self._worker_tokens(self._peers.relation)
        desk.remove_spent()
        if self._can_serve() and desk.owed():
            self._issue('worker-tokens', desk, limit=tokens.BATCH)

    def leave(self) -> None:
        """Give up etcd membership while still running: of two members, one alone has no quorum."""
        try:
            if self._node.is_member and goal.staying_units() != set() and k8sd.is_initialised():
                k8sd.remove(machine.node_name())
        except StepError as error:
            # k8sd may hang up on a node that removes itself, and the primary removes it too.
            logger.info('%s', error)

    def facts(self) -> facts.ControlPlane:
        member = self._memory.member
        exists = self._founding.cluster_exists
        return facts.ControlPlane(
            node=self._node.facts(
                related=bool(self._model.relations['workers']),
                stray_relation=next(iter(self._model.relations['control-plane']), None),
            ),
            name=machine.node_name(),
            bootstrapper=self._founding.bootstrapper,
            cluster_exists=exists,
            cluster_lost=exists and not member and self._founding.no_peer_is_member(),
            api=self._kicker['api'],
            nodes=self._kicker['nodes'],
            peers={unit: self._peers.last(unit) for unit in self._peers.endpoints if member},
            primary=self._peers.best_claim(),
            healthy_endpoints=self._healthy_endpoints(),
            workers=[worker.said for worker in self._workers],
        )

    def _enter_cluster(self) -> None:
        if self._memory.member:
            return
        if self._founding.is_mine():
            if self._node.may_enter('bootstrap'):
                self._node.bootstrap()
        else:
            for delivery in self._peers.tokens():
                if self._node.may_enter('join'):
                    self._node.join(delivery)
        if self._wants_token() or self._memory.member:
            self._retries.forget('bootstrap')

    def _wants_token(self) -> bool:
        return bool(self._peers.endpoints) and self._node.may_enter('join')

    def _choose_primary(self, current: primary.Claim | None) -> primary.Claim | None:
        if not self._memory.member:
            return current
        claim, look_again = primary.decide(
            current,
            unit=self._model.unit.name,
            endpoint=self._node.endpoint,
            peers=self._peers.endpoints,
            departed=self._roster.departed_units(),
            probes=self._peers,
            now=datetime.datetime.now(datetime.timezone.utc),
        )
        if look_again:
            self._kicker.schedule('primary', after=PROBE_PERIOD)
        if claim and claim != current:
            logger.info('claiming the primary endpoint, epoch %d', claim.epoch)
        return claim

    def _publish(self, peers: ops.Relation, claim: primary.Claim | None) -> None:
        unit = self._model.unit
        said = self._node.said(wants_token=self._wants_token())
        endpoint = {'endpoint': self._node.endpoint}
        fields = {**said.fields(), 'healthy': '', **endpoint, **databags.claim_fields(claim)}
        databags.write(peers.data[unit], fields)  # Peers probe, so they need no word on health.
        mine = claim if claim and claim.unit == unit.name else None
        offer = databags.offer_fields(mine, self._healthy_endpoints())
        jitter = next((str(s) for least, s in _JITTER if len(self._workers) > least), '')
        for relation in self._model.relations['workers']:
            databags.write(relation.data[unit], {**offer, **endpoint, 'jitter': jitter})
        for relation in self._model.relations['api']:
            databags.write(relation.data[unit], offer)

    def _tend_members(
        self, peers: ops.Relation, claim: primary.Claim | None, *, now: bool
    ) -> None:
        """As the primary, remove departed nodes and admit new control planes, now or soon.

        It waits for a kick of its own: a removal can take a minute, and would hold back a claim.
        """
        desk = PeerTokens(self._model, peers, self._peers.units)
        desk.remove_spent()
        is_primary = claim is not None and claim.unit == self._model.unit.name
        if not is_primary:
            self._roster.forget_evicted(self._kicker['nodes'], keep=claim.unit if claim else '')
        evict = is_primary and bool(self._roster.departed_units())
        admit = is_primary and bool(desk.owed())
        for step, needed in (('evict', evict), ('peer-tokens', admit)):
            if not needed:
                self._retries.forget(step)
        admit = admit and not desk.any_in_use()  # etcd takes one new member at a time.
        if not (evict or admit) or not self._can_serve():
            return
        if not now:
            self._kicker.schedule('members', after=_HOOK_BURST)
            return
        if evict:
            self._retries.attempt('evict', self._evict)
        if admit:
            self._issue('peer-tokens', desk, limit=1)

    def _ask_for_leader_work(self, peers: ops.Relation) -> None:
        """Judge from the peer relation alone, which a deposed leader may still read."""
        desk = self._worker_tokens(peers)
        leads, owed = self._model.unit.is_leader(), desk.owed()
        if not leads or not owed:
            self._retries.forget('worker-tokens')
        can_issue = self._can_serve() and not self._retries.is_held('worker-tokens')
        if leads and (self._founding.pending() or desk.spent() or (owed and can_issue)):
            self._kicker.request_leader_work()

    def _evict(self) -> None:
        # To a unit that is being removed, everyone else seems to depart. Make doubly sure.
        staying = goal.staying_units()
        if staying is None:
            raise StepError('cannot remove departed nodes: Juju did not list the units')
        if self._model.unit.name in staying:
            self._roster.evict()

    def _issue(self, step: str, desk: Tokens, *, limit: int) -> None:
        in_use = self._roster.nodes_in_use
        self._retries.attempt(step, lambda: desk.issue(limit=limit, nodes_in_use=in_use))

    def _worker_tokens(self, peers: ops.Relation) -> Tokens:
        return WorkerTokens(self._model, peers, self._workers)

    def _can_serve(self) -> bool:
        return self._memory.member and self._kicker['api'].ready

    def _healthy_endpoints(self) -> list[str]:
        if not self._memory.member:
            return []
        healthy = [url for unit, url in self._peers.endpoints.items() if self._peers.last(unit)]
        stopped = 'kube-apiserver' in self._kicker['snap'].data.get('stopped', ())  # Known sooner.
        if self._kicker['api'].ready and not stopped:
            healthy.append(self._node.endpoint)
        return sorted(healthy)
