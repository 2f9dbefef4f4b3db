"""Commands on a machine, cheap enough to poll with: each `lxc exec` would cost 0.1 s of CPU."""

from __future__ import annotations

import json
import subprocess
import threading

from tests.testbed.machines import Machine

_SERVER = """
import json, subprocess, sys
for line in sys.stdin:
    argv = ['timeout', '120', 'bash', '-ec', *json.loads(line)]
    done = subprocess.run(argv, input=b'', stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    print(json.dumps([done.returncode, done.stdout.decode(errors='replace')]), flush=True)
"""


class ShellError(Exception):
    """A command failed, or its machine went away."""


class Shell:
    """Runs bash as root, one command at a time, over one connection."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self._lock = threading.Lock()
        self._server: subprocess.Popen[str] | None = None

    def __call__(self, script: str, *arguments: object) -> str:
        """Return the output of a script that must succeed. Arguments are `$1` and so on."""
        code, output = self._run(script, arguments)
        if code:
            raise ShellError(f'cannot run {script!r} (exit code {code}):\n{output}')
        return output.rstrip('\n')

    def succeeds(self, script: str, *arguments: object) -> bool:
        return self._run(script, arguments)[0] == 0

    def write(self, path: str, text: str) -> None:
        """Replace a file in one step."""
        self('mkdir -p "${1%/*}"; printf %s "$2" >"$1.new"; mv "$1.new" "$1"', path, text)

    def close(self) -> None:
        """Disconnect. The next command connects again."""
        with self._lock:
            if server := self._server:
                self._server = None
                server.kill()
                server.communicate()

    def _run(self, script: str, arguments: tuple[object, ...]) -> tuple[int, str]:
        with self._lock:
            self._server = server = self._server or subprocess.Popen(
                self.machine.exec_argv(['python3', '-c', _SERVER]),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            assert server.stdin
            assert server.stdout
            print(
                json.dumps([script, 'bash', *map(str, arguments)]), file=server.stdin, flush=True
            )
            if not (answer := server.stdout.readline()):
                raise ShellError(f'cannot run {script!r}: {self.machine.name} went away')
        code, output = json.loads(answer)
        return code, output
