"""Any unit whose charm uses the library: where its daemon lives, and what that says."""

from __future__ import annotations

import abc
import contextlib
from collections.abc import Iterator

import jubilant

from .shell import Shell
from .waiting import wait_for


class KickerUnit(abc.ABC):
    """The only unit of an application."""

    def __init__(self, juju: jubilant.Juju, app: str, machine: str, sh: Shell) -> None:
        self.juju, self.app, self.machine, self.sh = juju, app, machine, sh
        self.name = f'{app}/0'
        self.home = f'/srv/{app}-0'
        self.service = f'kicker-{app}-0.service'
        self.unit_file = f'/etc/systemd/system/{self.service}'
        self.state_folder = f'/var/lib/kicker/{app}-0'
        self.run_folder = f'/run/kicker/{app}-0'
        self.charm_folder = f'/var/lib/juju/agents/unit-{app}-0/charm'
        self.agent = f'jujud-machine-{machine}.service'

    @abc.abstractmethod
    def has_correct_status(self) -> bool: ...

    @abc.abstractmethod
    def is_idle(self) -> bool:
        """Say whether Juju and the daemon have nothing left to do."""

    @abc.abstractmethod
    def diagnostics(self) -> str:
        """Return the status, recent dispatches and logs, for a failure report."""

    def settle(self) -> None:
        """Wait until the status is correct and the unit is idle."""
        wait_for(f'{self.name} to settle', lambda: self.is_idle() and self.has_correct_status())

    def show(self, name: str) -> str:
        """Return a property of the kicker's service."""
        return self.sh('systemctl show --value --property "$1" "$2"', name, self.service)

    def summary(self) -> str:
        """Return the daemon's line in `systemctl status`."""
        lines = self.sh('systemctl show -p StatusText -p SubState "$1"', self.service).split('\n')
        shown = dict(line.split('=', 1) for line in lines)
        return shown['StatusText'] if shown['SubState'] == 'running' else ''

    def await_summary(self, text: str) -> None:
        wait_for(f'the daemon to say {text!r}', lambda: text in self.summary())

    def journal(self, output: str = 'cat') -> str:
        script = 'journalctl --sync; journalctl --quiet --all --output "$1" --unit "$2"'
        return self.sh(script, output, self.service)

    @contextlib.contextmanager
    def temporary_file(self, name: str, text: str) -> Iterator[None]:
        self.sh.write(f'{self.home}/{name}', text)
        try:
            yield
        finally:
            self.sh('rm -f "$1"', f'{self.home}/{name}')
