"""Cordon a Node and evict its pods.

This does not use `kubectl drain`, which reads DaemonSets. A worker has only the kubelet's
credentials, and those do not allow that.
"""

from __future__ import annotations

import logging
import pathlib
import time
from typing import TYPE_CHECKING

from .retries import StepError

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


def until_empty(kubeconfig: pathlib.Path, node: str) -> None:
    """Drain until the Node is empty, the deadline has passed or there is no API server."""
    deadline, failures = time.monotonic() + DEADLINE, 0
    while True:
        try:
            if not (left := evict_pods(kubeconfig, node)):
                return
            cause, failures = f'{", ".join(left[:3])} did not go', 0
        except StepError as error:
            cause, failures = str(error), failures + 1
        if failures == _FAILED_ROUNDS or time.monotonic() >= deadline:
            logger.warning('node %s leaves without being drained: %s', node, cause)
            return
        time.sleep(PAUSE)


def evict_pods(kubeconfig: pathlib.Path, node: str) -> list[str]:
    """Cordon the Node, try once to evict each pod, and return the pods that remain."""
    import httpx2
    from lightkube import ApiError, Client, ConfigError, KubeConfig
    from lightkube.resources.core_v1 import Node, Pod

    try:
        with Client(KubeConfig.from_file(kubeconfig), trust_env=False) as client:
            # lightkube's signatures for these two methods are only partly typed.
            client.patch(  # pyright: ignore[reportUnknownMemberType]
                Node, node, {'spec': {'unschedulable': True}}
            )
            pods = client.list(  # pyright: ignore[reportUnknownMemberType]
                Pod, namespace='*', fields={'spec.nodeName': node}
            )
            return [_evict(client, pod) for pod in pods if _can_move(pod)]
    except (httpx2.HTTPError, ConfigError, OSError) as error:
        if isinstance(error, ApiError) and error.status.code == 404:
            return []
        raise StepError(f'cannot drain node {node}: {error}') from None


def _can_move(pod: Pod) -> bool:
    """False for DaemonSet pods and static pods, which would be recreated at once."""
    owners = {owner.kind for owner in (pod.metadata and pod.metadata.ownerReferences) or ()}
    return not owners & {'DaemonSet', 'Node'}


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
