"""What a unit has been told so far. As in Juju, the controller stores it between agent starts."""

from __future__ import annotations

import dataclasses

from ..common.link import Json


@dataclasses.dataclass
class Hook:
    kind: str
    relation: str = ''
    """The relation's number, as text since it is a key in JSON."""
    remote_unit: str = ''
    departing_unit: str = ''
    secret: str = ''
    secret_label: str = ''
    version: int = 0
    """The version of the relation data, leader settings or secret that the hook is about."""


@dataclasses.dataclass
class Relation:
    endpoint: str
    remote_app: str
    implicit: bool
    """Over a `juju-info` endpoint that the charm does not declare, and so without hooks."""
    remote_model: str = ''
    skips_broken: bool = False
    created: bool = False
    members: dict[str, int] = dataclasses.field(default_factory=dict)
    """The version of each remote unit's data; -1 between its `joined` and its first `changed`."""
    app_version: int = 0


@dataclasses.dataclass
class State:
    charm_version: int = -1
    installed: bool = False
    started: bool = False
    stopped: bool = False
    removed: bool = False
    leader: bool = False
    leader_settings_version: int = -1
    status_set: bool = False
    config: Json | None = None
    hook: Hook | None = None
    """The hook that must run next."""
    hook_begun: bool = False
    """Whether that hook has begun. If it has, and is not running, it failed."""
    relations: dict[str, Relation] = dataclasses.field(default_factory=dict)
    secret_revisions: dict[str, int] = dataclasses.field(default_factory=dict)
    obsolete_revisions: dict[str, list[int]] = dataclasses.field(default_factory=dict)

    @classmethod
    def from_json(cls, stored: Json) -> State:
        state = cls(**stored)
        state.hook = Hook(**stored['hook']) if state.hook else None
        state.relations = {
            number: Relation(**fields) for number, fields in stored.get('relations', {}).items()
        }
        return state

    def name_of(self, hook: Hook) -> str:
        if hook.relation:
            return f'{self.relations[hook.relation].endpoint}-{hook.kind}'
        return hook.kind

    def lock_label(self, hook: Hook) -> str:
        """What machine-lock.log calls the hook."""
        if not hook.relation:
            return f'{hook.kind} (secret:{hook.secret})' if hook.secret else hook.kind
        remote = f'app: {self.relations[hook.relation].remote_app}'
        if hook.remote_unit:
            remote = f'unit: {hook.remote_unit}'
        departee = f', departee: {hook.departing_unit}' if hook.departing_unit else ''
        return f'{hook.kind} ({hook.relation}; {remote}{departee})'

    def forget_relation(self, number: str) -> None:
        self.relations.pop(number, None)
        if self.hook and self.hook.relation == number:
            self.hook, self.hook_begun = None, False

    def unpacked(self, charm_version: int) -> None:
        if not self.hook_begun:  # A forced refresh keeps the failed hook, and queues no other.
            self.hook = Hook('upgrade-charm' if self.installed else 'install')
        self.charm_version = charm_version

    def accept_leadership(self) -> None:
        self.leader = True
        self.leader_settings_version = max(self.leader_settings_version, 0)
        self.hook = Hook('leader-elected')

    def begin(self, hook: Hook) -> None:
        self.hook, self.hook_begun = hook, True

    def complete(self, hook: Hook, config: Json) -> None:
        """Record that `hook` has run, with `config` in force, and queue what must follow it."""
        self.hook, self.hook_begun = None, False
        match hook.kind:
            case 'install':
                self.installed = True
            case 'leader-settings-changed':
                self.leader_settings_version = hook.version
            case 'upgrade-charm':
                self.hook = Hook('config-changed')
            case 'config-changed':
                self.config = config
                self.hook = None if self.started else Hook('start')
            case 'start':
                self.started = True
            case 'stop':
                self.stopped = True
            case 'remove':
                self.removed = True
            case 'secret-changed':
                self.secret_revisions[hook.secret] = hook.version
            case 'secret-remove':
                self.obsolete_revisions.setdefault(hook.secret, []).append(hook.version)
            case 'relation-created':
                self.relations[hook.relation].created = True
            case 'relation-joined':
                self.relations[hook.relation].members[hook.remote_unit] = -1
            case 'relation-changed' if hook.remote_unit:
                self.relations[hook.relation].members[hook.remote_unit] = hook.version
            case 'relation-changed':
                self.relations[hook.relation].app_version = hook.version
            case 'relation-departed':
                del self.relations[hook.relation].members[hook.remote_unit]
            case 'relation-broken':
                del self.relations[hook.relation]

    def report(self) -> Json:
        """The `local-state` of `juju-introspect`."""
        report: Json = {
            'installed': self.installed,
            'leader': self.leader,
            'operation-kind': 'run-hook' if self.hook else 'continue',
            'operation-step': 'queued' if self.hook and not self.hook_begun else 'pending',
            'removed': self.removed,
            'started': self.started,
            'stopped': self.stopped,
        }
        if self.hook:
            report['hook-kind'] = self.hook.kind
        return report
