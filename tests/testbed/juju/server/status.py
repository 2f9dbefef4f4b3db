"""What `juju status` says, which is not always what was last set."""

from __future__ import annotations

import time

from tests.testbed.juju.common.link import Json

from .controller import NAME
from .entities import Application, Machine, Status, Unit
from .model import Model

_WORST_FIRST = ('error', 'blocked', 'maintenance', 'waiting', 'active', 'terminated', 'unknown')
_SILENT = 'agent is not communicating with the server'


def of_app(model: Model, app: Application) -> Status:
    """The status that the leader set, or else the worst unit's, lost units included."""
    if app.status.now.current != 'unset':
        return app.status.now
    return min(
        (_of_workload(unit) for unit in model.units_of(app)),
        key=lambda status: _WORST_FIRST.index(status.current),
        default=Status('unknown', '', app.status.now.since),
    )


def report(model: Model) -> Json:
    return {
        'model': {
            'name': model.name,
            'type': 'iaas',
            'controller': NAME,
            'cloud': 'localhost',
            'region': 'localhost',
            'version': model.version,
            'model-status': {'current': 'available'},
        },
        'machines': {number: _machine(machine) for number, machine in model.machines.items()},
        'applications': {name: _app(model, app) for name, app in sorted(model.apps.items())},
        'storage': {},
        'controller': {'timestamp': time.strftime('%H:%M:%SZ', time.gmtime())},
    }


def _of_workload(unit: Unit) -> Status:
    """A failed hook is the agent's status, but is shown as the workload's."""
    return unit.agent.now if unit.in_error else unit.workload.now


def _machine(machine: Machine) -> Json:
    agent = machine.agent.now
    found = {
        'juju-status': _status(Status('down', _SILENT, agent.since) if machine.is_lost else agent),
        'machine-status': _status(machine.instance_status.now),
        'instance-id': machine.instance.name if machine.instance else 'pending',
        'base': _base(machine.base),
    }
    if machine.address:
        found['hostname'] = machine.hostname
        found['dns-name'] = machine.address
        found['ip-addresses'] = [machine.address]
    return found


def _app(model: Model, app: Application) -> Json:
    relations = model.relations.of_app(app)
    related: dict[str, list[Json]] = {}
    for relation in relations:
        related.setdefault(relation.ends[app].name, []).append(
            {
                'related-application': relation.name_for(app, relation.other(app).name),
                'interface': relation.ends[app].interface,
                'scope': 'container' if relation.container_scope else 'global',
            }
        )
    principals = {each.other(app).name for each in relations if each.container_scope}
    units = [unit for unit in model.units_of(app) if not unit.principal]
    return {
        'charm': app.charm.url,
        'base': _base(app.base),
        'charm-origin': 'local',
        'charm-name': app.charm.name,
        'charm-rev': app.charm.revision,
        'exposed': False,
        'application-status': _status(of_app(model, app)),
        **_unless_empty(
            {
                'life': app.dying and 'dying',
                'relations': related,
                'subordinate-to': app.charm.subordinate and sorted(principals),
                'units': {unit.name: _unit(model, unit) for unit in units},
                'version': app.workload_version,
            }
        ),
    }


def _unit(model: Model, unit: Unit) -> Json:
    workload, agent = _of_workload(unit), unit.agent.now
    if unit.machine.is_lost and agent.current != 'allocating':
        hint = f"agent lost, see 'juju show-status-log {unit.name}'"
        workload = Status('unknown', hint, workload.since)
        agent = Status('lost', _SILENT, agent.since)
    elif unit.in_error:
        agent = Status('idle', '', agent.since)
    return _unless_empty(
        {
            'workload-status': _status(workload),
            'juju-status': _status(agent, version=model.version, life=unit.dying and 'dying'),
            'leader': unit.is_leader,
            'upgrading-from': unit.charm_url != unit.app.charm.url and unit.charm_url,
            'machine': not unit.principal and unit.machine.id,
            'open-ports': sorted(unit.ports),
            'public-address': unit.machine.address,
            'subordinates': {
                each.name: _unit(model, each) for each in model.subordinates_of(unit)
            },
        }
    )


def _status(status: Status, **more: object) -> Json:
    since = time.strftime('%d %b %Y %H:%M:%SZ', time.gmtime(status.since))
    fields = {'current': status.current, 'message': status.message, 'since': since, **more}
    return _unless_empty(fields)


def _base(base: str) -> Json:
    name, _, channel = base.partition('@')
    return {'name': name, 'channel': channel}


def _unless_empty(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value}
