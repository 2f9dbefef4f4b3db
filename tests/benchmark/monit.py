"""Debian's Monit, with a one-second cycle. It only alerts, and runs only when it is measured."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tests.benchmark.lab import Lab
from tests.integration import provisioning

_FOLDER = '/run/bench/monit'
_SERVICE = 'bench-monit'
_SETTINGS = f"""\
set daemon 1
set log {_FOLDER}/log
set pidfile {_FOLDER}/pid
set idfile {_FOLDER}/id
set statefile {_FOLDER}/state
"""
_ALERT = (
    'exec "/opt/bench/monit-alert down" else if succeeded then exec "/opt/bench/monit-alert up"'
)


class Check(NamedTuple):
    """A process, and the port at which Monit asks it in its own protocol."""

    name: str
    pidfile: str
    port: int | None = None
    protocol: str = 'default'

    def __str__(self) -> str:
        tests = ['does not exist']
        if self.port:  # The shortest timeout, and no retry, are what make it quickest.
            address = f'host 127.0.0.1 port {self.port}'
            tests.append(f'failed {address} protocol {self.protocol} with timeout 1 second')
        rules = ''.join(f'  if {test} then {_ALERT}\n' for test in tests)
        return f'check process "{self.name}" with pidfile "{self.pidfile}"\n{rules}'


class Monit:
    def __init__(self, lab: Lab) -> None:
        """Make it before status-kicker is there, which would miss the package's own service."""
        self._lab = lab
        provisioning.install(lab.cluster, lab.machine, 'monit')
        # `--now` does nothing for an init script.
        lab.call('sh', 'systemctl stop monit; systemctl disable --quiet monit')

    @contextlib.contextmanager
    def running(self, checks: Sequence[Check]) -> Iterator[None]:
        config = f'{_FOLDER}/monitrc'
        self._lab.call('write', config, _SETTINGS + ''.join(map(str, checks)))
        self._lab.call('sh', f'cd {_FOLDER}; rm -f state; : >alerts; chmod 600 monitrc')
        self._lab.call('sh', f'monit -t -c {config}')
        self._lab.call('sh', f'systemd-run --quiet --unit={_SERVICE} monit -I -c {config}')
        yield
        self._lab.call('sh', f'systemctl stop {_SERVICE}')

    def alerted(self, name: str, state: str, since: float) -> float | None:
        """Return when it first said that a service is `down`, or `up` again."""
        lines = map(str.split, self._lab.call('sh', f'cat {_FOLDER}/alerts').splitlines())
        times = (float(at) for at, *subject in lines if subject == [name, state])
        return next((at for at in times if at >= since), None)

    def usage(self) -> dict[str, Any]:
        return self._lab.call('usage', _SERVICE)
