"""The healer charm with status-kicker beside it, on a machine that a module's tests share."""

from __future__ import annotations

import shlex

from tests.integration import subordinate
from tests.integration.cluster import Cluster
from tests.integration.daemon import Daemon
from tests.integration.subordinate import KICKER
from tests.testbed.packing import pack

ALL_RUN = '(is|are) running$'
CALM = 'on a change of workload$'

_DEFAULTS = {
    'first': '',
    'check': 'systemctl is-active --quiet $service',
    'restart': 'systemctl restart $service',
    'configure': '',
}
_SERVICE = """
[Unit]
StartLimitIntervalSec=0
[Service]
ExecStartPre=sh -c 'echo >>/run/%N.starts'
ExecStart={command}
{settings}
[Install]
WantedBy=multi-user.target
"""


class Healer:
    def __init__(self, cluster: Cluster, app: str = 'healer', to: str | None = None):
        self.cluster, self.app, self.unit = cluster, app, f'{app}/0'
        self.service = 'nginx'
        self._added: list[str] = []
        self._earlier_alarms = 0
        cluster.juju.deploy(pack('tests/charms/healer'), app, to=to)
        self.kicker = subordinate.integrate_without_options(cluster, self.unit)
        self.daemon = Daemon(cluster, self.kicker)

    def sh(self, script: str) -> str:
        return self.cluster.sh(self.unit, script)

    def write(self, path: str, text: str) -> None:
        self.sh(f'mkdir -p $(dirname {path}); printf %s {shlex.quote(text)} >{path}')

    def spawn(self, script: str) -> None:
        """Start a script, and do not wait for it."""
        self.sh(f'setsid --fork sh -ec {shlex.quote(script)} </dev/null >/dev/null 2>&1')

    def add_service(self, name: str, settings: str = '', command: str = 'sleep infinity') -> None:
        """Start a service that lasts until `clear`. It may be an instance, such as `worker@1`."""
        text = _SERVICE.format(command=command, settings=settings)
        self.write(_unit_file(name), text)
        self.sh(f'systemctl enable --now {name}')
        self._added.append(name)

    def look_after(self, service: str, mode: str = 'kick', **options: str) -> None:
        """Configure both charms, and start with a new daemon, and no run or alarm counted."""
        self.service = service
        token = f'/run/{self.app}.configured'
        self.sh(f'rm -f {token}')
        configure = f'touch {token}  # For {service} in mode {mode}.'
        config = {**_DEFAULTS, 'service': service, 'configure': configure, **options}
        self.cluster.juju.config(self.app, config)
        self.cluster.eventually('config-changed', lambda: self.sh(f'ls {token} || true'))
        self.set_mode(mode)
        self.daemon.restart()
        self.daemon.expect_rest(ALL_RUN)
        self.sh(f': >/run/{self.app}.log')
        self.expect_kicker('')
        self._earlier_alarms = len(subordinate.alarms(self.cluster, self.kicker))

    def set_mode(self, mode: str) -> None:
        self.cluster.juju.config(KICKER, {'mode': mode})
        # The subordinate's hook passes it on, and only the daemon's settings show when.
        settings = f'/var/lib/kicker/{self.kicker.replace("/", "-")}/settings.json'

        def is_set() -> bool:
            text = self.sh(f'cat {settings}')
            return '"mode"' not in text if mode == 'kick' else f'"{mode}"' in text

        self.cluster.eventually(f'mode {mode}', is_set)

    def clear(self) -> None:
        """Stop the daemon, and remove the services that were added."""
        # Under the machine lock, since a hook that starts the daemon would cancel the stop.
        stop = f'systemctl stop {self.daemon.service}'
        subordinate.run_under_lock(self.cluster, self.kicker, stop)
        if names := ' '.join(self._added):
            # One that has lasted would be missed for as long as its file is there.
            files = ' '.join({_unit_file(name) for name in self._added})
            self.sh(f'systemctl disable --now {names}; rm {files}')
            self.sh('systemctl daemon-reload; systemctl reset-failed')
        self._added.clear()

    def crash(self, service: str = '') -> None:
        self.sh(f'systemctl kill --signal=KILL {service or self.service}')

    def state(self, service: str = '') -> str:
        return self.sh(f'systemctl is-active {service or self.service} || true')

    def starts(self, service: str = '') -> int:
        return int(self.sh(f'wc -l </run/{service or self.service}.starts'))

    def runs(self) -> int:
        """Return how often update-status has begun."""
        return self.notes().count('began')

    def notes(self) -> list[str]:
        """Return `began` for each update-status, and `ended` for each that reached its end."""
        return self.sh(f'cat /run/{self.app}.log').split()

    def alarms(self) -> list[str]:
        """Return the message of each time that status-kicker was set to blocked."""
        return subordinate.alarms(self.cluster, self.kicker)[self._earlier_alarms :]

    def expect_up(self) -> None:
        self.cluster.expect({self.unit: ('active', f'^{self.service} is up$')})

    def expect_down(self) -> None:
        self.cluster.expect({self.unit: ('blocked', f'^{self.service} is down$')})

    def expect_kicker(self, pattern: str, status: str = 'active') -> None:
        self.cluster.expect({self.kicker: (status, pattern)})

    def expect_alarm(self, problem: str, *notes: str, service: str = '') -> None:
        status = subordinate.alarm(service or self.service, problem, *notes)
        self.cluster.expect({self.kicker: status})

    def expect_no_false_alarm(self) -> None:
        self.expect_kicker(CALM)
        assert self.alarms() == []


def _unit_file(name: str) -> str:
    return f'/etc/systemd/system/{"".join(name.partition("@")[:2])}.service'
