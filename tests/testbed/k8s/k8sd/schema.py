"""The shapes of request bodies, checked as strictly as k8sd's decoder checks them.

A shape is a type, a list of one shape, a dict of field shapes, or ``{str: shape}`` for a map.
"""

import json
from typing import Any

import yaml

from .errors import Error, failing_as

_NODE_SERVICES = ['kubelet', 'containerd', 'kube-proxy']
_CONTROL_PLANE_SERVICES = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'etcd']


def _extra_args(*services: str) -> dict[str, Any]:
    return {f'extra-node-{service}-args': {str: str} for service in services}


FEATURES = [
    'network',
    'dns',
    'ingress',
    'load-balancer',
    'gateway',
    'metrics-server',
    'local-storage',
]
WORKER_CONFIG = _extra_args(*_NODE_SERVICES)
CONTROL_PLANE_CONFIG = {
    'extra-sans': [str],
    **_extra_args(*_NODE_SERVICES, *_CONTROL_PLANE_SERVICES),
}
# Real options that the stand-in cannot honour are left out, so that they are refused.
_BOOTSTRAP_CONFIG = {
    'cluster-config': {
        **{feature: {'enabled': bool} for feature in FEATURES},
        'dns': {'enabled': bool, 'cluster-domain': str, 'service-ip': str},
    },
    'control-plane-taints': [str],
    'datastore-type': str,
    'disable-rbac': bool,
    'pod-cidr': str,
    'secure-port': int,
    'service-cidr': str,
    **CONTROL_PLANE_CONFIG,
}

BOOTSTRAP = {'name': str, 'address': str, 'timeout': int, 'config': _BOOTSTRAP_CONFIG}
JOIN = {'name': str, 'address': str, 'timeout': int, 'config': str, 'token': str}
TOKEN = {'name': str, 'worker': bool, 'ttl': int}
REMOVE = {'name': str, 'force': bool, 'timeout': int}
KUBECONFIG = {'server': str}
ADMISSION = {'name': str, 'address': str, 'secret': str}
PING = {'name': str}


def parse_request(body: bytes, shape: dict[str, Any]) -> dict[str, Any]:
    with failing_as('failed to parse request', 400):
        if not body.strip():
            raise Error('EOF')
        try:
            return _checked(json.loads(body), shape, 'request') or {}
        except ValueError as error:
            raise Error(f'invalid JSON: {error}') from error


def parse_join_config(text: str, shape: dict[str, Any]) -> dict[str, Any]:
    with failing_as('failed to parse request config', 400):
        try:
            return _checked(yaml.safe_load(text), shape, 'config') or {}
        except yaml.YAMLError as error:
            raise Error(f'yaml: {error}') from error


def _checked(value: Any, shape: Any, field: str) -> Any:
    """Return the value less its null fields, which Go treats as absent."""
    kind = shape if isinstance(shape, type) else type(shape)
    if value is None:
        return None
    if type(value) is not kind:
        raise Error(
            f'json: cannot unmarshal {type(value).__name__} into Go struct field {field}'
            f' of type {kind.__name__}'
        )
    if kind is list:
        return [_checked(item, shape[0], field) for item in value if item is not None]
    if kind is not dict:
        return value
    if str in shape:  # A null in a map of flags stays: it deletes that flag.
        return {key: _checked(item, shape[str], field) for key, item in value.items()}
    for key in value:
        if key not in shape:
            raise Error(f'json: unknown field "{key}"')
    return {
        key: _checked(item, shape[key], key) for key, item in value.items() if item is not None
    }
