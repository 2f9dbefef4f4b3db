"""Open a unit's stored state, whichever revision of the charm wrote it.

No other module knows of earlier formats. Any hook may be the first after a refresh, so this runs
in every dispatch. Each step goes by what the state lacks, and does nothing to a current one.

Relation data needs no step: each dispatch writes the unit's own again, and a token in an earlier
format matches no request, so it is issued again.
"""

from __future__ import annotations

import dataclasses
import json
from typing import Any

import ops

from .core.unit_state import UnitState
from .machine import host, ownership

_RENAMED = {'vanished': 'removed_units', 'vanished_relations': 'deleted_relations'}
_ENTRY_STEPS = ('bootstrap', 'join')


def load(text: str, model: ops.Model) -> UnitState:
    stored: dict[str, Any] = json.loads(text)
    stored = {_RENAMED.get(key, key): value for key, value in stored.items()}
    known = stored.keys() & {field.name for field in dataclasses.fields(UnitState)}
    state = UnitState(**{name: stored[name] for name in known})
    for failure in state.failures.values():
        failure.setdefault('blocks', False)
    if 'refusal' not in stored:
        state.refusal = _refusal(state)
    if state.source and not state.owner:
        _record_owner(state, model)
    if state.member and not state.node:
        state.node = _joined_name()
    return state


def _refusal(state: UnitState) -> str:
    """A bootstrap or join that k8sd answered with an error must not pass for a lost reply."""
    causes = (each['cause'] for step, each in state.failures.items() if step in _ENTRY_STEPS)
    return next((cause for cause in causes if 'no answer from k8sd' not in cause), '')


def _record_owner(state: UnitState, model: ops.Model) -> None:
    """Record a snap that the unit uses as installed by it, unless the snap is someone else's.

    If the record cannot be written, the hook fails and Juju runs it again. To go on without the
    record would disown the snap.
    """
    unit, role = model.unit.name, host.node_role()
    entered = state.member or any(step in state.failures for step in _ENTRY_STEPS)
    is_own_node = entered and role == (state.role or model.config['role'])
    if ownership.read().excludes(unit) or (role and not is_own_node):
        state.source, state.member, state.install_due = '', False, True  # The install says why.
    else:
        ownership.write(ownership.Owner(unit, installed_snap=True))
        state.owner = True


def _joined_name() -> str:
    """Ask k8sd's file, since the host may have been renamed after it joined."""
    import yaml

    try:
        return str(yaml.safe_load((host.SNAP_COMMON / host.DAEMON_YAML).read_text())['name'])
    except (OSError, yaml.YAMLError, KeyError, TypeError):
        return host.name()
