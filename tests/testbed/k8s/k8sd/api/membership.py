"""The endpoints that change who is in the cluster."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

from .. import features, lifecycle, members, schema, tokens
from ..daemon import Daemon, Database
from ..errors import Deadline, Error, failing_as
from ..kube import LONG_TIMEOUT, Kube
from ..node import Member, clean_hostname
from ..server import Request

_NANOSECONDS = 10**9
# k8sd's defaults, in seconds.
_TIMEOUT = 3600
_TOKEN_TTL = 24 * 3600
# Covers an election, and the 5 s for which etcd refuses to shrink after a member connects.
_ETCD_REMOVAL_TIMEOUT = 20.0
# A control plane that fails to join is reset after the answer, through another member.
_LATE_RESET = 8.0


def bootstrap(daemon: Daemon, request: Request) -> dict[str, Any]:
    body = schema.parse_request(request.body, schema.BOOTSTRAP)
    node = Member(clean_hostname(body.get('name', '')), body.get('address', ''))
    refusal = Error('cluster is already bootstrapped', 400)
    with (
        _bootstrap_or_join(daemon, request, refusal),
        failing_as('failed to bootstrap new cluster', 400),
    ):
        lifecycle.bootstrap(daemon, node, body.get('config', {}), _deadline(request, body))
    return {'name': node.name, 'address': node.address}


def join(daemon: Daemon, request: Request) -> dict[str, Any]:
    body = schema.parse_request(request.body, schema.JOIN)
    node = Member(clean_hostname(body.get('name', '')), body.get('address', ''))
    encoded = body.get('token', '')
    if tokens.is_for_worker(encoded):
        role, shape, reset_after = 'worker', schema.WORKER_CONFIG, 0.0
        enter = lifecycle.join_worker
    else:
        role, shape, reset_after = 'control plane', schema.CONTROL_PLANE_CONFIG, _LATE_RESET
        enter = lifecycle.join_control_plane
    config = schema.parse_join_config(body.get('config', ''), shape)
    refusal = Error(f'node "{node.name}" is part of the cluster', 521)
    with (
        _bootstrap_or_join(daemon, request, refusal, reset_after),
        failing_as(f'failed to join k8sd cluster as {role}'),
    ):
        enter(daemon, node, encoded, config, _deadline(request, body))
    return {}


def token(daemon: Daemon, request: Request) -> dict[str, Any]:
    daemon.require_control_plane()
    body = schema.parse_request(request.body, schema.TOKEN)
    name = body.get('name', '')
    with failing_as('failed to check whether node name is available in cluster', 400):
        if not name:
            raise Error('resource name may not be empty')
        name = clean_hostname(name)
        taken = Kube(timeout=LONG_TIMEOUT).call_if_present('GET', f'nodes/{name}')
    if taken:
        raise Error(f'a node with this name is already part of the cluster: "{name}"')
    ttl = body.get('ttl', 0) / _NANOSECONDS or _TOKEN_TTL
    with failing_as('failed to create token'):
        return {'token': tokens.issue(name, worker=body.get('worker', False), ttl=ttl)}


def remove(daemon: Daemon, request: Request) -> dict[str, Any]:
    local = daemon.require_control_plane()
    body = schema.parse_request(request.body, schema.REMOVE)
    name, force = clean_hostname(body.get('name', '')), body.get('force', False)
    deadline = _deadline(request, body)
    with failing_as('failed to get cluster config'):  # Even with force.
        members.require_quorum()
    member = None
    with failing_as('failed to determine if node is control-plane', only_log=force):
        member = next((member for member in members.probed() if member.name == name), None)
    with failing_as('failed to remove node from Kubernetes', only_log=force):
        Kube(timeout=deadline.limit(LONG_TIMEOUT)).call_if_present('DELETE', f'nodes/{name}')
    if not member:
        return {}  # A worker is never told.
    survivors = members.database(without=member)
    with failing_as('failed to delete node from datastore', only_log=force):
        _require_others(member)
        Deadline(deadline.limit(_ETCD_REMOVAL_TIMEOUT)).retry(lambda: survivors.remove(member))
    with failing_as('failed to delete node from microcluster', only_log=force):
        _require_others(member)
        if member != local:
            with failing_as(f'failed to reset {name}', only_log=force):
                members.call(member, '/core/internal/reset', {})
        Deadline(_ETCD_REMOVAL_TIMEOUT).retry(lambda: survivors.delete(f'members/{name}'))
        if member == local:
            lifecycle.reset()
            daemon.re_execute()  # The caller gets no reply, as can happen with the real k8sd.
        members.recorded(survivors)
    return {}


def _require_others(member: Member) -> None:
    if members.trusted() == [member]:
        raise Error('cannot remove the only member of the cluster')


def _deadline(request: Request, body: dict[str, Any]) -> Deadline:
    return Deadline(body.get('timeout', 0) / _NANOSECONDS or _TIMEOUT, request.caller_gone)


@contextlib.contextmanager
def _bootstrap_or_join(
    daemon: Daemon, request: Request, refusal: Error, reset_after: float = 0.0
) -> Iterator[None]:
    """Guard a bootstrap or join: only one may run, and if it fails the node is reset."""

    def reset_late() -> None:
        time.sleep(reset_after)
        lifecycle.reset()
        daemon.re_execute()

    if not daemon.started:
        raise Error('Daemon is not ready yet', 503)
    if daemon.database is not Database.NOT_INITIALIZED:
        raise refusal
    if not daemon.join_lock.acquire(blocking=False):
        raise refusal
    try:
        yield
    except Exception:
        request.after_reply = reset_late if reset_after else daemon.re_execute
        if not reset_after:
            lifecycle.reset()
        raise
    request.after_reply = features.start
