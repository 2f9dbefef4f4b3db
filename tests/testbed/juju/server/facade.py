"""What a unit's agent may ask of the controller. Each public method is one call."""

from __future__ import annotations

import time
from typing import Any

from tests.testbed.juju.common import JujuError
from tests.testbed.juju.common.link import Json

from . import status
from .entities import Bag, Relation, Status, Unit, merged
from .log import LEVELS, Record
from .model import Model
from .secrets import Secret


class UnitFacade:
    def __init__(self, model: Model, unit: Unit) -> None:
        self._model = model
        self._unit = unit

    def load_state(self) -> Json:
        if self._unit.agent.now.current == 'allocating':
            self._unit.workload.set('waiting', 'agent initialising')
        for number, task in list(self._unit.tasks.items()):
            if task.begun:
                self._unit.tasks.pop(number).fail('action terminated')
        return self._unit.uniter_state

    def report(
        self,
        *,
        state: Json | None = None,
        scopes: list[str] | None = None,
        agent: list[str] | None = None,
        workload: list[str] | None = None,
        charm_url: str = '',
        resolved: bool = False,
    ) -> None:
        unit = self._unit
        unit.uniter_state = state or unit.uniter_state
        unit.charm_url = charm_url or unit.charm_url
        if scopes is not None:
            self._model.relations.leave_all_but(unit, scopes)
        if workload:
            unit.workload.set(*workload)
        if agent:
            unit.agent.set(*agent)
        if resolved:
            unit.resolved = ''

    def terminate(self) -> None:
        self._unit.workload.set('terminated')
        self._unit.dead = True
        if self._unit.is_leader:
            self._model.end_lease(self._unit.app)

    def claim_leadership(self) -> bool:
        return not self._unit.dead and self._model.claim_leadership(self._unit)

    def leader_settings(self) -> dict[str, str]:
        return self._unit.app.leader_settings.data

    def write_leader_settings(self, changes: dict[str, str]) -> None:
        if not self._unit.is_leader:
            raise JujuError(
                'cannot write leadership settings: failed to merge leadership settings'
            )
        self._unit.app.leader_settings.write(changes)

    def log(self, when: float, level: str, module: str, message: str) -> None:
        record = Record(
            self._unit.tag, when, level if level in LEVELS else 'INFO', module, message
        )
        self._model.log.add(record, self._model.config['logging-config'])

    def enter_scope(self, number: str) -> Json | None:
        unit, relation = self._unit, self._model.relations.by_id.get(number)
        if not relation or relation.dying or unit.dying:
            return None
        address = unit.machine.address
        relation.bags.setdefault(unit.name, Bag()).write(
            {
                'egress-subnets': f'{address}/32',
                'ingress-address': address,
                'private-address': address,
            }
        )
        if unit not in relation.in_scope:
            relation.in_scope.append(unit)
        other = relation.other(unit.app)
        return {
            'endpoint': relation.ends[unit.app].name,
            'remote_app': relation.name_for(unit.app, other.name),
            'remote_model': self._model.model_of(other).uuid,
            'implicit': relation.ends[unit.app].implicit,
            # Juju only sometimes breaks a leaving unit's peer relation, so cover both cases.
            'skips_broken': relation.is_peer and unit.number % 2 == 0,
        }

    def read_relation(self, number: str, owner: str) -> dict[str, str]:
        unit, relation = self._unit, self._model.relations.by_id.get(number)
        if not relation:
            raise JujuError('permission denied')
        owner = relation.real_name(owner)
        is_own_side = owner.partition('/')[0] == unit.app.name and not relation.is_peer
        if is_own_side and owner != unit.name and not (owner == unit.app.name and unit.is_leader):
            raise JujuError('permission denied')
        if owner not in relation.bags:
            raise JujuError(f'cannot read settings for "{owner}": settings not found')
        return relation.bags[owner].data

    def commit(self, bags: list[Any], state: Json, ports: Json, secrets: list[Json]) -> None:
        """Make all of a context's writes, or none."""
        unit, store = self._unit, self._model.secrets
        owners = [owner for _, owner, _ in bags]
        for write in secrets:
            known = store.by_id.get(write['secret'])
            owners.append(known.owner if known else write.get('owner'))
            granted_over = self._model.relations.by_id.get(write.get('relation', ''))
            if self._model.is_juju_4 and granted_over:
                _check_grant_on_juju_4(granted_over, write['target'], known)
        if unit.app.name in owners and not unit.is_leader:
            deposed = f'"{unit.name}" is not leader of "{unit.app.name}"'
            raise JujuError(f'checking leadership continuity: {deposed}')
        store.by_id = store.draft(unit.name, secrets, leader=unit.is_leader).by_id
        for number, owner, changes in bags:
            if relation := self._model.relations.by_id.get(number):
                relation.bags[owner].write(changes)
        unit.charm_state = merged(unit.charm_state, state)
        unit.ports = merged(unit.ports, ports)

    def ask_secrets(self, writes: list[Json], leader: bool, query: str, args: Json) -> Any:
        for store, name in self._model.secret_stores(self._unit)[1:]:
            if found := store.by_id.get(args.get('secret', '')):
                if self._model.is_juju_4 and name.partition('/')[0] not in found.grants:
                    name = ''  # Across models, only a grant to the application counts.
                return getattr(store.draft(name, (), leader=False), query)(**args)
        for model in self._model.related_models:
            if (
                found := model.secrets.by_id.get(args.get('secret', ''))
            ) and found.has_stale_grant:
                return getattr(model.secrets.draft('', (), leader=False), query)(**args)
        draft = self._model.secrets.draft(self._unit.name, writes, leader=leader)
        return getattr(draft, query)(**args)

    def set_status(self, status: str, message: str, application: bool) -> None:
        if application and not self._unit.is_leader:
            raise JujuError('this unit is not the leader')
        (self._unit.app.status if application else self._unit.workload).set(status, message)

    def get_status(self, application: bool) -> Json:
        if not application:
            return _for_hook(self._unit.workload.now)
        app = self._unit.app
        units = {unit.name: _for_hook(unit.workload.now) for unit in self._model.units_of(app)}
        return {**_for_hook(status.of_app(self._model, app)), 'units': units}

    def set_workload_version(self, version: str) -> None:
        self._unit.app.workload_version = version

    def charm_state(self) -> dict[str, str]:
        return self._unit.charm_state

    def resource(self, name: str) -> Json | None:
        if name in self._unit.half_stored:
            self._unit.half_stored.remove(name)
            raise JujuError('could not download resource: unexpected size for stored resource')
        return self._unit.app.resources.get(name)

    def goal_state(self) -> Json:
        model, app = self._model, self._unit.app
        relations: Json = {}
        for relation in model.relations.of_app(app):
            if not relation.is_peer:
                other = relation.other(app)
                goals = relations.setdefault(relation.ends[app].name, {})
                goals[relation.name_for(app, other.name)] = _goal(Status('joined'), relation.dying)
                # None, if it is in another model.
                goals.update(_unit_goals(model.units_of(other)))
        return {'units': _unit_goals(model.units_of(app)), 'relations': relations}

    def begin_task(self, number: str) -> None:
        self._unit.tasks[number].begun = True

    def finish_task(self, number: str, outcome: Json) -> None:
        self._unit.tasks.pop(number).outcome.set_result(outcome)


def _check_grant_on_juju_4(relation: Relation, target: str, secret: Secret | None) -> None:
    if relation.is_peer:
        raise JujuError('granting access to a secret over a peer relation is not supported')
    granted = secret.grants if secret and target == relation.alias else ()
    if any(name.startswith(f'{target}/') for name in granted):
        raise JujuError('cannot change a secret permission scope or subject type')


def _for_hook(found: Status) -> Json:
    return {'message': found.message, 'status': found.current, 'status-data': {}}


def _unit_goals(units: list[Unit]) -> Json:
    return {unit.name: _goal(unit.workload.now, unit.dying) for unit in units}


def _goal(found: Status, dying: bool) -> Json:
    since = time.strftime('%Y-%m-%d %H:%M:%SZ', time.gmtime(found.since))
    return {'status': 'dying' if dying else found.current, 'since': since}
