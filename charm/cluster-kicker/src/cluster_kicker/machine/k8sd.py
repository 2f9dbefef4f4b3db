"""The calls that change a cluster, through k8sd's socket. Reading its state is left to watches."""

from __future__ import annotations

import json

from cluster_kicker.core.retries import StepError

from . import unix_http

SOCKET = '/var/snap/k8s/common/var/lib/k8sd/state/control.socket'
PORT = 6400

# Twice the default of the `k8s` command. k8sd enforces it, and resets the node when it runs out.
CHANGE_TIMEOUT = 180.0
# k8sd waits 30 s for an unresponsive member, up to three times in a removal. A forced removal does
# not report a timeout, so this must be generous.
_CALL_TIMEOUT = 120.0

_ALREADY_JOINED = 521
_BAD_CONFIG = (
    'failed to parse request',
    'invalid cluster configuration',
    'invalid bootstrap config',
)


class K8sdError(StepError):
    def __init__(self, operation: str, cause: str, code: int = 0) -> None:
        super().__init__(f'cannot {operation}: {cause}')
        self.cause = cause
        self.code = code
        """The HTTP status, or 0 if no answer came."""

    @property
    def is_config_error(self) -> bool:
        return any(text in self.cause for text in _BAD_CONFIG)


def bootstrap(name: str, address: str, config: dict[str, object]) -> None:
    try:
        _change('bootstrap the cluster', '', {'name': name, 'address': address, 'config': config})
    except K8sdError as error:
        if 'already bootstrapped' not in str(error):
            raise


def join(name: str, address: str, token: str, config: dict[str, object]) -> None:
    import yaml

    operation = 'join the cluster'
    request: dict[str, object] = {'name': name, 'address': address, 'token': token}
    if config:
        request['config'] = yaml.safe_dump(config)  # A join takes YAML text, not an object.
    try:
        _change(operation, '/join', request)
    except K8sdError as error:
        if error.code != _ALREADY_JOINED:
            raise K8sdError(operation, error.cause.replace(token, '***'), error.code) from None


def create_token(name: str, *, worker: bool) -> str:
    operation = f'issue a join token for {name}'
    request = {'name': name, 'worker': worker}
    reply = _call(operation, 'POST', '/1.0/k8sd/cluster/tokens', request, _CALL_TIMEOUT)
    token = reply.get('token')
    if not token or not isinstance(token, str):
        raise K8sdError(operation, 'k8sd sent none')
    return token


def remove(name: str, *, force: bool = False) -> None:
    _change(f'remove node {name}', '/remove', {'name': name, 'force': force}, _CALL_TIMEOUT)


def _change(
    operation: str, path: str, request: dict[str, object], limit: float = CHANGE_TIMEOUT
) -> None:
    request = {**request, 'timeout': int(limit * 1e9)}
    # Wait longer than k8sd's own timeout, so that its error message arrives.
    _call(operation, 'POST', f'/1.0/k8sd/cluster{path}', request, limit + 30)


def _call(
    operation: str, method: str, path: str, request: object, timeout: float
) -> dict[str, object]:
    try:
        status, text = unix_http.request(SOCKET, method, path, json.dumps(request), timeout)
    except OSError as error:
        raise K8sdError(operation, f'no answer from k8sd: {error}') from None
    try:
        reply = json.loads(text)
        cause, metadata = reply.get('error'), dict(reply.get('metadata') or {})
    except (ValueError, TypeError, AttributeError):
        raise K8sdError(operation, f'k8sd sent HTTP {status} with a bad body') from None
    if status != 200:
        raise K8sdError(operation, str(cause or f'HTTP {status}'), status)
    return metadata
