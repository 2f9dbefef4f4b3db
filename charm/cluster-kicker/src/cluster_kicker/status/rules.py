"""Compute statuses from facts. The functions are pure, and the first rule that applies wins."""

from __future__ import annotations

from collections.abc import Iterable

from ops import ActiveStatus, BlockedStatus, MaintenanceStatus, StatusBase, WaitingStatus

from cluster_kicker.core.config import CONTROL_PLANE, WORKER
from kicker import Reading

from . import facts


def unit_status(known: facts.Node | facts.Worker | facts.ControlPlane) -> StatusBase:
    """A bare `facts.Node` is a unit that has no valid role."""
    if isinstance(known, facts.Node):
        return BlockedStatus(known.config.problem)
    if isinstance(known, facts.Worker):
        working = _not_working(known.node) or _worker(known)
        return _blocked(known.node) or _upgrading(known.node, known.upgrade, working)
    blocked = _lost(known) or _blocked(known.node)
    return blocked or _upgrading(known.node, known.upgrade, _control_plane(known))


def app_status(known: facts.ControlPlane) -> StatusBase:
    """The application is active while the primary serves and enough workers are ready."""
    node = known.node
    if blocked := _lost(known) or _misconfigured(node) or _unrelated(node):
        return blocked
    if known.upgrade_failure:
        return BlockedStatus(known.upgrade_failure)
    if node.health.ready and known.primary and known.primary.endpoint in known.healthy_endpoints:
        return _serving(known)
    own = unit_status(known)
    if isinstance(own, ActiveStatus):
        return WaitingStatus('waiting for a new primary')
    return StatusBase.from_name(own.name, f'{node.unit}: {own.message}')


def app_status_on_leaving(*, others_stay: bool) -> StatusBase:
    """Juju keeps this until a leader replaces it, and there may never be another."""
    if others_stay:
        return WaitingStatus('waiting for a new leader')
    return BlockedStatus('no unit is left, so the cluster is gone')


def _blocked(node: facts.Node) -> StatusBase | None:
    """Problems that only an operator can fix."""
    return _misconfigured(node) or _step_blocked(node) or _snap_missing(node) or _unrelated(node)


def _misconfigured(node: facts.Node) -> StatusBase | None:
    # This comes first, so that it still shows if the operator tries changing a locked `role`.
    if node.wrong_role_relation:
        other = CONTROL_PLANE if node.config.role == WORKER else WORKER
        fix = f'run `juju config {node.app} role={other}`'
        if node.role_is_fixed:
            fix = f'remove {node.app} and deploy it again with `--config role={other}`'
        return BlockedStatus(
            f'a {node.config.role} is related as a {other}: to make it one, {fix}; '
            f'or else run `juju remove-relation {node.wrong_role_relation}`'
        )
    return BlockedStatus(node.config.problem) if node.config.problem else None


def _step_blocked(node: facts.Node) -> StatusBase | None:
    return BlockedStatus(node.blockers[0]) if node.blockers and not node.activity else None


def _snap_missing(node: facts.Node) -> StatusBase | None:
    if node.activity:
        return None
    if cause := node.failures.get('install'):
        return BlockedStatus(f'{cause}; retrying, but check `channel` and the k8s-snap resource')
    if node.installed and node.snap.data.get('installed') is False:
        return BlockedStatus(
            'the k8s snap has been removed: run `snap install k8s --classic '
            f'--channel {node.config.channel}` on the machine, or replace this unit'
        )
    return None


def _unrelated(node: facts.Node) -> StatusBase | None:
    if node.related:
        return None
    if node.config.role == WORKER:
        command = f'juju integrate {node.app}:control-plane <control plane>:workers'
        return BlockedStatus(_join([f'no control plane: run `{command}`', *_retrying(node)]))
    if node.config.min_workers:
        command = f'juju integrate {node.app}:workers <workers>:control-plane'
        message = f'no workers: run `{command}`, or set min-workers=0'
        return BlockedStatus(_join([message, *_retrying(node)]))
    return None


