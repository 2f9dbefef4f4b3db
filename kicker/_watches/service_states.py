"""The state of each service in a reading, by the name of its systemd unit."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._unit_events import UnitState
from .unit_names import is_pattern

KINDS = ('workload', 'service', 'snap')
# Worst first. A service is `faulty` if it runs, but has a `Fault`.
STATES = ('failed', 'stopped', 'faulty', 'stopping', 'starting', 'running')


def service_states(
    spec: Mapping[str, Any], data: Mapping[str, Any], units: Mapping[str, UnitState]
) -> dict[str, str]:
    """`units` are those that the watch follows. Other kinds of watch have no services."""
    kind = spec['kind']
    if kind not in KINDS:
        return {}
    # A snap's failed service is listed as stopped too, so the worst comes last.
    states = {name: state for state in reversed(STATES) for name in data.get(state, ())}
    if kind == 'snap':
        return {f'snap.{spec["name"]}.{name}.service': state for name, state in states.items()}
    if kind == 'service':
        unit = units.get(spec['unit'])
        if data and unit and unit.is_job:  # It is not expected to keep running.
            states = {spec['unit']: 'failed'} if data['state'] == 'failed' else {}
        elif data and not is_pattern(spec['unit']):
            own = {'active': 'running', 'failed': 'failed'}.get(data['state'], 'stopped')
            states.setdefault(spec['unit'], own)
        # Its data lists an instance that has failed as stopped.
        return states | {n: 'failed' for n in states if n in units and _has_failed(units[n])}
    if 'instances' in data:  # Patterns stand for them, and a Workload's label is the state.
        labels = {name: unit.label for name, unit in sorted(units.items()) if unit.label}
        states = {n: label if label in STATES else 'failed' for n, label in labels.items()}
    for fault in data.get('faults', ()):
        if fault['service'] and states.get(fault['service'], 'running') == 'running':
            states[fault['service']] = 'faulty'
    return states


def _has_failed(unit: UnitState) -> bool:
    return unit.active_state == 'failed' or unit.keeps_restarting
