"""Hook tools about the unit itself: logs, status, config, state, ports and resources."""

from __future__ import annotations

import re
from typing import Any

from ...common import JujuError, UsageError
from ...common.commands import Null
from ...common.link import Json
from .registry import TOOLS, ToolCall

_STATUSES = ('maintenance', 'blocked', 'waiting', 'active')


@TOOLS.add('juju-log', l='log_level')
def juju_log(call: ToolCall, *words: str, log_level: str = 'INFO', debug: bool = False) -> None:
    context, message = call.context, ' '.join(words)
    if context.hook and (number := context.hook.relation):
        message = f'{context.unit.state.relations[number].endpoint}:{number}: {message}'
    level = 'DEBUG' if debug else log_level.upper()
    context.api.log(level, f'unit.{context.name}.juju-log', message)


@TOOLS.add('config-get', a='all')
def config_get(call: ToolCall, key: str = '', *, all: bool = False) -> Any:
    config = call.context.view['config']
    if all and key:
        raise UsageError(f'cannot use argument --all together with key "{key}"')
    if all:
        return {**dict.fromkeys(call.context.view['options']), **config}
    return config.get(key, Null) if key else config


@TOOLS.add('status-set')
async def status_set(
    call: ToolCall, status: str, message: str = '', *, application: bool = False
) -> None:
    if status not in _STATUSES:
        raise UsageError(f'invalid status "{status}", expected one of [{" ".join(_STATUSES)}]')
    if application:
        await call.context.require_leader()
    else:
        call.context.status_set = True
    await call.context.api.call(
        'set_status', status=status, message=message, application=application
    )


@TOOLS.add('status-get')
async def status_get(
    call: ToolCall, *, include_data: bool = False, application: bool = False
) -> Json | str:
    if application:
        await call.context.require_leader(
            'finding application status: this unit is not the leader'
        )
    found = await call.context.api.call('get_status', application=application)
    if not application:  # Juju keeps a context's first answer, even after a status-set.
        found = call.context.first_status_read = call.context.first_status_read or found
    if not include_data:
        return found['status']
    return {'application-status': found} if application else found


@TOOLS.add('application-version-set')
async def application_version_set(call: ToolCall, version: str) -> None:
    await call.context.api.call('set_workload_version', version=version)


@TOOLS.add('unit-get')
def unit_get(call: ToolCall, setting: str) -> str:
    if setting not in ('private-address', 'public-address'):
        raise UsageError(f'unknown setting "{setting}"')
    return call.context.view['address']


@TOOLS.add('goal-state')
async def goal_state(call: ToolCall) -> Json:
    return await call.context.api.call('goal_state')


@TOOLS.add('state-get')
async def state_get(call: ToolCall, key: str = '') -> Any:
    merged = {**await call.context.api.call('charm_state'), **call.context.state_writes}
    stored = {name: value for name, value in merged.items() if value}
    return stored.get(key, '') if key else stored or Null


@TOOLS.add('state-set')
async def state_set(call: ToolCall, *pairs: str, file: str = '') -> None:
    call.context.state_writes.update(await call.settings(file, pairs))


@TOOLS.add('state-delete')
def state_delete(call: ToolCall, key: str) -> None:
    call.context.state_writes[key] = ''


@TOOLS.add('open-port')
def open_port(call: ToolCall, ports: str, *, endpoints: str = '') -> None:
    call.context.port_writes[_port_range(ports)] = endpoints.split(',') if endpoints else ['*']


@TOOLS.add('close-port')
def close_port(call: ToolCall, ports: str) -> None:
    call.context.port_writes[_port_range(ports)] = None


@TOOLS.add('opened-ports')
def opened_ports(call: ToolCall, *, endpoints: bool = False) -> list[str]:
    merged = {**call.context.view['ports'], **call.context.port_writes}
    return [
        f'{ports} ({", ".join(names)})' if endpoints else ports
        for ports, names in sorted(merged.items())
        if names
    ]


def _port_range(text: str) -> str:
    text = text.lower()  # charmhelpers writes 80/TCP.
    if not re.fullmatch(r'icmp|\d+(-\d+)?(/tcp|/udp)?', text):
        raise UsageError(f'invalid port range "{text}"')
    return f'{text}/tcp' if text[-1].isdigit() else text


@TOOLS.add('resource-get')
async def resource_get(call: ToolCall, name: str) -> str:
    context = call.context
    resource = await context.api.call('resource', name=name)
    if not resource:
        missing = f'resource "{name}" not found'
        raise JujuError(f'could not download resource: HTTP request failed: {missing}')
    path = context.unit.folder / 'resources' / name / resource['filename']
    mark = context.unit.folder / 'state' / f'resource-{name}'
    if not (path.exists() and mark.exists() and mark.read_text() == resource['blob']['id']):
        await context.api.connection.download(resource['blob'], path)
        mark.write_text(resource['blob']['id'])
    return str(path)
