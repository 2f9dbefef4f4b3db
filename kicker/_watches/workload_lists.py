"""The lists in a Workload reading's data."""

from __future__ import annotations

from typing import Literal, TypedDict

# Worst first, each with what `kicker discover` says of a service in it.
PROBLEMS = {
    'failed': 'has failed',
    'stopped': 'is not running',
    'stopping': 'is stopping',
    'starting': 'is starting',
}
LISTS = (*PROBLEMS, 'running')


class Fault(TypedDict):
    """An item of `faults`: what is wrong although systemd says that the service runs."""

    kind: Literal['port', 'queue', 'freeze', 'disk', 'mount']
    service: str
    """Empty for a process that is in no service of the workload."""
    subject: str
    """What `forget` takes, such as `5672/tcp` or `/srv/data`. Empty if that would not help."""
    reason: str
