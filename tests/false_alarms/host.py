"""A machine with Debian's servers on it, and the status-kicker that watches them."""

from __future__ import annotations

import json
import subprocess
import time
from pathlib import Path

from tests.benchmark.lab import Lab
from tests.integration import idle_charm, provisioning, subordinate
from tests.integration.cluster import Entry
from tests.testbed.host import BedError
from tests.testbed.machines import Lxd

_SERVERS = (
    *('apache2', 'cron', 'gunicorn', 'haproxy', 'mariadb-server', 'memcached', 'mosquitto'),
    *('openssh-server', 'postfix', 'postgresql', 'redis-server', 'rsyslog'),
)
_TOOLS = ('dpkg-repack', 'logrotate', 'python3-psycopg2', 'python3-pymysql')
_FOLDER = '/opt/false-alarms'
_FROZEN = 'mosquitto.service'
_NOTICED_WITHIN = 60.0


class Host:
    def __init__(self, name: str, lab: Lab) -> None:
        self.name, self.machine = name, lab.machine
        self._lab, self._cluster = lab, lab.cluster
        self._container = Lxd.attach().machine(
            lab.cluster.juju.status().machines[lab.machine].instance_id
        )
        self.alarms: list[Entry] = []

    def install(self) -> None:
        # Each sync would wait for the disk, and the machine is thrown away.
        self._lab.call('write', '/etc/dpkg/dpkg.cfg.d/quick', 'force-unsafe-io\n')
        provisioning.install(self._cluster, self.machine, *_SERVERS, *_TOOLS)
        self._container.push(Path(__file__).with_name('machine'), _FOLDER)
        self._container.run([f'{_FOLDER}/prepare'])

    def begin(self) -> None:
        """Wait for status-kicker to be active. Whatever else it says from now on is an alarm."""
        units = self._cluster.juju.status().get_units(idle_charm.NAME)
        [self._principal] = [name for name, unit in units.items() if unit.machine == self.machine]
        self._unit = subordinate.unit_on(self._cluster, self._principal)
        self._cluster.expect({self._unit: ('active', 'workload|watching')})
        self._before = self._usage()
        self._read_until = self._before['at']
        self._kicks = {self._principal: set[float](), self._unit: set[float]()}

    def start_load(self, chore_gap: float) -> subprocess.Popen[str]:
        argv = self._container.exec_argv(['python3', f'{_FOLDER}/load.py', str(chore_gap)])
        return subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def new_statuses(self) -> list[Entry]:
        """Return each status since the last call that is an alarm, or that ends one."""
        logs = {unit: self._cluster.status_log(unit) for unit in self._kicks}
        for unit, log in logs.items():
            self._kicks[unit] |= {e.at for e in log if e.starts_kick and e.at > self._before['at']}
        news, was_alarm = [], False
        for entry in logs[self._unit]:
            if entry.by_agent and entry.status != 'error':
                continue
            is_alarm = entry.status != 'active'
            if entry.at > self._read_until:
                self._read_until = entry.at
                news += [entry] if is_alarm or was_alarm else []
                self.alarms += [entry] if is_alarm else []
            was_alarm = is_alarm
        return news

    def figures(self) -> str:
        before, after = self._before, self._usage()
        if after['pid'] != before['pid']:
            raise BedError(f'the daemon of {self._unit} has been restarted')
        cpu = (after['cpu'] - before['cpu']) / (after['at'] - before['at'])
        running = subordinate.found(self._cluster, self._unit)['running']
        return (
            f'{len(self.alarms)} false alarms; {len(self._kicks[self._principal])} kicks of the '
            f'principal and {len(self._kicks[self._unit])} of status-kicker; the daemon took '
            f'{cpu:.2%} of a core, and went from {before["mib"]:.1f} to {after["mib"]:.1f} MiB; '
            f'it follows {" ".join(running)}'
        )

    def time_real_fault(self) -> str:
        """Freeze a server. A status-kicker that watched nothing would raise no alarm either."""
        script = f'date +%s.%N; systemctl kill --signal=STOP {_FROZEN}'
        caused = float(self._lab.call('sh', script))
        while time.time() < caused + _NOTICED_WITHIN:
            time.sleep(1)
            for entry in self._cluster.status_log(self._unit):
                if entry.at > caused and entry.status == 'blocked' and _FROZEN in entry.message:
                    return f'blocked {entry.at - caused:.1f} s after a freeze: {entry.message}'
        raise BedError(f'{self._unit} missed a real fault: {_FROZEN} is frozen')

    def _usage(self) -> dict:
        return self._lab.call('usage', f'kicker-{self._unit.replace("/", "-")}')


def end_load(load: subprocess.Popen[str]) -> dict[str, dict[str, int]]:
    """Return its counts, once its last chore is done."""
    output, _ = load.communicate()
    if load.returncode:
        raise BedError('the load failed, for the reason above')
    return json.loads(output)
