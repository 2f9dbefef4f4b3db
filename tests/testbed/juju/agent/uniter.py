"""A unit's agent: it runs, one at a time, the operations that the resolver picks."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
from pathlib import Path
from typing import Any

import yaml

from ..common import JujuError, UsageError
from ..common.invocation import Invocation, serve
from ..common.link import Json
from . import CLIENT, TOOLS, charm_folder, runner, tools
from .api import Connection, UnitApi
from .context import Context, Unit
from .leadership import Leadership
from .lock import MachineLock
from .resolver import EnterScope, LeaveScope, Operation, Signals, Step, next_operation
from .run_socket import RunSocket, refuse
from .state import Hook, Relation, State
from .timers import FIRST_RETRY, LAST_RETRY, Timer

_BOOT_MARKS = Path('/run/juju')  # Emptied by a reboot, and not by an agent's restart.
_JUJUD = """#!/bin/sh
[ "$*" = version ] || {{ echo "ERROR the test bed's jujud has only: version" >&2; exit 2; }}
echo "{version}-ubuntu-$(dpkg --print-architecture)"
"""
_STATUS_BEFORE = {
    'install': ('maintenance', 'installing charm software'),
    'stop': ('maintenance', 'stopping charm software'),
    'remove': ('maintenance', 'cleaning up prior to charm deletion'),
}


class Uniter:
    def __init__(self, connection: Connection, view: Json, lock: MachineLock) -> None:
        self.api = UnitApi(connection, view['name'])
        self._lock = lock
        self._wake = asyncio.Event()
        self._unit = Unit(self.api, view, State(), Leadership(self.api, self._wake.set))
        self._commands = RunSocket(self._wake.set)
        self._update_status = Timer(self._wake.set)
        self._retry = Timer(self._wake.set)
        self._failures = 0
        self._boot_mark = _BOOT_MARKS / view['tag']
        self._agent_status: tuple[str, str] | None = None

    def update(self, view: Json) -> None:
        self._unit.view = view
        if not view['has_leader']:
            self._unit.leadership.lease_is_vacant()
        self._wake.set()

    def stop(self) -> None:
        """The connection has gone."""
        self._commands.close()
        self._wake.set()

    async def run(self) -> None:
        unit = self._unit
        self._make_folders()
        unit.state = State.from_json(await self.api.call('load_state'))
        for number in unit.view['vanished']:
            unit.state.forget_relation(number)
        await unit.leadership.claim()
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(asyncio.create_task(unit.leadership.keep_claiming()).cancel)
            cleanup.callback((await serve(unit.folder / 'introspection.socket', self._show)).close)
            for end in (self._commands.close, self._update_status.reset, self._retry.reset):
                cleanup.callback(end)
            await self._commands.listen(unit.folder / 'run.socket')
            while self.api.connection.is_open:
                self._wake.clear()
                operation = next_operation(unit.state, unit.view, self._signals())
                if operation is Step.TERMINATE:
                    self._commands.close()
                    await self.api.call('terminate')
                    return
                await (self._perform(operation) if operation else self._idle())

    def _make_folders(self) -> None:
        unit_tools = TOOLS / self._unit.view['tag']
        for folder in (self._unit.folder / 'state', unit_tools, _BOOT_MARKS):
            folder.mkdir(parents=True, exist_ok=True)
        for name in tools.leadership.names_for(self._unit.view):
            with contextlib.suppress(FileExistsError):
                (unit_tools / name).symlink_to(CLIENT)
        # charmhelpers asks this for Juju's version.
        jujud = TOOLS / f'machine-{self._unit.view["machine"]}' / 'jujud'
        if not jujud.exists():
            jujud.parent.mkdir(exist_ok=True)
            jujud.write_text(_JUJUD.format(version=self._unit.view['version']))
            jujud.chmod(0o755)

    def _signals(self) -> Signals:
        state, view = self._unit.state, self._unit.view
        self._update_status.ensure(view['update_status_interval'])
        retries = state.hook_begun and view['retry_hooks']
        delay = min(FIRST_RETRY * 2 ** max(self._failures - 1, 0), LAST_RETRY)
        self._retry.ensure(delay if retries else None)
        return Signals(
            rebooted=not self._boot_mark.exists(),
            leader=self._unit.leadership.held,
            command_waiting=bool(self._commands.queue),
            retry_due=self._retry.due,
            update_status_due=self._update_status.due,
        )

    async def _idle(self) -> None:
        state = self._unit.state
        status = ('idle', '')
        if state.hook:
            status = ('error', f'hook failed: "{state.name_of(state.hook)}"')
        if status != self._agent_status:
            await self._report(agent=status)
        await self._wake.wait()

    async def _perform(self, operation: Operation) -> None:
        state, view = self._unit.state, self._unit.view
        match operation:
            case Hook():
                await self._run_hook(operation)
            case Step.RUN_COMMAND:
                await self._run_command(self._commands.queue.popleft())
            case Step.RUN_ACTION:
                await self._run_task(view['tasks'][0])
            case Step.UNPACK:
                await self._unpack(view['charm'])
            case Step.SKIP_HOOK if state.hook:
                await self._complete(state.hook, view['config'], resolved=True)
            case Step.ACCEPT_LEADERSHIP:
                state.accept_leadership()
                await self._save()
            case Step.RESIGN_LEADERSHIP:
                state.leader = False
                await self._save()
            case EnterScope(number):
                if joined := await self.api.call('enter_scope', number=number):
                    state.relations[number] = Relation(**joined)
                    await self._save()
            case LeaveScope(number):
                del state.relations[number]
                await self._save()

    async def _unpack(self, charm: Json) -> None:
        state, folder = self._unit.state, self._unit.folder
        archive = folder / 'state' / 'download.charm'
        await self.api.connection.download(charm['blob'], archive)
        await asyncio.to_thread(charm_folder.unpack, archive, folder / 'charm', charm['url'])
        archive.unlink()
        state.unpacked(charm['version'])
        self._failures = 0
        await self._save(charm_url=charm['url'])
        # Juju restarts its resolver here, and forgets the commands that the old one had queued.
        self._commands.queue.clear()

    async def _run_hook(self, hook: Hook) -> None:
        state = self._unit.state
        name = state.name_of(hook)
        async with self._locked(f'run {state.lock_label(hook)} hook'):
            context = Context(self._unit, name, hook=hook)
            self._retry.reset()
            if hook.kind == 'update-status':
                self._update_status.reset()
            if hook.kind == 'start':
                self._boot_mark.touch()
            state.begin(hook)
            keeps_status = hook.kind == 'install' and state.status_set
            suffix = f' for {hook.remote_unit}' if hook.remote_unit else ''
            await self._save(
                agent=('executing', f'running {name} hook{suffix}'),
                workload=None if keeps_status else _STATUS_BEFORE.get(hook.kind),
                resolved=True,
            )
            try:
                await runner.run_hook(context, name)
            except JujuError as error:
                self._failures += 1
                message = f'hook "{name}" failed: {error}'
                self.api.log('ERROR', 'juju.worker.uniter.operation', message)
                return
            state.status_set |= context.status_set
            unset = hook.kind == 'start' and not state.status_set
            workload = ('unknown', '') if unset else None
            await self._complete(hook, context.view['config'], workload=workload)

    async def _complete(self, hook: Hook, config: Json, **report: Any) -> None:
        self._failures = 0
        self._unit.state.complete(hook, config)
        await self._save(**report)

    async def _run_command(self, client: Invocation) -> None:
        async with self._locked('run commands'):
            await self._report(agent=('executing', 'running commands'))
            context = Context(self._unit, 'run-commands')
            try:
                output = await runner.run_command(context, client.argv[1])
            except JujuError as error:
                refuse(client, error)
            else:
                client.write(bytes(output.stdout), bytes(output.stderr))
                client.exit(output.code)

    async def _run_task(self, task: Json) -> None:
        turn = (
            contextlib.nullcontext()
            if task['parallel']
            else self._locked(f'run action {task["id"]}')
        )
        async with turn:
            await self._report(agent=('executing', f'running action {task["name"]}'))
            await self.api.call('begin_task', number=task['id'])
            outcome = await runner.run_task(Context(self._unit, task['name'], task=task), task)
            await self.api.call('finish_task', number=task['id'], outcome=outcome)

    def _locked(self, purpose: str) -> contextlib.AbstractAsyncContextManager[None]:
        return self._lock.held(self._unit.view['tag'], self._unit.view['name'], purpose)

    async def _save(self, **report: Any) -> None:
        state = self._unit.state
        await self._report(state=dataclasses.asdict(state), scopes=list(state.relations), **report)

    async def _report(self, **report: Any) -> None:
        self._agent_status = report.get('agent', self._agent_status)
        await self.api.call('report', **report)

    async def _show(self, client: Invocation) -> None:
        if client.argv[1] != 'depengine':
            raise UsageError("the test bed's juju-introspect has only depengine")
        report = {'local-state': self._unit.state.report(), 'unit': self._unit.view['name']}
        engine = {'manifolds': {'uniter': {'report': report, 'state': 'started'}}}
        client.write(f'Dependency Engine Report\n\n{yaml.safe_dump(engine)}state: started\n')
