"""The calls that change a cluster, through k8sd's socket. Reading its state is left to watches."""

from __future__ import annotations

import http.client
import json
import socket
from typing import Any

from .retries import StepError

SOCKET = '/var/snap/k8s/common/var/lib/k8sd/state/control.socket'
PORT = 6400

# Twice the default of the `k8s` command. k8sd enforces it, and resets the node when it runs out.
CHANGE_TIMEOUT = 180.0
# k8sd waits 30 s for a silent member, up to three times in a removal. With force it does not
# report that time ran out, so this must be ample.
_CALL_TIMEOUT = 120.0

_ALREADY_JOINED = 521
_FEATURES = ('network', 'dns', 'gateway', 'local-storage')  # As `k8s bootstrap` enables them.


class K8sdError(StepError):
    def __init__(self, doing: str, cause: str, code: int = 0) -> None:
        super().__init__(f'cannot {doing}: {cause}')
        self.cause = cause
        self.code = code
        """The HTTP status, or 0 if no answer came."""


def bootstrap(name: str, address: str) -> None:
    config = {'cluster-config': {feature: {'enabled': True} for feature in _FEATURES}}
    try:
        _change('bootstrap the cluster', '', {'name': name, 'address': address, 'config': config})
    except K8sdError as error:
        if 'already bootstrapped' not in str(error):
            raise


def join(name: str, address: str, token: str) -> None:
    doing = 'join the cluster'
    try:
        _change(doing, '/join', {'name': name, 'address': address, 'token': token})
    except K8sdError as error:
        if error.code != _ALREADY_JOINED:
            raise K8sdError(doing, error.cause.replace(token, '***'), error.code) from None


def create_token(name: str, *, worker: bool) -> str:
    doing = f'issue a join token for {name}'
    request = {'name': name, 'worker': worker}
    token = _call(doing, 'POST', '/1.0/k8sd/cluster/tokens', request, _CALL_TIMEOUT).get('token')
    if not token or not isinstance(token, str):
        raise K8sdError(doing, 'k8sd sent none')
    return token


def remove(name: str, *, force: bool = False) -> None:
    _change(f'remove node {name}', '/remove', {'name': name, 'force': force}, _CALL_TIMEOUT)


def _change(doing: str, path: str, request: dict[str, Any], limit: float = CHANGE_TIMEOUT) -> None:
    request = {**request, 'timeout': int(limit * 1e9)}
    # Outwait k8sd's own limit: its answer holds the cause.
    _call(doing, 'POST', f'/1.0/k8sd/cluster{path}', request, limit + 30)


def _call(doing: str, method: str, path: str, request: object, timeout: float) -> dict[str, Any]:
    connection = http.client.HTTPConnection('k8sd')
    try:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(timeout)
        connection.sock.connect(SOCKET)
        body = json.dumps(request)
        connection.request(method, path, body, {'Content-Type': 'application/json'})
        response = connection.getresponse()
        text = response.read()
    except (OSError, http.client.HTTPException) as error:
        raise K8sdError(doing, f'no answer from k8sd: {error}') from None
    finally:
        connection.close()
    try:
        reply = json.loads(text)
        cause, metadata = reply.get('error'), dict(reply.get('metadata') or {})
    except (ValueError, TypeError, AttributeError):
        raise K8sdError(doing, f'k8sd sent HTTP {response.status} with a bad body') from None
    if response.status != 200:
        raise K8sdError(doing, str(cause or f'HTTP {response.status}'), response.status)
    return metadata
