"""The state of each service in a reading, by the name of its systemd unit."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .unit_names import is_pattern

KINDS = ('workload', 'service', 'snap')
# Worst first. A service is `faulty` if it runs, but has a `Fault`.
STATES = ('failed', 'stopped', 'faulty', 'stopping', 'starting', 'running')


def service_states(spec: Mapping[str, Any], data: Mapping[str, Any]) -> dict[str, str]:
    """Other kinds of watch have none, whatever their data holds."""
    kind = spec['kind']
    if kind not in KINDS:
        return {}
    # A snap's failed service is listed as stopped too, so the worst comes last.
    states = {name: state for state in reversed(STATES) for name in data.get(state, ())}
    if kind == 'snap':
        return {f'snap.{spec["name"]}.{name}.service': state for name, state in states.items()}
    if kind == 'service' and data and not is_pattern(spec['unit']):
        own = {'active': 'running', 'failed': 'failed'}.get(data['state'], 'stopped')
        return {spec['unit']: own, **states}
    for fault in data.get('faults', ()):
        if fault['service'] and states.get(fault['service'], 'running') == 'running':
            states[fault['service']] = 'faulty'
    return states
