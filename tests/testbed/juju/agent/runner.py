"""Running a hook, a command or an action in a context, with its hook tools served."""

from __future__ import annotations

import dataclasses
import functools
import os
import tempfile
from pathlib import Path

from ..common import JujuError
from ..common.invocation import Invocation, serve
from ..common.link import Json
from . import process
from .context import Context
from .tools import TOOLS, ToolCall


@dataclasses.dataclass
class Output:
    code: int = 0
    stdout: bytearray = dataclasses.field(default_factory=bytearray)
    stderr: bytearray = dataclasses.field(default_factory=bytearray)


async def run_hook(context: Context, name: str) -> None:
    """Commit if the hook exits 0, and otherwise raise."""
    program = _program(context, f'hooks/{name}')
    if not program:
        _log(context, f'skipped "{name}" hook (missing)')
        return

    def log_output(level: str, data: bytes) -> None:
        for line in data.decode(errors='replace').splitlines():
            context.api.log(level, f'unit.{context.name}.{name}', line)

    sinks = functools.partial(log_output, 'DEBUG'), functools.partial(log_output, 'WARNING')
    code = await _run(context, [program], *sinks, wait_for_pipes=False)
    if code:
        raise JujuError(process.describe(code))
    await context.commit()
    via = 'hook dispatching script: dispatch'
    if program.name != 'dispatch':
        via = 'explicit, bespoke hook script'
    _log(context, f'ran "{name}" hook (via {via})')


async def run_command(context: Context, script: str) -> Output:
    """Commit whatever the exit code, and raise only if bash is killed or the commit refused."""
    output = Output()
    # /run, so that a test may fill the disk and still have its commands run.
    with tempfile.NamedTemporaryFile(prefix='juju-exec', suffix='.sh', dir='/run') as file:
        file.write(os.fsencode(script))
        file.flush()
        argv = ['/bin/bash', file.name]
        output.code = await _run(
            context, argv, output.stdout.extend, output.stderr.extend, wait_for_pipes=True
        )
    if output.code < 0:
        raise JujuError(process.describe(output.code))
    await context.commit()
    return output


async def run_task(context: Context, task: Json) -> Json:
    """Run an action, or the command of a `juju exec`, and return its outcome."""
    outcome, output = context.task_outcome, Output()
    try:
        if 'command' in task:
            output = await run_command(context, task['command'])
        elif program := _program(context, f'actions/{task["name"]}'):
            sinks = output.stdout.extend, output.stderr.extend
            output.code = await _run(context, [program], *sinks, wait_for_pipes=False)
            if output.code:
                raise JujuError(process.describe(output.code))
            await context.commit()
        else:
            raise JujuError(f'action not implemented on unit "{context.name}"')
    except JujuError as error:
        outcome['failure'] = str(error)
    outcome['results']['return-code'] = output.code
    for name, data in (('stdout', output.stdout), ('stderr', output.stderr)):
        if data:
            outcome['results'][name] = data.decode(errors='replace')
    return outcome


def _log(context: Context, message: str) -> None:
    context.api.log('INFO', 'juju.worker.uniter.operation', message)


def _program(context: Context, own_file: str) -> Path | None:
    candidates = (context.unit.folder / 'charm' / name for name in ('dispatch', own_file))
    return next((path for path in candidates if path.exists()), None)


async def _run(
    context: Context,
    argv: list[Path] | list[str],
    stdout: process.Sink,
    stderr: process.Sink,
    *,
    wait_for_pipes: bool,
) -> int:
    async def run_tool(invocation: Invocation) -> None:
        if invocation.scope != context.id:
            raise JujuError(f'bad request: wrong context ID; got "{invocation.scope}"')
        call = TOOLS.parse(invocation.argv)
        invocation.write(await call.run(ToolCall(context, invocation, call.flags['format'])))

    server = await serve(context.socket, run_tool)
    try:
        return await process.run(
            argv,
            folder=context.unit.folder / 'charm',
            environ=context.environ(),
            stdout=stdout,
            stderr=stderr,
            wait_for_pipes=wait_for_pipes,
        )
    except OSError as error:
        raise JujuError(f'fork/exec {argv[0]}: {error.strerror}') from error
    finally:
        server.close()
        context.socket.unlink(missing_ok=True)
