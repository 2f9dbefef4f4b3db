"""A unit of the subject charm: its workload's real state, and the charm's dispatches."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import json
import subprocess
from pathlib import Path
from typing import Any

import jubilant

from tests.testbed.machines import Machine

from . import revisions
from .kicker_unit import KickerUnit
from .shell import Shell
from .waiting import wait_for

_WORKLOAD = '[Unit]\nStartLimitIntervalSec=0\n[Service]\nExecStart=sleep infinity\n'
_EXPECTED_STATUS = """
file=$(sha256sum "$1/data/value" 2>/dev/null) && file=${file:0:8} || file=not-ready
systemctl --quiet is-active "$2" && service=ready || service=not-ready
echo "file=$file service=$service"
"""


def add_machine(juju: jubilant.Juju) -> tuple[str, Shell]:
    """Return a new machine's number, and a shell on it."""
    before = juju.status().machines.keys()
    juju.add_machine()
    [number] = juju.status().machines.keys() - before

    def started() -> Any:
        machine = juju.status().machines[number]
        return machine.juju_status.current == 'started' and machine

    found = wait_for(f'machine {number} to start', started)
    return number, Shell(Machine(found.instance_id, found.dns_name, ['lxc']))


@dataclasses.dataclass
class Dispatch:
    """One start of the charm's Python."""

    id: str
    name: str
    """The hook's name, or `kick`."""
    began: float
    ended: float | None = None
    nonce: int = -1
    status: str = ''
    health: str = ''
    readings: dict[str, list[str]] = dataclasses.field(default_factory=dict, repr=False)
    notes: list[Any] = dataclasses.field(default_factory=list)


