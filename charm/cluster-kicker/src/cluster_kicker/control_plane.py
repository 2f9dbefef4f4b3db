"""The control-plane role. Only `lead` needs leadership, and it runs only in a kick."""

from __future__ import annotations

import datetime
import json
import logging
import time

import ops

import kicker

from .core import bootstrap_config
from .core.config import CONTROL_PLANE
from .core.retries import StepError
from .juju import databags, goal
from .juju.claims import Claim
from .kube import drain
from .machine import backup, host, k8sd
from .membership import bootstrap, tokens
from .membership.joining import Joining
from .membership.members import GOAL_TIMER, Members
from .membership.node import Node
from .membership.tokens import TokenIssuer
from .primary import failover, lease
from .primary.peers import Peers
from .status import facts, features
from .upgrades.control_plane import ControlPlaneUpgrade
from .upgrades.upgrade import Upgrade

logger = logging.getLogger(__name__)

# Seconds of jitter by number of workers. This keeps the mean to 100 kicks a second for up to
# 10,000 workers. The steps are coarse because each new value wakes every worker.
_JITTER = ((1000, 100), (100, 10), (10, 1))
# Long enough for an election, and for another member that is leaving to finish first.
_LEAVE_TIMEOUT = 90.0
_LEAVE_PAUSE = 2.0


