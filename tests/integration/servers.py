"""Real servers under charms that know nothing of this project, for the tests and the benchmark."""

from __future__ import annotations

import dataclasses
import itertools

from tests.integration import provisioning
from tests.integration.cluster import Cluster, Entry
from tests.testbed.packing import pack

NAMES = ('nginx', 'postgresql', 'redis', 'snap')

_VERBS = {'start': 'start', 'stop': 'stop', 'crash': 'kill --signal=KILL'}


@dataclasses.dataclass
class Server:
    """One of `NAMES` on a machine of its own, with the one unit of its charm."""

    cluster: Cluster
    name: str
    machine: str
    app: str
    service: str = ''
    """Known once it is installed."""

    @property
    def unit(self) -> str:
        return f'{self.app}/0'

    @property
    def restarts_itself(self) -> bool:
        """Whether systemd starts it again after a crash. Its status then has its process ID."""
        return self.name in ('redis', 'snap')

    def deploy_charm(self) -> None:
        charm = pack(f'tests/charms/plain-{self.name}')
        self.cluster.juju.deploy(charm, self.app, to=self.machine)

    def install(self) -> None:
        """Install and start the server, outside any hook."""
        if self.name == 'snap':
            folder = provisioning.upload(self.cluster, self.machine, 'greeter')
            self._sh(f'snap wait system seed.loaded; snap pack {folder} --filename=greeter.snap')
            self._sh('snap install --classic --dangerous greeter.snap')
            self.service = 'snap.greeter.server.service'
        elif self.name == 'postgresql':
            provisioning.install(self.cluster, self.machine, 'postgresql')
            self.service = f'postgresql@{self._sh("ls /etc/postgresql")}-main.service'
        elif self.name == 'redis':
            provisioning.install(self.cluster, self.machine, 'redis-server')
            self.service = 'redis-server.service'
        else:
            provisioning.install(self.cluster, self.machine, 'nginx-light')
            self._sh('systemctl enable --now nginx')  # The bed's image has it, disabled.
            self.service = 'nginx.service'

    def delay_listening(self, seconds: float) -> None:
        """Make the snap's server wait for so long after each start."""
        self._sh(f'echo {seconds} >/var/snap/greeter/common/delay')

    def delay_stopping(self, seconds: float) -> None:
        """Make the snap's server go on for so long after a stop has begun, as if it drained."""
        folder = f'/etc/systemd/system/{self.service}.d'
        drop_in = f'[Service]\\nExecStop=/bin/sleep {seconds}\\n'
        self._sh(f'mkdir -p {folder}; printf "{drop_in}" >{folder}/drain.conf')
        self._sh('systemctl daemon-reload')

    def cause(self, event: str) -> float:
        """Cause a `start`, a `stop` or a `crash`, and return the time just before."""
        return float(self._sh(f'date +%s.%N; systemctl {_VERBS[event]} {self.service}'))

    def show(self, name: str) -> str:
        """Return one of the service's properties."""
        return self._sh(f'systemctl show --value --property={name} {self.service}')

    def expect_down(self) -> None:
        self.cluster.expect({self.unit: ('blocked', 'is down$')})

    def expect_up(self, *, replacing: str = '') -> None:
        """Wait for the status to say that it is up, as another process than `replacing`."""
        pattern = f'is up, as process (?!{replacing}$)' if replacing else 'is up'
        self.cluster.expect({self.unit: ('active', pattern)})

    def statuses(self, since: float) -> list[Entry]:
        """Return the changes of the unit's status. To set the same one again is no change."""
        entries = [entry for entry in self.cluster.history(self.unit) if not entry.by_agent]
        pairs = itertools.pairwise(entries)
        return [new for old, new in pairs if new.at >= since and new.message != old.message]

    def _sh(self, script: str) -> str:
        return self.cluster.sh(self.machine, script)


def on_new_machines(cluster: Cluster) -> dict[str, Server]:
    """Return each server by name, with nothing installed or deployed yet."""
    machines = provisioning.add_machines(cluster, len(NAMES))
    return {
        name: Server(cluster, name, machine, f'plain-{name}')
        for name, machine in zip(NAMES, machines, strict=True)
    }