class Unit(KickerUnit):
    def __init__(self, juju: jubilant.Juju, app: str, machine: str, sh: Shell) -> None:
        super().__init__(juju, app, machine, sh)
        self.workload = f'workload-{app}-0.service'
        self.neighbours: list[Unit] = []
        self.nonce = 0
        self._values = itertools.count()
        self._dispatches: dict[str, Dispatch] = {}
        self._lines_read = self._forgotten = 0
        sh.write(f'/etc/systemd/system/{self.workload}', _WORKLOAD)
        sh(
            'mkdir -p "$1/on"; touch "$1/dispatch.log"; systemctl start "$2"',
            self.home,
            self.workload,
        )
        self.change()

    def neighbour(self, app: str) -> Unit:
        """Prepare a unit of another application on the same machine."""
        self.neighbours.append(Unit(self.juju, app, self.machine, self.sh))
        return self.neighbours[-1]

    def deploy(self, charm: Path | None = None) -> None:
        self.juju.deploy(charm or revisions.with_library(), self.app, to=self.machine)

    def refresh(self, charm: Path | None = None, *, force: bool = False) -> None:
        self.juju.refresh(self.app, path=charm or revisions.with_library(), force=force)

    def change(self) -> None:
        """Give the watched file a content that it never had."""
        self.sh.write(f'{self.home}/data/value', f'{self.name} {next(self._values)}')

    def expected_status(self) -> str:
        """Look at the workload, and return what the status should begin with."""
        return self.sh(_EXPECTED_STATUS, self.home, self.workload)

    def juju_unit(self) -> jubilant.statustypes.UnitStatus | None:
        app = self.juju.status().apps.get(self.app)
        return app.units.get(self.name) if app else None

    def status(self) -> str:
        unit = self.juju_unit()
        return unit.workload_status.message if unit else ''

    def has_correct_status(self) -> bool:
        return self.status().split()[:2] == self.expected_status().split()

    def is_idle(self) -> bool:
        unit = self.juju_unit()
        if not unit or unit.juju_status.current != 'idle':
            return False
        has_config = any(each.nonce == self.nonce for each in self._all_dispatches())
        return has_config and self.summary().startswith('up to date')

    def daemons(self) -> list[str]:
        return self.sh('pgrep -f "kicker[.]_daemon $1 " || true', self.name).split()

    def queued_client(self) -> str:
        """Wait until a juju-exec has sent its kick and waits for the answer. Return its pid."""
        script = 'pgrep --runstates S -f "^/usr/bin/juju-exec -u $1 " || true'
        return wait_for('a kick to be queued', lambda: self.sh(script, self.name))

    def commands_run(self) -> int:
        """Count the kicks that Juju has run, whether or not they reached the charm."""
        lines = self.sh('cat /var/log/juju/machine-lock.log').splitlines()
        return sum(f' {self.name} uniter (run commands)' in line for line in lines)

    def debug_log(self) -> str:
        argv = ['juju', 'debug-log', f'--model={self.juju.model}', '--replay', '--no-tail']
        # Not through jubilant, since ops logs a traceback's bytes as they are.
        log = subprocess.check_output([*argv, '--include', self.name])
        return log.decode(errors='surrogateescape')

    def dispatches(self, name: str | None = None) -> list[Dispatch]:
        """Return those that began since the last `forget`."""
        recent = self._all_dispatches()[self._forgotten :]
        return [each for each in recent if name in (None, each.name)]

    def kicks(self) -> list[Dispatch]:
        return self.dispatches('kick')

    def kicks_with_readings(self) -> list[Dispatch]:
        """Return the kicks, except any that a slow new daemon sent before its first readings."""
        return [each for each in self.kicks() if 'not probed yet' not in each.status]

    def notes(self) -> list[Any]:
        return [note for each in self.dispatches() for note in each.notes]

    def await_note(self, note: str) -> None:
        wait_for(f'the charm to note {note!r}', lambda: note in self.notes())

    def forget(self) -> None:
        self._forgotten = len(self._all_dispatches())

    def ask_for_hook(self) -> None:
        """Have Juju run config-changed when it can."""
        self.nonce += 1
        self.juju.config(self.app, {'nonce': self.nonce})

    def await_hook(self) -> Dispatch:
        def ended() -> list[Dispatch]:
            return [each for each in self.dispatches('config-changed') if each.nonce == self.nonce]

        hook = wait_for(f'config-changed on {self.name}', ended)[0]
        wait_for('the hook to exit', lambda: 'config-changed' not in self._agent_message())
        return hook

    def hook(self, code: str = '') -> Dispatch:
        """Run config-changed to its end, with this code in its handler."""
        with self.on('config-changed', code):
            self.ask_for_hook()
            return self.await_hook()

    def on(self, event: str, code: str) -> contextlib.AbstractContextManager[None]:
        """Have the charm run this code at each such event. `changed` is the event of a kick."""
        return self.temporary_file(f'on/{event}', code)

    def closed_gate(self, gate: str) -> contextlib.AbstractContextManager[None]:
        """Make `gate(NAME)` in the charm's code wait until the `with` block ends."""
        return self.temporary_file(f'closed-{gate}', '')

    def reinstall_service(self) -> None:
        """After a failure, have a hook reinstall the service, so that later tests can run."""
        self.sh(
            'rm -f "$1/installed.json" "$2/.kicker-phase"', self.state_folder, self.charm_folder
        )
        with contextlib.suppress(jubilant.CLIError):
            self.juju.cli('resolved', '--no-retry', self.name)
        self.ask_for_hook()

    def diagnostics(self) -> str:
        return '\n'.join(
            [
                f'expected: {self.expected_status()}',
                f'status:   {self.status()}',
                f'daemon:   {self.summary()}',
                *map(repr, self._all_dispatches()[-12:]),
                *self.journal('short-precise').splitlines()[-40:],
                *self.debug_log().encode(errors='replace').decode().splitlines()[-40:],
            ]
        )

    def _agent_message(self) -> str:
        unit = self.juju_unit()
        return unit.juju_status.message if unit else ''

    def _all_dispatches(self) -> list[Dispatch]:
        unread = self.sh('tail -n +$2 "$1/dispatch.log"; echo .', self.home, self._lines_read + 1)
        for line in unread.split('\n')[:-1]:  # Leaves out a last line that is half written.
            self._lines_read += 1
            with contextlib.suppress(ValueError):  # A power cut may have truncated it.
                fields = json.loads(line)
                old = self._dispatches.get(fields['id'])
                self._dispatches[fields['id']] = Dispatch(
                    **{**(vars(old) if old else {}), **fields}
                )
        return list(self._dispatches.values())
