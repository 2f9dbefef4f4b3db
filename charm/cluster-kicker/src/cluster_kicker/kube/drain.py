"""Cordon a Node, evict its pods, and uncordon it.

This does not use `kubectl drain`, which reads DaemonSets. A worker has only the kubelet's
credentials, and those do not allow that.
"""

from __future__ import annotations

import logging
import pathlib
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from cluster_kicker.core.retries import StepError

from . import api

if TYPE_CHECKING:
    from lightkube import Client
    from lightkube.resources.core_v1 import Pod

logger = logging.getLogger(__name__)

# Ten times a pod's default grace period. A disruption budget may hold a pod for ever.
DEADLINE = 300.0
# kubectl's own pause between tries of an eviction.
PAUSE = 5.0
# An API server that fails this many rounds in a row is probably being removed too.
_FAILED_ROUNDS = 3
_NAMED_PODS = 3
# The annotation on a Node that the charm has cordoned.
_CORDONED_AT = 'cluster-kicker/cordoned-at'
_CORDON_TAINT = 'node.kubernetes.io/unschedulable'


def until_empty(kubeconfig: pathlib.Path, node: str) -> None:
    """Drain until the Node is empty, the deadline has passed or there is no API server."""
    deadline, failures = time.monotonic() + DEADLINE, 0
    while True:
        try:
            if not (left := evict_pods(kubeconfig, node)):
                return
            cause, failures = f'{name_pods(left)} did not go', 0
        except StepError as error:
            cause, failures = str(error), failures + 1
        if failures == _FAILED_ROUNDS or time.monotonic() >= deadline:
            logger.warning('node %s leaves without being drained: %s', node, cause)
            return
        time.sleep(PAUSE)


def evict_pods(kubeconfig: pathlib.Path, node: str) -> list[str]:
    """Cordon the Node, try once to evict each pod, and return the pods that remain."""
    from lightkube.resources.core_v1 import Node, Pod

    try:
        with api.client(kubeconfig, f'drain node {node}') as client:
            state = api.as_json(client.get(Node, node))
            cordoned_at = state['metadata'].get('annotations', {}).get(_CORDONED_AT)
            if not state.get('spec', {}).get('unschedulable'):
                cordoned_at = time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime())
                _set_cordon(client, node, cordoned_at)
            pods = client.list(  # pyright: ignore[reportUnknownMemberType]
                Pod, namespace='*', fields={'spec.nodeName': node}
            )
            return [_evict(client, p) for p in pods if _can_move(api.as_json(p), cordoned_at)]
    except api.NotFoundError:
        return []


def uncordon(kubeconfig: pathlib.Path, node: str) -> bool:
    """Undo the charm's cordon, and not an operator's. Return whether the Node exists."""
    from lightkube.resources.core_v1 import Node

    try:
        with api.client(kubeconfig, f'uncordon node {node}') as client:
            metadata = api.as_json(client.get(Node, node))['metadata']
            if _CORDONED_AT in metadata.get('annotations', {}):
                _set_cordon(client, node, None)
    except api.NotFoundError:
        return False
    return True


def name_pods(pods: Sequence[str]) -> str:
    more = len(pods) - _NAMED_PODS
    return ', '.join(pods[:_NAMED_PODS]) + (f' and {more} more' if more > 0 else '')


def _set_cordon(client: Client, node: str, at: str | None) -> None:
    from lightkube.resources.core_v1 import Node

    patch = {'metadata': {'annotations': {_CORDONED_AT: at}}, 'spec': {'unschedulable': bool(at)}}
    client.patch(Node, node, patch)  # pyright: ignore[reportUnknownMemberType]


def _can_move(pod: dict[str, Any], cordoned_at: str | None) -> bool:
    """False for DaemonSet pods, static pods, and any that has come in spite of the cordon.

    Each of those would be back at once.
    """
    metadata = pod['metadata']
    if any(o['kind'] in ('DaemonSet', 'Node') for o in metadata.get('ownerReferences', ())):
        return False
    tolerates_cordon = any(
        toleration.get('key', _CORDON_TAINT) == _CORDON_TAINT
        and toleration.get('effect', 'NoSchedule') == 'NoSchedule'
        for toleration in pod['spec'].get('tolerations', ())
    )
    return not (tolerates_cordon and cordoned_at and metadata['creationTimestamp'] > cordoned_at)


def _evict(client: Client, pod: Pod) -> str:
    from lightkube import ApiError
    from lightkube.models.meta_v1 import ObjectMeta

    meta = pod.metadata or ObjectMeta()
    if not meta.deletionTimestamp:
        eviction = pod.Eviction(metadata=ObjectMeta(name=meta.name, namespace=meta.namespace))
        try:
            client.create(eviction, name=str(meta.name), namespace=meta.namespace)
        except ApiError as error:  # For example, a disruption budget forbids it.
            logger.info('cannot evict %s/%s yet: %s', meta.namespace, meta.name, error)
    return f'{meta.namespace}/{meta.name}'
