"""Bootstrap, the two kinds of join, and the node reset, step by step in k8sd's order."""

import shutil
from typing import Any

from . import (
    arguments,
    containerd,
    credentials,
    etcd,
    files,
    members,
    pki,
    services,
    tokens,
    upgrades,
)
from .daemon import Daemon
from .errors import Deadline, Error, failing_as
from .kube import Kube
from .node import Cluster, Member

_KUBELET_PORTS = {'kubelet': 10250, 'kubelet-healthz': 10248}
_UNDO_TIMEOUT = 15.0  # Long enough for etcd to allow a second change of its members.


def bootstrap(daemon: Daemon, node: Member, config: dict[str, Any], deadline: Deadline) -> None:
    _create_cluster(daemon, node)
    cluster = Cluster.from_config(config, credentials.new_secrets())
    _prepare_control_plane(cluster, node, config, deadline)
    arguments.write_for_etcd(node, config, {node.name: etcd.peer_url(node)})
    services.start(['etcd'], deadline)
    with failing_as('failed to start etcd'):
        deadline.retry(lambda: members.recorded(members.database()), pause=0.2)
    _start_control_plane(deadline)


def join_worker(
    daemon: Daemon, node: Member, token: str, config: dict[str, Any], deadline: Deadline
) -> None:
    _create_cluster(daemon, node)  # A worker is the only member of a k8sd cluster of its own.
    with failing_as('HTTP request for worker node info failed'):
        grant = tokens.present(tokens.decode(token), '/1.0/k8sd/worker/info', node, deadline)
    cluster = Cluster(**grant['cluster'])
    _make_folders()
    credentials.write_pki(grant['pems'])
    credentials.write_kubeconfigs(cluster, grant['pems'])
    _check_machine({'k8s-apiserver-proxy': cluster.port})
    arguments.write_for_worker(cluster, node, config, grant['api-servers'])
    cluster.save()
    files.write_in_place(files.WORKER_LOCK, '')
    services.start(services.WORKER, deadline)


def join_control_plane(
    daemon: Daemon, node: Member, token: str, config: dict[str, Any], deadline: Deadline
) -> None:
    daemon.begin(node)
    grant = tokens.present(tokens.decode(token), '/core/internal/cluster', node, deadline)
    everyone = [Member(**member) for member in grant['members']]
    others = [member for member in everyone if member != node]
    try:
        daemon.open_database(node, pki.Pair(*grant['identity']), everyone)
        _prepare_control_plane(Cluster(**grant['cluster']), node, config, deadline)
        # etcd takes one learner at a time, and only while all its members are in touch.
        with failing_as('failed to add etcd member'):
            peer_urls = deadline.retry(lambda: etcd.Etcd(others).add_learner(node))
        arguments.write_for_etcd(node, config, peer_urls)
        services.start(['etcd'], deadline)
        with failing_as('failed to promote etcd member'):
            deadline.retry(lambda: etcd.Etcd(others).promote(node))
        _start_control_plane(deadline)
        with failing_as('failed to handle rollout-upgrade'):
            _check_upgrade_and_version(node, deadline)
    except Exception:
        _undo_join(node, others)
        raise


def reset() -> None:
    """Undo bootstrap or join. The caller must then re-execute k8sd."""
    with failing_as('failed to stop services', only_log=True):
        services.stop_all()
    credentials.remove_pki()
    containerd.clean_up()
    files.WORKER_LOCK.unlink(missing_ok=True)
    for folder in (files.ARGS, files.ETCD_DATA, files.STATE):
        shutil.rmtree(folder, ignore_errors=True)


def _create_cluster(daemon: Daemon, node: Member) -> None:
    daemon.begin(node)
    daemon.open_database(node, pki.issue(None, 'k8sd'), [node])


def _make_folders() -> None:
    files.make_private_folders(
        files.KUBERNETES,
        files.PKI,
        files.PKI / 'etcd',
        files.LOCK,
        files.ARGS,
        files.PROXY_ENDPOINTS.parent,
        files.ETCD_DATA,
    )


def _check_machine(ports: dict[str, int]) -> None:
    with failing_as('pre-init checks failed'):
        services.check_ports_free(_KUBELET_PORTS | ports)
        containerd.check_absent()


def _prepare_control_plane(
    cluster: Cluster, node: Member, config: dict[str, Any], deadline: Deadline
) -> None:
    deadline.check()
    _make_folders()
    pems = credentials.issue_for_control_plane(cluster, node, config.get('extra-sans', []))
    credentials.write_pki(pems)
    _check_machine(
        {'kube-apiserver': cluster.port, 'etcd': etcd.CLIENT_PORT, 'etcd-peer': etcd.PEER_PORT}
    )
    credentials.write_kubeconfigs(cluster, pems)
    arguments.write_for_control_plane(cluster, node, config)
    cluster.save()


def _start_control_plane(deadline: Deadline) -> None:
    services.start([name for name in services.CONTROL_PLANE if name != 'etcd'], deadline)
    with failing_as('kube-apiserver did not become ready in time'):
        deadline.retry(Kube(timeout=5.0).api_servers)


def _check_upgrade_and_version(node: Member, deadline: Deadline) -> None:
    """As in k8sd this comes last, when the node already votes in etcd."""
    kube = Kube()
    if deadline.retry(lambda: upgrades.in_progress(kube)):
        refusal = 'can not join a new node while an in-place upgrade is in progress'
    elif others := sorted(kube.node_versions() - {services.VERSION}):
        refusal = f'the joining node has {services.VERSION}, and cluster nodes have {others[0]}'
    else:
        return
    kube.call_if_present('DELETE', f'nodes/{node.name}')
    raise Error(refusal)


def _undo_join(node: Member, others: list[Member]) -> None:
    """Leave no trace of a failed join in etcd or among k8sd's members."""
    database = etcd.Etcd(others)
    with failing_as('failed to leave etcd', only_log=True):
        if (files.ARGS / 'kube-apiserver').exists():
            Deadline(_UNDO_TIMEOUT).retry(lambda: database.remove(node))
    with failing_as('failed to leave the k8sd cluster', only_log=True):
        database.delete(f'members/{node.name}')