def _lost(known: facts.ControlPlane) -> StatusBase | None:
    if not known.cluster_lost:
        return None
    return BlockedStatus(
        f'the cluster was lost with its last member: remove {known.node.app} and deploy it again'
    )


def _upgrading(node: facts.Node, upgrade: facts.Upgrade, otherwise: StatusBase) -> StatusBase:
    if node.activity:
        return otherwise
    if upgrade.blocker:
        return BlockedStatus(upgrade.blocker)
    if not upgrade.settling_on:
        return otherwise
    upgraded = f'upgraded to {upgrade.settling_on}'
    if isinstance(otherwise, ActiveStatus):
        if upgrade.kubelet is None or upgrade.kubelet.ready:
            return MaintenanceStatus(f'{upgraded}; checking that it stays Ready')
        otherwise = WaitingStatus(f'waiting for the kubelet: {upgrade.kubelet.reason}')
    return WaitingStatus(f'{upgraded}; {otherwise.message}')


def _not_working(node: facts.Node) -> StatusBase | None:
    """The status for a running step or a local problem, if there is one."""
    if node.activity:
        kind = MaintenanceStatus if node.installing else WaitingStatus
        return kind(node.activity)
    if not node.health.ready:
        return WaitingStatus(f'status may be stale: {node.health.reason}')
    if not node.installed:
        return MaintenanceStatus('installing the k8s snap')
    if node.failures.keys() & {'bootstrap', 'join', 'match', 'reset', 'resume'}:
        return WaitingStatus(_join(_retrying(node)))
    if not node.snap.ready:
        return _waiting_for('the k8s snap', node.snap)
    # Outside a cluster, k8sd need only be up.
    if not node.k8sd.ready and (node.member or 'initialised' not in node.k8sd.data):
        return _waiting_for('k8sd', node.k8sd)
    # It is unknown while no API server answers, which other rules say better.
    if node.proxy is not None and node.proxy.state == 'not-ready':
        return WaitingStatus(node.proxy.reason)
    return None


def _worker(known: facts.Worker) -> StatusBase:
    probes = known.control_planes.values()
    if not probes:
        return WaitingStatus('waiting for a control plane that has a cluster')
    if not known.node.member:
        return WaitingStatus(known.upgrade.mismatch or 'waiting for a join token')
    if known.related_again:
        return WaitingStatus('waiting for the control plane to take the Node back')
    if all(probe.state == 'not-ready' for probe in probes):
        return WaitingStatus(f'the control plane is down: {next(iter(probes)).reason}')
    # The Node is read through the local proxy, which takes a while to give up on a dead server.
    failing_over = known.kube_node.state == 'unknown' and known.node_was_ready
    if not known.kube_node.ready and not failing_over:
        return _waiting_for('the Node', known.kube_node)
    primary = f'primary {_short(known.primary.endpoint)}' if known.primary else ''
    return ActiveStatus(
        _join(['Node is Ready', primary, known.upgrade.note, *_retrying(known.node)])
    )


def _control_plane(known: facts.ControlPlane) -> StatusBase:
    # This comes before the services, since some of them exit when etcd stops answering.
    if _quorum_lost(known):
        return WaitingStatus(f'etcd has lost its quorum: {_down(known)}')
    if problem := _not_working(known.node):
        return problem
    if not known.node.member:
        if known.cluster_exists:
            return WaitingStatus(known.upgrade.mismatch or 'waiting for a join token')
        who = known.bootstrapper or 'the leader to choose a unit'
        return WaitingStatus(f'waiting for {who} to bootstrap the cluster')
    if not known.api.ready:
        return _waiting_for('the API server', known.api, _down(known))
    # This unit's /readyz takes a few seconds to notice a lost quorum.
    if known.primary and known.primary.unit in _peers_down(known) and _half_are_down(known):
        return WaitingStatus(f'waiting for a new primary; {_down(known)}')
    if 'ready' not in known.nodes.data:
        return _waiting_for('the list of Nodes', known.nodes)
    if known.name not in known.nodes.data['ready']:
        causes = [_unusable(known.features), *_unready_pods(known.features)]
        return WaitingStatus(_join([f'waiting for Node {known.name} to be Ready', *causes]))
    return _serving(known)


