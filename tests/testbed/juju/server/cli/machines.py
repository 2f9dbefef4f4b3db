"""Commands about machines. `ssh` and `scp` go through LXD, as `ubuntu`, like real Juju."""

from __future__ import annotations

import posixpath

from tests.testbed.juju.common import JujuError, UsageError
from tests.testbed.juju.server.entities import Machine

from .registry import JUJU, Request

PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/snap/bin'

# Each takes the local path, and then the command that reaches the machine.
_FROM_LOCAL = 'file=$1; shift; exec "$@" < "$file"'
_TO_LOCAL = 'file=$1; shift; "$@" > "$file" || { rm -f "$file"; exit 1; }'
_STORE = 'file=$1; [ -d "$file" ] && file=$file/$2; cat > "$file" && chmod "$3" "$file"'


@JUJU.add('add-machine')
def add_machine(request: Request, *, n: int = 1, base: str = 'ubuntu@24.04') -> None:
    for _ in range(n):
        request.say(f'created machine {request.model.add_machine(base).id}')


@JUJU.add('remove-machine')
def remove_machine(
    request: Request,
    *numbers: str,
    force: bool = False,
    no_prompt: bool = False,
    no_wait: bool = False,
) -> None:
    for machine in [request.model.machine(number) for number in numbers]:
        if (units := request.model.units_on(machine)) and not force:
            raise JujuError(f'machine {machine.id} has unit "{units[0].name}" assigned')
        request.model.remove_machine(machine)


@JUJU.add('ssh', flags_first=True)
def ssh(
    request: Request, target: str, *words: str, pty: bool = False, no_host_key_checks: bool = False
) -> None:
    words = words[1:] if words[:1] == ('--',) else words
    if words and words[0].startswith('-'):
        raise UsageError(f"the test bed's ssh has no option {words[0]}")
    shell = ['bash', '-c', ' '.join(words)] if words else ['bash', '--login']
    request.client.become(_as_ubuntu(request, target, shell))


@JUJU.add('scp')
def scp(request: Request, source: str, target: str, *, no_host_key_checks: bool = False) -> None:
    if (':' in source) == (':' in target):
        raise UsageError("the test bed's scp copies one file, to or from one machine")
    if ':' in source:
        host, _, remote = source.partition(':')
        local = request.path(target)
        local = local / posixpath.basename(remote) if local.is_dir() else local
        script, command = _TO_LOCAL, ['cat', '--', remote]
    else:
        host, _, remote = target.partition(':')
        local = request.path(source)
        if not local.is_file():
            raise JujuError(f'{source} is not a file')
        mode = f'{local.stat().st_mode & 0o777:o}'
        script, command = _FROM_LOCAL, ['sh', '-c', _STORE, 'scp', remote or '.', local.name, mode]
    request.client.become(
        ['sh', '-c', script, 'scp', str(local), *_as_ubuntu(request, host, command)]
    )


def argv_on(machine: Machine, argv: list[str]) -> list[str]:
    """The host's command that runs `argv` on the machine, as root."""
    if not machine.instance or not machine.address:
        raise JujuError(f'machine {machine.id} is not provisioned')
    return machine.instance.exec_argv(argv)


def _as_ubuntu(request: Request, target: str, argv: list[str]) -> list[str]:
    model, name = request.model, target.removeprefix('ubuntu@')
    machine = model.unit(name).machine if '/' in name else model.machine(name)
    user = ['setpriv', '--reuid=ubuntu', '--regid=ubuntu', '--init-groups', '--reset-env']
    return argv_on(
        machine, [*user, 'env', '-C', '/home/ubuntu', f'PATH={PATH}', 'LANG=C.UTF-8', *argv]
    )
