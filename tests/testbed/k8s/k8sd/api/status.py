"""The endpoints that only read."""

import socket
from typing import Any

from .. import arguments, credentials, features, members, schema, services
from ..daemon import Daemon, Database
from ..errors import Error, failing_as
from ..kube import LONG_TIMEOUT, Kube
from ..node import Cluster, Member, is_worker
from ..server import Request


def ready(daemon: Daemon, request: Request) -> dict[str, Any]:
    if not daemon.started:
        raise Error('Daemon is not ready yet', 503)
    return {}


def server(daemon: Daemon, request: Request) -> dict[str, Any]:
    return {
        'name': daemon.node.name if daemon.node else socket.gethostname(),
        'address': daemon.node.address if daemon.node else '',
        'version': '1.0',
        'ready': daemon.database is Database.ONLINE,
        'extensions': ['internal:runtime_extension_v1', 'internal:rename_core_endpoints'],
    }


def node(daemon: Daemon, request: Request) -> dict[str, Any]:
    local = daemon.require_database()
    status = {'name': local.name, 'address': local.ip, 'cluster-role': 'worker'}
    if not is_worker():
        try:
            members.probed()
            status = _member_status(local)
        except Error:
            status['cluster-role'] = 'unknown'
    try:
        taints = arguments.read('kubelet').get('--register-with-taints', '')
    except FileNotFoundError:
        taints = ''
    return {'status': status, 'taints': taints.split(',')}


def cluster(daemon: Daemon, request: Request) -> dict[str, Any]:
    if daemon.database is not Database.ONLINE:
        raise Error('daemon not yet initialized', 503)
    daemon.require_control_plane()
    with failing_as('failed to get cluster members'):
        everyone = members.probed()
    with failing_as('failed to create k8s client'):
        kube = Kube(timeout=LONG_TIMEOUT)
    with failing_as('failed to check if cluster has ready nodes'):
        is_ready = kube.has_ready_node()
    config = Cluster.load()
    if is_ready and config.features['dns']['enabled']:
        is_ready = f'--cluster-dns={kube.dns_ip()}' in services.command_line('kubelet')
    status = {
        **({'ready': True} if is_ready else {}),  # Go leaves out a false one.
        'members': [_member_status(member) for member in everyone],
        'config': config.features,
        'datastore': {'type': 'etcd'},
        **features.statuses(config),
    }
    return {'status': status}


def kubeconfig(daemon: Daemon, request: Request) -> dict[str, Any]:
    local = daemon.require_control_plane()
    body = schema.parse_request(request.body, schema.KUBECONFIG)
    with failing_as('failed to retrieve cluster config'):
        members.require_quorum()
        config = Cluster.load()
    address = body.get('server') or f'{local.ip}:{config.port}'
    return {'kubeconfig': credentials.admin_kubeconfig(config, address)}


def _member_status(member: Member) -> dict[str, str]:
    return {
        'name': member.name,
        'address': member.address,
        'cluster-role': 'control-plane',
        'datastore-role': 'voter',
    }
