"""Track a refresh of the cluster's snaps in an ``Upgrade`` resource.

The real controller runs on an elected leader. Here every control plane runs it, so each write
names the version of the resource that it read, and the loser of a race starts again.
"""

import json
import logging
import os
import time
from typing import Any

from . import files, services
from .errors import Error
from .kube import WATCH_SECONDS, Kube
from .node import Member, is_worker

logger = logging.getLogger(__name__)

_UPGRADES = '/apis/k8sd.io/v1alpha/upgrades'
_ANNOTATION = 'k8sd.io/version'
_INSTALLED = {
    'revision': os.environ['SNAP_REVISION'],
    'kubernetesVersion': services.VERSION.removeprefix('v'),
}
_POLL = 1.0
_FEATURE_DELAY = 3.0  # In place of upgrading the Helm charts.

_STATUS = {
    'type': 'object',
    'required': ['phase', 'strategy'],
    'properties': {
        'phase': {
            'type': 'string',
            'enum': ['NodeUpgrade', 'FeatureUpgrade', 'Completed', 'Failed'],
        },
        'strategy': {'type': 'string', 'enum': ['RollingUpgrade', 'RollingDowngrade', 'InPlace']},
        'upgradedNodes': {'type': 'array', 'items': {'type': 'string'}},
    },
}
_V1ALPHA = {
    'name': 'v1alpha',
    'served': True,
    'storage': True,
    'subresources': {'status': {}},
    'schema': {'openAPIV3Schema': {'type': 'object', 'properties': {'status': _STATUS}}},
}
_DEFINITION = {
    'metadata': {'name': 'upgrades.k8sd.io'},
    'spec': {
        'group': 'k8sd.io',
        'scope': 'Cluster',
        'names': {'kind': 'Upgrade', 'plural': 'upgrades'},
        'versions': [_V1ALPHA],
    },
}


def finish_refresh() -> bool:
    """Act on the lock that a refresh leaves, if any. Return whether the controllers may start."""
    Kube('kubelet.conf').api_servers()
    if not is_worker():
        kube = Kube()
        _create(kube, '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', _DEFINITION)
        if files.POST_REFRESH_LOCK.exists() and not _open_and_register(kube):
            return False
    files.POST_REFRESH_LOCK.unlink(missing_ok=True)
    return True


def report_revision() -> None:
    patch = {'metadata': {'annotations': {_ANNOTATION: json.dumps(_INSTALLED)}}}
    Kube('kubelet.conf').call('PATCH', f'nodes/{Member.local().name}', patch)


def in_progress(kube: Kube) -> dict[str, Any] | None:
    """Return the open Upgrade whose name sorts last. One with no status yet is open."""
    upgrades = (kube.call_if_present('GET', _UPGRADES) or {}).get('items', [])
    still_open = [each for each in upgrades if _phase(each) not in ('Completed', 'Failed')]
    return max(still_open, key=lambda each: each['metadata']['name'], default=None)


def control() -> None:
    """Poll while an Upgrade has a step to take, and otherwise wait for one to change."""
    kube, patient = Kube(), Kube(timeout=WATCH_SECONDS + 10)
    steps = {'NodeUpgrade': _register_nodes, 'FeatureUpgrade': _upgrade_features}
    while True:
        listing = kube.call('GET', _UPGRADES)
        active = [each for each in listing['items'] if _phase(each) in steps]
        for upgrade in active:
            steps[_phase(upgrade)](kube, upgrade)
        if not active:
            since = f'resourceVersion={listing["metadata"]["resourceVersion"]}'
            path = f'{_UPGRADES}?watch=1&{since}&timeoutSeconds={WATCH_SECONDS}'
            next(patient.watch(path), None)
        time.sleep(_POLL)


def _open_and_register(kube: Kube) -> bool:
    """Register in the open Upgrade, whichever revision it is named after, or else in a new one."""
    name = _name(_INSTALLED)
    new = {'apiVersion': 'k8sd.io/v1alpha', 'kind': 'Upgrade', 'metadata': {'name': name}}
    if not (upgrade := in_progress(kube) or _create(kube, _UPGRADES, new)):
        logger.error('failed to create upgrade: upgrades.k8sd.io "%s" already exists', name)
        return False
    nodes = _registered_with(upgrade, [Member.local().name])
    _set_status(kube, upgrade, phase='NodeUpgrade', strategy='InPlace', upgradedNodes=nodes)
    return True


def _register_nodes(kube: Kube, upgrade: dict[str, Any]) -> None:
    nodes = [node['metadata'] for node in kube.call('GET', 'nodes')['items']]
    matching = [
        node['name']
        for node in nodes
        if (report := node.get('annotations', {}).get(_ANNOTATION))
        and _name(json.loads(report)) == upgrade['metadata']['name']
    ]
    registered = _registered_with(upgrade, matching)
    if all(node['name'] in registered for node in nodes):
        _set_status(kube, upgrade, phase='FeatureUpgrade', upgradedNodes=registered)
    elif registered != _registered_with(upgrade, []):
        _set_status(kube, upgrade, upgradedNodes=registered)


def _upgrade_features(kube: Kube, upgrade: dict[str, Any]) -> None:
    time.sleep(_FEATURE_DELAY)
    _set_status(kube, upgrade, phase='Completed')


def _name(installed: dict[str, str]) -> str:
    return f'cluster-upgrade-to-k8s-{installed["kubernetesVersion"]}-rev-{installed["revision"]}'


def _phase(upgrade: dict[str, Any]) -> str:
    return upgrade.get('status', {}).get('phase', '')


def _registered_with(upgrade: dict[str, Any], names: list[str]) -> list[str]:
    return list(dict.fromkeys(upgrade.get('status', {}).get('upgradedNodes', []) + names))


def _set_status(kube: Kube, upgrade: dict[str, Any], **status: Any) -> None:
    read = upgrade['metadata']
    patch = {'metadata': {'resourceVersion': read['resourceVersion']}, 'status': status}
    kube.call('PATCH', f'{_UPGRADES}/{read["name"]}/status', patch)


def _create(kube: Kube, path: str, resource: dict[str, Any]) -> dict[str, Any] | None:
    """Return the new resource, or None if its name is taken."""
    try:
        return kube.call('POST', path, resource)
    except Error as error:
        if error.status != 409:
            raise
        return None
