"""Which handler answers which request."""

from collections.abc import Callable
from typing import Any

from .api import membership, peers, status
from .daemon import Daemon
from .errors import Error
from .server import Request

_Routes = dict[str, dict[str, Callable[[Daemon, Request], Any]]]

_TRUSTED: _Routes = {
    '/core/1.0': {'GET': status.server},
    '/core/1.0/ready': {'GET': status.ready},
    '/1.0/k8sd/node': {'GET': status.node},
    '/1.0/k8sd/kubeconfig': {'GET': status.kubeconfig},
    '/1.0/k8sd/cluster': {'GET': status.cluster, 'POST': membership.bootstrap},
    '/1.0/k8sd/cluster/tokens': {'POST': membership.token},
    '/1.0/k8sd/cluster/join': {'POST': membership.join},
    '/1.0/k8sd/cluster/remove': {'POST': membership.remove},
    '/core/internal/ping': {'POST': peers.ping},
    '/core/internal/reset': {'POST': peers.reset},
}
_BY_TOKEN: _Routes = {
    '/1.0/k8sd/worker/info': {'POST': peers.admit_worker},
    '/core/internal/cluster': {'POST': peers.admit_control_plane},
}


def dispatch(daemon: Daemon, request: Request) -> Any:
    if daemon.stopping:
        raise Error('Daemon is shutting down', 503)
    if not request.trusted and request.path not in _BY_TOKEN:
        raise Error('not authorized', 403)
    handlers = (_TRUSTED | _BY_TOKEN).get(request.path)
    if not handlers:
        raise Error('not found', 404)
    if request.method not in handlers:
        raise Error('not implemented', 501)
    return handlers[request.method](daemon, request)
