"""The endpoints that other nodes' k8sd call. Their bodies are the stand-in's own."""

import dataclasses
from typing import Any

from .. import credentials, files, lifecycle, members, schema, tokens
from ..daemon import Daemon
from ..errors import Error
from ..kube import Kube
from ..node import Cluster, Member
from ..server import Request


def admit_worker(daemon: Daemon, request: Request) -> dict[str, Any]:
    node, secret = _joining_node(daemon, request, worker=True)
    kube, cluster = Kube(), Cluster.load()
    if kube.call_if_present('GET', f'nodes/{node.name}'):
        raise Error(f'node name already exists: {node.name}', 409)
    grant = {
        'api-servers': kube.api_servers(),
        'cluster': dataclasses.asdict(dataclasses.replace(cluster, secrets={})),
        'pems': credentials.issue_for_node(cluster, node),
    }
    tokens.spend(secret)
    return grant


def admit_control_plane(daemon: Daemon, request: Request) -> dict[str, Any]:
    node, secret = _joining_node(daemon, request, worker=False)
    database = members.database()
    for member in members.recorded(database):
        if node.name == member.name or node.address == member.address:
            raise Error(f'remote "{member.name}" at {member.address} already exists', 409)
    tokens.spend(secret)
    members.record(database, node)
    return {
        'cluster': dataclasses.asdict(Cluster.load()),
        'identity': [files.CLUSTER_CERT.read_text(), files.CLUSTER_KEY.read_text()],
        'members': [dataclasses.asdict(m) for m in members.recorded(database)],
    }


def ping(daemon: Daemon, request: Request) -> dict[str, Any]:
    """Answer members only, so that one removed while it was down never regains quorum."""
    name = schema.parse_request(request.body, schema.PING).get('name')
    for known in (members.trusted, members.refresh):
        if any(member.name == name for member in known()):
            return {}
    raise Error(f'"{name}" is not a member', 403)


def reset(daemon: Daemon, request: Request) -> dict[str, Any]:
    request.after_reply = daemon.re_execute
    lifecycle.reset()
    return {}


def _joining_node(daemon: Daemon, request: Request, *, worker: bool) -> tuple[Member, str]:
    daemon.require_control_plane()
    body = schema.parse_request(request.body, schema.ADMISSION)
    node, secret = Member(body.get('name', ''), body.get('address', '')), body.get('secret', '')
    tokens.check(secret, node.name, worker=worker)
    return node, secret
