"""`juju run` and `juju exec`."""

from __future__ import annotations

import asyncio
import contextlib
import subprocess
from collections.abc import Awaitable, Mapping

import yaml

from tests.testbed.juju.common import JujuError, UsageError
from tests.testbed.juju.common.commands import key_values, render, set_dotted
from tests.testbed.juju.common.link import Json
from tests.testbed.juju.server.entities import Machine, Task, Unit
from tests.testbed.juju.server.model_config import seconds

from .machines import PATH, argv_on
from .registry import JUJU, Request


@JUJU.add('run')
async def run(
    request: Request, name: str, action: str, *pairs: str, params: str = '', wait: str = '60s'
) -> None:
    unit = request.model.unit(name)
    if action not in unit.app.charm.actions:
        raise JujuError(f'action "{action}" not defined on unit "{unit.name}" (not found)')
    given = (yaml.safe_load(request.read(params)) if params else None) or {}
    for key, text in key_values(pairs).items():
        set_dotted(given, key, yaml.safe_load(text))
    what = {
        'name': action,
        'params': unit.app.charm.action_parameters(action, given),
        'parallel': (unit.app.charm.actions[action] or {}).get('parallel', False),
    }
    await _gather(request, {unit.name: _on_unit(request, unit, what)}, wait)


@JUJU.add('exec', flags_first=True, u='unit', a='application', app='application')
async def exec_(
    request: Request,
    *words: str,
    unit: str = '',
    application: str = '',
    machine: str = '',
    parallel: bool = True,
    wait: str = '5m',
) -> None:
    model, command = request.model, ' '.join(words)
    units = [model.unit(name) for name in unit.split(',') if name]
    units += model.units_of(model.app(application)) if application else []
    machines = [model.machine(number) for number in machine.split(',') if number]
    if not command or not (units or machines):
        raise UsageError('give a command, and one of --unit, --application and --machine')
    what = {'name': 'juju-exec', 'command': command, 'parallel': parallel}
    pending = {each.name: _on_unit(request, each, what) for each in units}
    pending |= {each.id: _on_machine(request, each, command) for each in machines}
    await _gather(request, pending, wait)


async def _on_unit(request: Request, unit: Unit, what: Json) -> Json:
    number = _next_id(request)
    task = unit.tasks[number] = Task({'id': number, **what})
    request.model.settle()
    outcome = await asyncio.shield(task.outcome)  # A client that stops waiting cancels nothing.
    return {
        'id': number,
        'status': 'completed' if outcome['failure'] is None else 'failed',
        'message': outcome['failure'] or '',
        'log': outcome['log'],
        'results': outcome['results'],
        'unit': unit.name,
    }


async def _on_machine(request: Request, machine: Machine, command: str) -> Json:
    shell = ['su', 'ubuntu', '-c', command]
    argv = argv_on(machine, ['env', '-i', '-C', '/', f'PATH={PATH}', *shell])
    process = await asyncio.create_subprocess_exec(
        *argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    try:
        outputs = await process.communicate()
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
    results: Json = {'return-code': process.returncode}
    for name, data in zip(('stdout', 'stderr'), outputs, strict=True):
        if data:
            results[name] = data.decode(errors='replace')
    return {'id': _next_id(request), 'status': 'completed', 'results': results}


def _next_id(request: Request) -> str:
    return str(request.model.next_number('task') + 1)


async def _gather(request: Request, pending: Mapping[str, Awaitable[Json]], wait: str) -> None:
    try:
        done = await asyncio.wait_for(asyncio.gather(*pending.values()), seconds(wait) or None)
    except asyncio.TimeoutError:
        raise JujuError(f'timed out waiting for results from: {", ".join(pending)}') from None
    if request.human_readable:
        for task in done:
            _print(request, task)
    else:
        request.client.write(render(dict(zip(pending, done, strict=True)), request.format))
    for task in done:
        if task['status'] != 'completed' or task['results'].get('return-code'):
            raise JujuError(f'the following task failed:\n - id "{task["id"]}"')


def _print(request: Request, task: Json) -> None:
    results = dict(task['results'])
    results.pop('return-code', None)
    stdout, stderr = results.pop('stdout', ''), results.pop('stderr', '')
    request.client.write(render(results or None, 'yaml') + stdout, stderr)
    if task.get('message'):
        request.say(f'Action id {task["id"]} failed: {task["message"]}')
