"""Says in a fixed phrase why a pod is not Ready.

The kubelet's own reasons alternate while it retries, as ErrImagePull and ImagePullBackOff do, and
its messages hold counts and times. So each phrase stands for every reason of one cycle.
"""

from __future__ import annotations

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


def phrase(pod: Any) -> str:
    if pod['metadata'].get('deletionTimestamp'):
        return TERMINATING
    status = pod.get('status', {})
    phase = status.get('phase', 'Pending')
    if phase == 'Failed':
        return 'was evicted' if status.get('reason') == 'Evicted' else 'has failed'
    conditions = {each['type']: each['status'] for each in status.get('conditions') or ()}
    if phase == 'Succeeded' or conditions.get('Ready') == 'True':
        return PASSES
    if conditions.get('PodScheduled') == 'False':
        return 'cannot be scheduled'
    if fault := _container_fault(status):
        return fault
    if phase != 'Pending':
        return NOT_READY
    return INITIALISING if conditions.get('Initialized') == 'False' else STARTING


def _container_fault(status: Any) -> str | None:
    states = [
        container.get('state', {})
        for group in ('initContainerStatuses', 'containerStatuses')
        for container in status.get(group) or ()
    ]
    waiting = {state['waiting'].get('reason') for state in states if 'waiting' in state}
    for fault, reasons in _WAITING.items():
        if waiting & reasons:
            return fault
    ended = (state['terminated'] for state in states if 'terminated' in state)
    crashed = any(end.get('exitCode') and end.get('reason') not in _LOST for end in ended)
    return CRASHED if crashed else None