class ControlPlane:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._model = node.model
        self._state = node.state
        self._kicker = node.kicker
        self._joining = Joining(node)
        self._retries = node.retries
        self._relations = node.relations
        self._peers = Peers(node.model, node.kicker, node.state)
        self._bootstrap = bootstrap.Bootstrap(node, self._peers)
        self._members = Members(node, self._peers)
        self.upgrade = Upgrade(node)
        self._rollout = ControlPlaneUpgrade(node, self.upgrade, self._peers, self._members)
        self._goal_state_due = False

    def watches(self) -> dict[str, kicker.Watch | None]:
        if not self._state.member:
            return dict.fromkeys(['api', 'nodes', *features.watches()])
        cluster = {'nodes': kicker.KubeNodes(host.ADMIN_CONF), **features.watches()}
        return {**cluster, **self._peers.watches(), **self.upgrade.watches()}

    def reconcile(self) -> None:
        self._node.reconcile()
        relation = self._peers.relation
        if relation is None:
            return
        self._members.follow_goal_state(due=self._goal_state_due)
        if self._bootstrap.bootstrapper:
            self._state.role = CONTROL_PLANE
        self._rollout.reconcile()
        self._enter_cluster()
        before = self._peers.best_claim()
        claim, _, report_failure = self._choose_primary(before)
        self._publish(relation, claim, report_failure=report_failure)
        self._members.reconcile(relation, claim, now=self._kicker.in_kick and claim == before)
        self._ask_for_leader_work(relation)

    def on_timer(self, name: str) -> None:
        self._goal_state_due = name == GOAL_TIMER

    def lead(self) -> None:
        if self._peers.relation is None:
            return
        self._bootstrap.lead()
        issuer = self._worker_token_issuer(self._peers.relation)
        issuer.remove_spent()
        if self._members.can_serve and issuer.pending():
            in_use = self._members.roster.nodes_in_use
            self._retries.attempt(
                'worker-tokens', lambda: issuer.issue(limit=tokens.BATCH, nodes_in_use=in_use)
            )

    def leave(self) -> bool:
        """Leave etcd before stopping: if one of two members just stops, the other loses quorum.

        Return whether the node can now stop without harming the remaining units.
        """
        if not self._node.is_member or not host.node_role():
            return True
        try:
            backup.save()
        except StepError as error:  # The members that stay have the data, or else snapd saves it.
            logger.error('%s', error)
        if not self._must_leave_etcd():
            return True
        drain.until_empty(host.ADMIN_CONF, self._node.name)
        deadline = time.monotonic() + _LEAVE_TIMEOUT
        while True:
            try:
                k8sd.remove(self._node.name)
            except StepError as error:
                logger.info('%s', error)  # k8sd may hang up on a node that removes itself.
            if not self._must_leave_etcd():
                return True
            if time.monotonic() >= deadline:
                logger.warning('this node is still a member of the cluster')
                return False
            time.sleep(_LEAVE_PAUSE)

    def facts(self) -> facts.ControlPlane:
        member = self._state.member
        exists = self._bootstrap.cluster_exists
        return facts.ControlPlane(
            node=self._node.facts(
                related=bool(self._relations['workers']),
                wrong_role_relation=next(iter(self._relations['control-plane']), None),
            ),
            upgrade=self._rollout.facts(),
            upgrade_failure=self._rollout.failure(),
            name=self._node.name,
            bootstrapper=self._bootstrap.bootstrapper,
            cluster_exists=exists,
            cluster_lost=exists and not member and self._bootstrap.no_peer_is_member(),
            api=self._kicker['api'],
            nodes=self._kicker['nodes'],
            features=features.read(self._kicker),
            peers={unit: self._peers.last(unit) for unit in self._peers.endpoints if member},
            primary=self._peers.best_claim(),
            healthy_endpoints=self._healthy_endpoints(),
            workers=[worker.data for worker in self._members.workers],
        )

    def _enter_cluster(self) -> None:
        if self._state.member:
            return
        if self._bootstrap.is_bootstrapper():
            if self._node.config.bootstrap and self._joining.may_enter('bootstrap'):
                self._joining.bootstrap(self._node.config.bootstrap)
        else:
            for token in self._peers.tokens():
                if self._may_join():
                    config = max(self._peers.published('bootstrap-config').values(), default='')
                    self._joining.join(token, config or bootstrap_config.EMPTY)
        if self._wants_token() or self._state.member:
            self._retries.forget('bootstrap')

    def _wants_token(self) -> bool:
        return bool(self._peers.endpoints) and self._may_join()

    def _may_join(self) -> bool:
        return self._joining.may_enter('join') and not self._rollout.mismatch()

    def _choose_primary(self, current: Claim | None) -> failover.Decision:
        if not self._state.member:
            return failover.Decision(current)
        departed = self._members.roster.departed_units()
        view = failover.View(
            unit=self._model.unit.name,
            endpoint=self._node.endpoint,
            claim=current,
            peers=self._peers.endpoints,
            departed={unit: _utc(at) for unit, at in departed.items()},
            has_reached_primary=bool(current) and self._peers.has_reached(current),
            failure_reporters=self._peers.failure_reporters(current) if current else (),
            now=_utc(time.time()),
        )
        decision = failover.decide(view, self._peers)
        if decision.recheck_after:
            # Recheck early, since a unit with a lower number may turn out to be down too.
            after = min(decision.recheck_after, failover.SETTLE / 2)
            self._kicker.schedule('primary', after=after)
        if decision.claim and decision.claim != current:
            return decision._replace(claim=self._claim(decision.claim, current))
        return decision

    def _claim(self, claim: Claim, current: Claim | None) -> Claim:
        """Return this unit's claim, or a serving peer's if that one was first."""
        rivals = self._peers.endpoints.keys() - {current.unit} if current else set[str]()
        first = lease.first_claimant(claim) if rivals else claim.unit
        if first in rivals and self._peers.last(first).ready:
            return Claim(claim.epoch, first, self._peers.endpoints[first])
        logger.info('claiming the primary endpoint, epoch %d', claim.epoch)
        return claim

    def _publish(self, peers: ops.Relation, claim: Claim | None, *, report_failure: bool) -> None:
        unit = self._model.unit
        data = self._joining.unit_data(self.upgrade.progress(), wants_token=self._wants_token())
        endpoint = {'endpoint': self._node.endpoint}
        fields = {**data.fields(), 'healthy': '', **endpoint, **databags.claim_fields(claim)}
        fields['doubts'] = claim.key if claim and report_failure else ''
        if data.joined and self._state.bootstrap_config != bootstrap_config.EMPTY:
            fields['bootstrap-config'] = self._state.bootstrap_config
        # Peers probe each other directly, so `healthy` is left empty.
        databags.write(peers.data[unit], fields)
        own_claim = claim if claim and claim.unit == unit.name else None
        primary_fields = databags.primary_fields(own_claim, self._healthy_endpoints())
        workers = len(self._members.workers)
        jitter = next((str(seconds) for least, seconds in _JITTER if workers > least), '')
        turns = self._rollout.worker_fields(primary=bool(own_claim))
        shared = {**primary_fields, **endpoint, **turns, 'jitter': jitter}
        for relation in self._relations['workers']:
            returning = self._fields_for_returning_workers(relation, primary=bool(own_claim))
            self._relations.publish(relation, {**shared, **returning})
        for relation in self._relations['api']:
            self._relations.publish(relation, primary_fields)

    def _fields_for_returning_workers(
        self, relation: ops.Relation, *, primary: bool
    ) -> dict[str, str]:
        """What a worker that is related again needs to know, to stay in the cluster."""
        if not primary:
            return {'ca': '', 'removing': ''}
        nodes = self._members.roster.nodes_to_remove(except_relation=relation.id)
        return {'ca': host.ca_digest(), 'removing': json.dumps(nodes) if nodes else ''}

    def _ask_for_leader_work(self, peers: ops.Relation) -> None:
        """Request leader work if there is any.

        This uses no application data but the peer relation's, which a unit can still read if it
        has just lost leadership.
        """
        issuer = self._worker_token_issuer(peers)
        is_leader, pending = self._model.unit.is_leader(), issuer.pending()
        if not is_leader or not pending:
            self._retries.forget('worker-tokens')
        can_issue = self._members.can_serve and not self._retries.in_backoff('worker-tokens')
        if is_leader and (
            self._bootstrap.pending_fields() or issuer.spent() or (pending and can_issue)
        ):
            self._kicker.request_leader_work()

    def _worker_token_issuer(self, peers: ops.Relation) -> TokenIssuer:
        return TokenIssuer(peers, self._model.app, self._members.workers)

    def _must_leave_etcd(self) -> bool:
        """False when the whole cluster is being removed, since there is then no quorum to keep."""
        if not host.node_role() or host.is_only_control_plane():
            return False
        return goal.staying_units() != set()

    def _healthy_endpoints(self) -> list[str]:
        if not self._state.member:
            return []
        healthy = [url for unit, url in self._peers.endpoints.items() if self._peers.last(unit)]
        # The snap watch sees a stopped API server before the probe does.
        stopped = 'kube-apiserver' in self._kicker['snap'].data.get('stopped', ())
        if self._kicker['api'].ready and not stopped:
            healthy.append(self._node.endpoint)
        return sorted(healthy)


def _utc(seconds: float) -> datetime.datetime:
    return datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc)
