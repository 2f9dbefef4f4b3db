"""A model, and the lifecycle of its machines, applications and units."""

from __future__ import annotations

import asyncio
import collections
import json
import re
import uuid
from typing import TypeVar

from tests.testbed.juju.common import JujuError
from tests.testbed.juju.common.link import Json

from . import model_config, views
from .charm import Charm
from .entities import Application, Machine, Relation, Unit
from .log import Log
from .provisioner import Provisioner
from .relations import Relations, Side
from .secrets import Secrets

LEASE = 60.0  # Juju's. Agents renew it every 30 s.
FORCE_WAIT = 60.0  # How long Juju lets a unit that is removed with --force run its hooks.

_Entity = TypeVar('_Entity')


class Model:
    """Methods only record what was asked. `settle` applies the effects and updates the agents."""

    def __init__(self, name: str, provisioner: Provisioner) -> None:
        self.name = name
        self.uuid = str(uuid.uuid4())
        self.config = dict(model_config.DEFAULTS)
        self.machines: dict[str, Machine] = {}
        self.apps: dict[str, Application] = {}
        self.units: dict[str, Unit] = {}
        self.relations = Relations()
        self.secrets = Secrets()
        self.log = Log()
        self.offers: dict[str, Side] = {}
        self.related_models: set[Model] = set()
        self._provisioner = provisioner
        self._sequences: collections.Counter[str] = collections.Counter()
        self._releases: list[asyncio.Task[None]] = []

    @property
    def version(self) -> str:
        return self.config['agent-version']

    @property
    def is_juju_4(self) -> bool:
        return self.version.startswith('4.')

    @property
    def is_early_juju_4(self) -> bool:
        """Before 4.0.15, which ends the endless subordinates and forgets vanished relations."""
        return self.version == '4.0.14'

    def next_number(self, sequence: str) -> int:
        self._sequences[sequence] += 1
        return self._sequences[sequence] - 1

    def machine(self, machine_id: str) -> Machine:
        return _find(self.machines, machine_id, f'machine {machine_id}')

    def app(self, name: str) -> Application:
        return _find(self.apps, name, f'application "{name}"')

    def unit(self, name: str) -> Unit:
        if name.endswith('/leader'):
            name = self.app(name.removesuffix('/leader')).leader or name
        return _find(self.units, name, f'unit "{name}"')

    def units_of(self, app: Application) -> list[Unit]:
        return [unit for unit in self.units.values() if unit.app is app]

    def units_on(self, machine: Machine) -> list[Unit]:
        return [unit for unit in self.units.values() if unit.machine is machine]

    def subordinates_of(self, principal: Unit) -> list[Unit]:
        return [unit for unit in self.units.values() if unit.principal is principal]

    def model_of(self, app: Application) -> Model:
        """The model of an application at either end of one of this model's relations."""
        return next((m for m in self.related_models if m.apps.get(app.name) is app), self)

    def secret_stores(self, unit: Unit) -> list[tuple[Secrets, str]]:
        """The secrets of each model that can grant to the unit, with its name in that model."""
        stores = [(self.secrets, unit.name)]
        for relation in self.relations.of_app(unit.app):
            if relation.consumer is unit.app:
                offer = relation.other(unit.app)
                stores.append((self.model_of(offer).secrets, relation.name_for(offer, unit.name)))
        return stores

    def add_machine(self, base: str) -> Machine:
        number = str(self.next_number('machine'))
        machine = self.machines[number] = Machine(number, f'juju-{self.uuid[-6:]}-{number}', base)
        machine.provisioning = asyncio.create_task(
            self._provisioner.provision(machine, self.uuid, self.config['debian-release'])
        )
        return machine

    def remove_machine(self, machine: Machine) -> None:
        for unit in self.units_on(machine):
            self._forget_unit(unit)
        del self.machines[machine.id]
        self._releases.append(asyncio.create_task(self._provisioner.release(machine)))

    def add_app(self, name: str, charm: Charm, base: str, settings: Json) -> Application:
        if not re.fullmatch(r'[a-z][a-z0-9]*(-[a-z0-9]*[a-z][a-z0-9]*)*', name):
            raise JujuError(f'invalid application name "{name}"')
        if name in self.apps:
            raise JujuError(f'cannot add application "{name}": application already exists')
        app = self.apps[name] = Application(name, charm, base, settings)
        self.set_charm(app, charm)
        return app

    def set_charm(self, app: Application, charm: Charm) -> None:
        self.relations.adopt_charm(app, charm)
        charm.revision = self.next_number(f'charm {charm.name}')
        app.charm = charm
        app.charm_version += 1
        app.settings = {key: value for key, value in app.settings.items() if key in charm.options}

    def add_unit(self, app: Application, machine: Machine, principal: Unit | None = None) -> None:
        name = f'{app.name}/{self.next_number(f"unit {app.name}")}'
        self.units[name] = Unit(name, app, machine, principal)

    def remove_unit(self, unit: Unit, *, force: bool, no_wait: bool) -> None:
        unit.dying = True
        if force and self.is_juju_4 and (no_wait or not unit.machine.link):
            for relation in self.relations.of_unit(unit):
                if unit in relation.in_scope:
                    relation.never_departed.append(unit)
        if force:
            for removed in (unit, *self.subordinates_of(unit)):
                removed.forced = True
                removed.dead |= no_wait
                asyncio.get_running_loop().call_later(FORCE_WAIT, self._give_up_on, removed)

    def remove_app(self, app: Application, *, force: bool, no_wait: bool) -> None:
        app.dying = True
        for relation in self.relations.of_app(app):
            offering = self.model_of(relation.other(app))
            if relation.consumer is app and offering.is_juju_4:
                offering._delete_by_force(relation, relation.other(app))
            relation.dying = True
        for unit in self.units_of(app):
            self.remove_unit(unit, force=force, no_wait=no_wait)

    def claim_leadership(self, unit: Unit) -> bool:
        app = unit.app
        if app.leader in (None, unit.name):
            self.end_lease(app)
            app.leader = unit.name
            app.lease = asyncio.get_running_loop().call_later(LEASE, self._expire_lease, app)
        return unit.is_leader

    def end_lease(self, app: Application) -> None:
        if app.lease:
            app.lease.cancel()
        app.leader = app.lease = None

    async def destroy(self) -> None:
        for machine in list(self.machines.values()):
            self.remove_machine(machine)
        await asyncio.gather(*self._releases)

    def settle(self) -> None:
        for model in (self, *self.related_models):
            model._settle_alone()

    def _settle_alone(self) -> None:
        self._settle_subordinates()
        # Subordinates are younger than their principals, and must go first.
        for unit in reversed(list(self.units.values())):
            if self._has_ended(unit) and not self.subordinates_of(unit):
                self._forget_unit(unit)
                if not self.units_on(unit.machine):
                    self.remove_machine(unit.machine)
        for relation in self.relations.remove_finished():
            self._end_grants(relation)
        for app in list(self.apps.values()):
            if app.dying and not self.units_of(app) and not self.relations.of_app(app):
                self.secrets.forget_owner(app.name)
                del self.apps[app.name]
        for machine in self.machines.values():
            self._publish(machine)

    def _settle_subordinates(self) -> None:
        wanted = self.relations.subordinates_wanted(endless=self.is_early_juju_4)
        present = [(unit.app, unit.principal) for unit in self.units.values()]
        for unit in self.units.values():
            if unit.principal and (unit.app, unit.principal) not in wanted:
                unit.dying = True
        for app, principal in wanted:
            if (app, principal) not in present:
                self.add_unit(app, principal.machine, principal)
                present.append((app, principal))

    def _delete_by_force(self, relation: Relation, offer: Application) -> None:
        """An idle unit has time to begin one `relation-departed`. A busy one is told nothing."""
        self.relations.by_id.pop(relation.id, None)
        self._end_grants(relation)
        for unit in [unit for unit in relation.in_scope if unit.app is offer]:
            seen = [relation.name_for(offer, each.name) for each in relation.counterparts(unit)]
            is_idle = unit.agent.now.current == 'idle'
            unit.vanished[relation.id] = min(seen) if seen and is_idle else ''
            relation.in_scope.remove(unit)

    def _end_grants(self, relation: Relation) -> None:
        self.secrets.forget_relation(relation.id, badly=self.is_juju_4 and bool(relation.consumer))

    def _has_ended(self, unit: Unit) -> bool:
        never_ran = unit.agent.now.current == 'allocating'
        is_stuck = unit.in_error or not unit.machine.link
        return unit.dead or (unit.dying and never_ran) or (unit.forced and is_stuck)

    def _forget_unit(self, unit: Unit) -> None:
        del self.units[unit.name]
        self.relations.leave_all_but(unit, [])
        self.secrets.forget_owner(unit.name)
        for task in unit.tasks.values():
            task.fail('unit removed')

    def _give_up_on(self, unit: Unit) -> None:
        unit.dead = True
        self.settle()

    def _expire_lease(self, app: Application) -> None:
        self.end_lease(app)
        self.settle()

    def _publish(self, machine: Machine) -> None:
        if machine.link:
            units = {unit.name: views.view_of(self, unit) for unit in self.units_on(machine)}
            if (text := json.dumps(units)) != machine.last_sent:
                machine.last_sent = text
                machine.link.send(units=units)


def _find(entities: dict[str, _Entity], key: str, description: str) -> _Entity:
    if key not in entities:
        raise JujuError(f'{description} not found')
    return entities[key]
