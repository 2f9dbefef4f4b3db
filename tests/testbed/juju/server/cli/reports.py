"""Commands that show the current state: `status`, `show-unit` and the secrets."""

from __future__ import annotations

import time
from collections.abc import Iterator

from tests.testbed.juju.common import JujuError
from tests.testbed.juju.common.link import Json
from tests.testbed.juju.server import status
from tests.testbed.juju.server.entities import Relation, Unit
from tests.testbed.juju.server.secrets import Secret

from .registry import JUJU, Request, table


@JUJU.add('status')
def show_status(request: Request, *, relations: bool = False) -> Json | str:
    report = status.report(request.model)
    if not request.human_readable:
        return report
    model, apps = report['model'], report['applications']
    units = [row for app in apps.values() for row in _unit_rows(app.get('units', {}))]
    sections = {
        ('Model', 'Controller', 'Version', 'Timestamp'): [
            (
                model['name'],
                model['controller'],
                model['version'],
                report['controller']['timestamp'],
            )
        ],
        ('App', 'Version', 'Status', 'Charm', 'Rev', 'Message'): [
            _app_row(name, app) for name, app in apps.items()
        ],
        ('Unit', 'Workload', 'Agent', 'Machine', 'Public address', 'Message'): units,
        ('Machine', 'State', 'Address', 'Inst id', 'Message'): [
            _machine_row(number, machine) for number, machine in report['machines'].items()
        ],
        ('Integration', 'Interface'): [
            _relation_row(each) for each in request.model.relations.by_id.values() if relations
        ],
    }
    return '\n\n'.join(table([heading, *rows]) for heading, rows in sections.items() if rows)


def _app_row(name: str, app: Json) -> tuple[object, ...]:
    current, message = app['application-status']['current'], _message(app['application-status'])
    return name, app.get('version', ''), current, app['charm-name'], app['charm-rev'], message


def _unit_rows(units: Json, indent: str = '') -> Iterator[tuple[object, ...]]:
    for name, unit in units.items():
        yield (
            f'{indent}{name}{"*" if unit.get("leader") else ""}',
            unit['workload-status']['current'],
            unit['juju-status']['current'],
            unit.get('machine', ''),
            unit.get('public-address', ''),
            _message(unit['workload-status']),
        )
        yield from _unit_rows(unit.get('subordinates', {}), '  ')


def _machine_row(number: str, machine: Json) -> tuple[object, ...]:
    state, address = machine['juju-status']['current'], machine.get('dns-name', '')
    return number, state, address, machine['instance-id'], _message(machine['machine-status'])


def _relation_row(relation: Relation) -> tuple[object, ...]:
    ends = [f'{app.name}:{endpoint.name}' for app, endpoint in relation.ends.items()]
    return ' '.join(ends), next(iter(relation.ends.values())).interface


def _message(found: Json) -> str:
    return found.get('message', '')


@JUJU.add('show-unit')
def show_unit(request: Request, *names: str) -> Json:
    return {
        unit.name: {
            'workload-version': unit.app.workload_version,
            'machine': unit.machine.id,
            'opened-ports': sorted(unit.ports),
            'public-address': unit.machine.address,
            'charm': unit.app.charm.url,
            'leader': unit.is_leader,
            'life': 'dying' if unit.dying else 'alive',
            'relation-info': [
                _relation_info(relation, unit)
                for relation in request.model.relations.of_unit(unit)
            ],
        }
        for unit in map(request.model.unit, names)
    }


def _relation_info(relation: Relation, unit: Unit) -> Json:
    """The other side's data. As in Juju, a unit's own shows only on a peer relation."""

    def data_of(member: Unit) -> Json:
        return {'in-scope': True, 'data': relation.bags[member.name].data}

    other = relation.other(unit.app)
    info = {
        'relation-id': int(relation.id),
        'endpoint': relation.ends[unit.app].name,
        'related-endpoint': relation.ends[other].name,
        'application-data': relation.bags[other.name].data,
    }
    if relation.is_peer and unit in relation.in_scope:
        info['local-unit'] = data_of(unit)
    if members := relation.counterparts(unit):
        info['related-units'] = {member.name: data_of(member) for member in members}
    return info


@JUJU.add('list-secrets')
@JUJU.add('secrets')
def secrets(request: Request, *, owner: str = '') -> Json:
    return {
        secret.id: _describe(secret)
        for secret in request.model.secrets.by_id.values()
        if owner in ('', _tag(secret.owner))
    }


@JUJU.add('show-secret')
def show_secret(request: Request, uri: str, *, reveal: bool = False) -> Json:
    secret = request.model.secrets.by_id.get(uri.rpartition('/')[2].removeprefix('secret:'))
    if not secret:
        raise JujuError(f'secret "{uri}" not found')
    shown = _describe(secret)
    shown['access'] = [
        {'target': _tag(target), 'scope': f'relation-{relation}', 'role': 'view'}
        for target, relation in secret.grants.items()
    ]
    if reveal:
        shown['content'] = {'Data': secret.revisions.get(secret.latest)}
    return {secret.id: shown}


def _describe(secret: Secret) -> Json:
    fields = {
        'revision': secret.latest,
        'owner': secret.owner,
        'label': secret.label,
        'description': secret.description,
        'created': time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime(secret.created)),
        'updated': time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime(secret.updated)),
    }
    return {key: value for key, value in fields.items() if value}


def _tag(name: str) -> str:
    return f'unit-{name.replace("/", "-")}' if '/' in name else f'application-{name}'
