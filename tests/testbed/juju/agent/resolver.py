"""Which operation a unit runs next. All of Juju's ordering rules are here, and no I/O."""

from __future__ import annotations

import dataclasses
import enum

from ..common.link import Json
from .state import Hook, Relation, State


class Step(enum.Enum):
    """An operation that is not a hook."""

    UNPACK = enum.auto()
    ACCEPT_LEADERSHIP = enum.auto()
    RESIGN_LEADERSHIP = enum.auto()
    RUN_ACTION = enum.auto()
    RUN_COMMAND = enum.auto()
    SKIP_HOOK = enum.auto()
    TERMINATE = enum.auto()


@dataclasses.dataclass(frozen=True)
class EnterScope:
    relation: str


@dataclasses.dataclass(frozen=True)
class LeaveScope:
    relation: str


Operation = Hook | Step | EnterScope | LeaveScope


@dataclasses.dataclass
class Signals:
    """The agent's local inputs, which are not in the controller's view."""

    rebooted: bool = False
    leader: bool = False
    command_waiting: bool = False
    retry_due: bool = False
    update_status_due: bool = False


def next_operation(state: State, view: Json, signals: Signals) -> Operation | None:
    """Compare what the unit has been told with `view`, the controller's picture of it."""
    if state.removed or (view['dying'] and not state.installed and not state.hook_begun):
        return Step.TERMINATE
    if state.charm_version < 0:
        return Step.UNPACK
    if operation := _outranks_commands(state, view, signals):
        return operation
    if signals.command_waiting:
        return Step.RUN_COMMAND
    if state.hook_begun:
        return _after_failure(state, view, signals)
    if state.hook:
        return state.hook
    if view['dying']:
        last = Hook('stop' if state.started and not state.stopped else 'remove')
        return _relation_operation(state, view) or (Step.TERMINATE if view['skips_stop'] else last)
    if state.charm_version != view['charm']['version']:
        return Step.UNPACK
    if state.config != view['config']:
        return Hook('config-changed')
    periodic = Hook('update-status') if signals.update_status_due else None
    return _relation_operation(state, view) or periodic


def _outranks_commands(state: State, view: Json, signals: Signals) -> Operation | None:
    if state.leader and (view['dying'] or not signals.leader):
        return Step.RESIGN_LEADERSHIP
    if state.installed and not state.hook and not view['dying']:
        if signals.rebooted and state.started:
            return Hook('start')
        if operation := _new_relation(state, view):
            return operation
        if signals.leader and not state.leader:
            return Step.ACCEPT_LEADERSHIP
        settings = view['leader_settings_version']
        if not state.leader and settings not in (None, state.leader_settings_version):
            return Hook('leader-settings-changed', version=settings)
        if state.started and (hook := _secret_hook(state, view)):
            return hook
    return Step.RUN_ACTION if view['tasks'] and state.installed else None


def _after_failure(state: State, view: Json, signals: Signals) -> Operation | None:
    if view['charm']['forced'] and state.charm_version != view['charm']['version']:
        return Step.UNPACK
    if view['resolved'] == 'skip':
        return Step.SKIP_HOOK
    return state.hook if view['resolved'] or signals.retry_due else None


def _new_relation(state: State, view: Json) -> Operation | None:
    for number, remote in view['relations'].items():
        # An endpoint that came with a refresh waits for the charm that declares it.
        is_known = state.charm_version == view['charm']['version']
        if number not in state.relations and not remote['dying'] and is_known:
            return EnterScope(number)
    for number, relation in state.relations.items():
        if not relation.created and not relation.implicit:
            return Hook('relation-created', number)
    return None


def _secret_hook(state: State, view: Json) -> Hook | None:
    for secret, label, latest in view['outdated_secrets']:
        if state.secret_revisions.get(secret) != latest:
            return Hook('secret-changed', secret=secret, secret_label=label, version=latest)
    for secret, label, revision in view['obsolete_secrets']:
        if revision not in state.obsolete_revisions.get(secret, ()):
            return Hook('secret-remove', secret=secret, secret_label=label, version=revision)
    return None


def _relation_operation(state: State, view: Json) -> Operation | None:
    for number, relation in state.relations.items():
        if number in view['vanished']:
            if (unit := view['vanished'][number]) in relation.members:
                return Hook('relation-departed', number, unit, unit)
            if view['keeps_vanished']:
                continue
            return LeaveScope(number)
        remote = view['relations'].get(number)
        if remote is None or remote['dying'] or view['dying']:
            return _wind_down(number, relation, view)
        if not relation.implicit and (hook := _catch_up(number, relation, remote)):
            return hook
    return None


def _wind_down(number: str, relation: Relation, view: Json) -> Operation:
    if hook := _first_changed(number, relation, {}):
        return hook
    if relation.members:
        unit = min(relation.members)
        return Hook('relation-departed', number, unit, view['name'] if view['dying'] else unit)
    if relation.skips_broken or not relation.created:
        return LeaveScope(number)
    return Hook('relation-broken', number)


def _catch_up(number: str, relation: Relation, remote: Json) -> Hook | None:
    members = remote['members']
    if hook := _first_changed(number, relation, members):
        return hook
    if gone := relation.members.keys() - members.keys():
        return Hook('relation-departed', number, min(gone), min(gone))
    if relation.app_version != remote['app_version']:
        return Hook('relation-changed', number, version=remote['app_version'])
    if new := members.keys() - relation.members.keys():
        return Hook('relation-joined', number, min(new))
    for unit, version in sorted(members.items()):
        if relation.members[unit] != version:
            return Hook('relation-changed', number, unit, version=version)
    return None


def _first_changed(number: str, relation: Relation, versions: dict[str, int]) -> Hook | None:
    """The `changed` that follows every `joined`, whatever has happened since."""
    for unit, seen in relation.members.items():
        if seen < 0:
            return Hook('relation-changed', number, unit, version=versions.get(unit, 0))
    return None
