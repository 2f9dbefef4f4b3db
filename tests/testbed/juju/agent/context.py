"""What one hook, command or action sees, and the writes that it has not yet committed."""

from __future__ import annotations

import dataclasses
import os
from pathlib import Path

from ..common import JujuError, UsageError
from ..common.link import Json
from . import AGENTS, TOOLS
from .api import UnitApi
from .leadership import Leadership
from .state import Hook, State

_PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/snap/bin'


@dataclasses.dataclass
class Unit:
    """The part of a unit agent that outlives each context."""

    api: UnitApi
    view: Json
    state: State
    leadership: Leadership
    relation_cache: dict[tuple[str, str], Json] = dataclasses.field(default_factory=dict)
    """Remote units' data, by relation and unit, kept until that unit's next hook."""

    @property
    def folder(self) -> Path:
        return AGENTS / self.view['tag']


class Context:
    def __init__(
        self, unit: Unit, purpose: str, *, hook: Hook | None = None, task: Json | None = None
    ) -> None:
        self.unit = unit
        self.api = unit.api
        self.view = unit.view
        self.name: str = unit.view['name']
        self.app = self.name.partition('/')[0]
        self.id = f'{self.name}-{purpose}-{os.urandom(8).hex()}'
        self.hook = hook
        self.task = task
        self.status_set = False
        self.first_status_read: Json | None = None
        self.task_outcome: Json = {'results': {}, 'log': [], 'failure': None}
        self.bag_writes: dict[tuple[str, str], dict[str, str]] = {}
        self.state_writes: dict[str, str] = {}
        self.port_writes: dict[str, list[str] | None] = {}
        self.secret_writes: list[Json] = []
        self._bags: dict[tuple[str, str], Json] = {}
        self._is_minion = False
        if hook:
            unit.relation_cache.pop((hook.relation, hook.remote_unit), None)

    @property
    def socket(self) -> Path:
        return self.unit.folder / 'agent.socket'

    async def is_leader(self) -> bool:
        """Once False, this stays False for the rest of the context."""
        self._is_minion = self._is_minion or not await self.unit.leadership.confirm()
        return not self._is_minion

    async def require_leader(self, refusal: str = 'this unit is not the leader') -> None:
        if not await self.is_leader():
            raise JujuError(refusal)

    def find_relation(self, reference: str) -> str:
        """The number of the relation that `-r` names, or else of the hook's own."""
        number = reference.rpartition(':')[2] or (self.hook.relation if self.hook else '')
        if not number:
            raise UsageError('no relation id specified')
        if number not in self.unit.state.relations:
            raise UsageError(f'invalid value "{reference}" for option -r: relation not found')
        return number

    def require_on_controller(self, relation: str) -> None:
        if relation in self.unit.view['vanished']:
            raise JujuError('relation not found')

    def members(self, relation: str) -> list[str]:
        members = set(self.unit.state.relations[relation].members)
        if self.hook and self.hook.relation == relation:
            if self.hook.kind == 'relation-joined':
                members.add(self.hook.remote_unit)
            elif self.hook.kind == 'relation-departed':
                members.discard(self.hook.remote_unit)
        return sorted(members)

    async def read_bag(self, relation: str, owner: str) -> dict[str, str]:
        key = relation, owner
        cache = self.unit.relation_cache if owner in self.members(relation) else self._bags
        if key not in cache:
            self.require_on_controller(relation)
            cache[key] = await self.api.call('read_relation', number=relation, owner=owner)
        merged = {**cache[key], **self.bag_writes.get(key, {})}
        return {name: value for name, value in sorted(merged.items()) if value}

    async def commit(self) -> None:
        bags = [[*key, writes] for key, writes in self.bag_writes.items()]
        if bags or self.state_writes or self.port_writes or self.secret_writes:
            await self.api.call(
                'commit',
                bags=bags,
                state=self.state_writes,
                ports=self.port_writes,
                secrets=self.secret_writes,
            )

    def environ(self) -> dict[str, str]:
        view, charm = self.view, str(self.unit.folder / 'charm')
        environ = {
            'APT_LISTCHANGES_FRONTEND': 'none',
            'CHARM_DIR': charm,
            'DEBIAN_FRONTEND': 'noninteractive',
            'JUJU_AGENT_SOCKET_ADDRESS': str(self.socket),
            'JUJU_AGENT_SOCKET_NETWORK': 'unix',
            'JUJU_AVAILABILITY_ZONE': '',
            'JUJU_CHARM_DIR': charm,
            'JUJU_CONTEXT_ID': self.id,
            'JUJU_HOOK_NAME': '',
            'JUJU_MACHINE_ID': view['machine'],
            'JUJU_MODEL_NAME': view['model'],
            'JUJU_MODEL_UUID': view['model_uuid'],
            'JUJU_PRINCIPAL_UNIT': view['principal'],
            'JUJU_UNIT_NAME': self.name,
            'JUJU_VERSION': view['version'],
            'LANG': 'C.UTF-8',
            'PATH': f'{TOOLS / view["tag"]}:{_PATH}',
            **view['proxies'],
        }
        if self.hook:
            environ.update(self._hook_environ(self.hook))
        if self.task:  # Juju runs a `juju exec` as an action named juju-exec.
            environ['JUJU_ACTION_NAME'] = self.task['name']
            environ['JUJU_ACTION_UUID'] = self.task['id']
            environ['JUJU_ACTION_TAG'] = f'action-{self.task["id"]}'
        if self.task and 'command' not in self.task:
            environ['JUJU_DISPATCH_PATH'] = f'actions/{self.task["name"]}'
        return environ

    def _hook_environ(self, hook: Hook) -> dict[str, str]:
        name = self.unit.state.name_of(hook)
        environ = {'JUJU_HOOK_NAME': name, 'JUJU_DISPATCH_PATH': f'hooks/{name}'}
        if hook.relation:
            relation = self.unit.state.relations[hook.relation]
            environ['JUJU_RELATION'] = relation.endpoint
            environ['JUJU_RELATION_ID'] = f'{relation.endpoint}:{hook.relation}'
            environ['JUJU_REMOTE_APP'] = relation.remote_app
            environ['JUJU_REMOTE_UNIT'] = hook.remote_unit
        if hook.departing_unit:
            environ['JUJU_DEPARTING_UNIT'] = hook.departing_unit
        if hook.secret:
            environ['JUJU_SECRET_ID'] = f'secret:{hook.secret}'
            environ['JUJU_SECRET_LABEL'] = hook.secret_label
        if hook.kind == 'secret-remove':
            environ['JUJU_SECRET_REVISION'] = str(hook.version)
        return environ