def _serving(known: facts.ControlPlane) -> StatusBase:
    notes = [_endpoints(known), _down(known), known.upgrade.note, *_retrying(known.node)]
    notes += _unready_pods(known.features)
    unusable, wanted = _unusable(known.features), known.node.config.min_workers
    kind = WaitingStatus if unusable else ActiveStatus
    # Application status only: the leader cannot list Nodes, so use what the workers report.
    if 'ready' not in known.nodes.data:
        if sum(worker.healthy for worker in known.workers) < wanted:
            return WaitingStatus(
                _join([f'fewer than {wanted} workers are ready', unusable, *notes])
            )
        return kind(_join([unusable, *notes]))
    ready_nodes = set(known.nodes.data['ready'])
    ready = sum(worker.healthy and worker.node in ready_nodes for worker in known.workers)
    count = f'{ready}/{len(known.workers)} workers ready'
    if ready < wanted:
        return WaitingStatus(_join([f'{count}, need {wanted}', unusable, *notes]))
    return kind(_join([unusable, count if known.node.related else '', *notes]))


def _unusable(features: facts.Features) -> str:
    """What the whole cluster lacks. A watch that is `unknown` has no data, and adds nothing."""
    deployment = features.deployment
    lacking = [*deployment.data.get('failed', ()), *deployment.data.get('pending', ())]
    causes = [deployment.reason] if lacking else []
    for name, pods in features.pods.items():  # DNS needs the network, so one cause will do.
        if name.lower() in lacking:
            break
        if pods.data.get('not_ready') and not pods.data['any_ready']:
            causes.append(f'no {name} pod is Ready: {pods.reason}')
            break
    return _join(causes)


def _unready_pods(features: facts.Features) -> list[str]:
    """Pods of a feature that works elsewhere, such as those of a node that is joining or dead."""
    readings = features.pods.values()
    return [pods.reason for pods in readings if pods.data.get('any_ready') and not pods.ready]


def _quorum_lost(known: facts.ControlPlane) -> bool:
    etcd_fails = any(check.startswith('etcd') for check in known.api.data.get('failed', ()))
    runs_here = 'etcd' not in known.node.snap.data.get('stopped', ())
    return etcd_fails and runs_here and _half_are_down(known)


def _half_are_down(known: facts.ControlPlane) -> bool:
    return 2 * len(_peers_down(known)) >= len(known.peers) + 1


def _peers_down(known: facts.ControlPlane) -> list[str]:
    return [unit for unit, probe in known.peers.items() if probe.state == 'not-ready']


def _endpoints(known: facts.ControlPlane) -> str:
    if not known.primary:
        return ''
    primary = known.primary.endpoint
    standby = ' '.join(_short(e) for e in known.healthy_endpoints if e != primary)
    return f'primary {_short(primary)}' + (f', standby {standby}' if standby else '')


def _down(known: facts.ControlPlane) -> str:
    down = _peers_down(known)
    return f'{", ".join(down)} {"is" if len(down) == 1 else "are"} down' if down else ''


def _retrying(node: facts.Node) -> list[str]:
    return [f'{cause} (retrying)' for step, cause in node.failures.items() if step != 'install']


def _waiting_for(what: str, reading: Reading, note: str = '') -> StatusBase:
    """A `not-ready` reason names its subject. An `unknown` one may not, so add `what` to it."""
    subject = '' if reading.state == 'not-ready' else f'waiting for {what}: '
    return WaitingStatus(_join([subject + reading.reason, note]))


def _short(endpoint: str) -> str:
    return endpoint.removeprefix('https://')


def _join(parts: Iterable[str]) -> str:
    return '; '.join(filter(None, parts))
