"""One container of a bed."""

import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from tests.testbed.host import BedError, run

_COMMAND_TIMEOUT = 300.0  # The slowest command, a cluster's bootstrap, takes a tenth of this.

# systemctl fails at once until systemd has made its socket. `degraded` is no reason to give up.
_AWAIT_BOOT = """
until [ -S /run/systemd/private ] && [ -S /run/dbus/system_bus_socket ]; do sleep 0.05; done
systemctl is-system-running --wait
until ip route | grep -q ^default; do sleep 0.05; done
"""


class CommandError(subprocess.CalledProcessError):
    """A command failed on a machine. Unlike its parent, it shows the command's output."""

    def __str__(self) -> str:
        output = f'{self.stdout}{self.stderr}'.strip()
        return f'cannot run {shlex.join(self.cmd)} (exit code {self.returncode}):\n{output}'


@dataclass(frozen=True)
class Machine:
    """A container that `Lxd.launch` made. Commands run in it as root."""

    name: str
    address: str
    _lxc: Sequence[str] = field(repr=False, compare=False)

    def exec_argv(self, argv: Sequence[str]) -> list[str]:
        """Return a host command that runs `argv` in this machine, whatever its environment."""
        return [*self._lxc, 'exec', '--force-noninteractive', self.name, '--', *map(str, argv)]

    def run(
        self,
        argv: Sequence[str],
        *,
        input: str | None = None,
        check: bool = True,
        timeout: float | None = _COMMAND_TIMEOUT,
    ) -> subprocess.CompletedProcess[str]:
        result = subprocess.run(
            self.exec_argv(argv),
            input=input or '',
            capture_output=True,
            text=True,
            errors='replace',
            timeout=timeout,
        )
        if check and result.returncode:
            raise CommandError(result.returncode, result.args, result.stdout, result.stderr)
        return result

    def push(self, local: Path | str, remote: PurePosixPath | str) -> None:
        """Make `remote` a copy of a file, or add a folder's content to it. Root owns the copy."""
        local, remote = Path(local).resolve(strict=True), PurePosixPath(remote)
        if local.is_dir():
            reader = ['tar', '-c', '-C', str(local), '.']
            writer = 'mkdir -p "$0" && tar -x --no-same-owner --no-overwrite-dir -C "$0"'
        else:
            reader = ['cat', str(local)]
            mode = local.stat().st_mode & 0o777
            writer = f'mkdir -p "${{0%/*}}/" && cat >"$0" && chmod {mode:o} "$0"'
        with subprocess.Popen(reader, stdout=subprocess.PIPE) as source:
            argv = self.exec_argv(['sh', '-c', writer, str(remote)])
            result = subprocess.run(argv, stdin=source.stdout, capture_output=True, text=True)
        if source.returncode or result.returncode:
            raise BedError(f'cannot push {local} to {self.name}: {result.stderr.strip()}')

    def pull(self, remote: PurePosixPath | str, local: Path | str) -> None:
        """Copy one file out of the machine."""
        run([*self._lxc, 'file', 'pull', '--quiet', f'{self.name}{remote}', local])

    def power_off(self) -> None:
        """Cut the power, with no clean shutdown."""
        run([*self._lxc, 'stop', '--force', self.name])

    def power_on(self) -> None:
        """Boot, and return once systemd has finished starting and the address is up."""
        run([*self._lxc, 'start', self.name])
        self.run(['sh', '-c', _AWAIT_BOOT])

    def delete(self) -> None:
        run([*self._lxc, 'delete', '--force', self.name])
