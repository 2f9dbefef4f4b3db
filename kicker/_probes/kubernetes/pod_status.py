"""Says in a fixed phrase why a pod is not Ready.

The kubelet's own reasons alternate while it retries, as ErrImagePull and ImagePullBackOff do, and
its messages hold counts and times. So each phrase stands for every reason of one cycle.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from datetime import datetime
from typing import Any

PASSES = 'is Ready or has succeeded'
TERMINATING = 'is terminating'
CRASHED = 'has crashed'
STARTING = 'is starting'
INITIALISING = 'is initialising'
NOT_READY = 'is not Ready'

# Why a container waits. With several containers, the first phrase that applies wins.
_WAITING = {
    'cannot pull its image': {
        'ErrImagePull',
        'ImagePullBackOff',
        'ErrImageNeverPull',
        'ImageInspectError',
        'InvalidImageName',
        'RegistryUnavailable',
        'SignatureValidationFailed',
    },
    'cannot create its container': {'CreateContainerConfigError', 'CreateContainerError'},
    CRASHED: {'CrashLoopBackOff', 'RunContainerError', 'PostStartHookError'},
}
# A container that was lost, as in a reboot, has an exit code too.
_LOST = ('Unknown', 'ContainerStatusUnknown')
# These always replace a pod that has failed. A Job may give up.
_REPLACERS = ('ReplicaSet', 'ReplicationController', 'DaemonSet', 'StatefulSet')


def phrase(pod: Any) -> str:
    if pod['metadata'].get('deletionTimestamp') or _is_replaced(pod):
        return TERMINATING
    status = pod.get('status', {})
    return _phrase(status, is_ready=_conditions(status).get('Ready') == 'True')


def phrase_by_containers(pod: Any) -> str:
    """Ignore the Ready condition, which also follows the pod's Node and its readiness gates."""
    status = pod.get('status', {})
    is_ready = all(container.get('ready') for container in _containers(status))
    return _phrase(status, is_ready=is_ready and status.get('phase') == 'Running')


def uptime_since_crash(pod: Any, now: float) -> float:
    """Return how long a container that crashed has run again, or had when the pod was last Ready.

    That is infinite if none that runs has crashed.
    """
    status = pod.get('status', {})
    for condition in status.get('conditions') or ():
        if condition['type'] == 'Ready' and condition['status'] != 'True':
            now = _seconds(at) if (at := condition.get('lastTransitionTime')) else now
    starts = (
        _seconds(running['startedAt'])
        for container in _containers(status)
        if (running := container.get('state', {}).get('running'))
        and _is_crash(container.get('lastState', {}))
    )
    return now - max(starts, default=-math.inf)


def _phrase(status: Any, *, is_ready: bool) -> str:
    phase, conditions = status.get('phase', 'Pending'), _conditions(status)
    if phase == 'Failed':
        return 'was evicted' if status.get('reason') == 'Evicted' else 'has failed'
    if phase == 'Succeeded' or is_ready:
        return PASSES
    if conditions.get('PodScheduled') == 'False':
        return 'cannot be scheduled'
    if fault := _container_fault(status):
        return fault
    if phase != 'Pending':
        return NOT_READY
    return INITIALISING if conditions.get('Initialized') == 'False' else STARTING


def _is_replaced(pod: Any) -> bool:
    """An evicted pod can stay for months beside the one that took its place."""
    if pod.get('status', {}).get('phase') != 'Failed':
        return False
    owners = pod['metadata'].get('ownerReferences') or ()
    return any(owner.get('controller') and owner.get('kind') in _REPLACERS for owner in owners)


def _conditions(status: Any) -> dict[str, str]:
    return {each['type']: each['status'] for each in status.get('conditions') or ()}


def _container_fault(status: Any) -> str | None:
    states = [container.get('state', {}) for container in _containers(status)]
    waiting = {state['waiting'].get('reason') for state in states if 'waiting' in state}
    for fault, reasons in _WAITING.items():
        if waiting & reasons:
            return fault
    return CRASHED if any(map(_is_crash, states)) else None


def _containers(status: Any) -> Iterator[Any]:
    for group in 'initContainerStatuses', 'containerStatuses':
        yield from status.get(group) or ()


def _is_crash(state: Any) -> bool:
    end = state.get('terminated', {})
    return bool(end.get('exitCode')) and end.get('reason') not in _LOST


def _seconds(time: str) -> float:
    return datetime.strptime(time, '%Y-%m-%dT%H:%M:%S%z').timestamp()
