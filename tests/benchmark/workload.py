"""What status-kicker with no option costs on three crowded machines, and what Monit costs.

One machine is noisy, one is quiet, and on one a server holds 10,000 connections.
"""

from __future__ import annotations

import time
from collections.abc import Iterator

from tests.benchmark.idle import Meter
from tests.benchmark.lab import LASTING_SECONDS, Lab, unit_of
from tests.benchmark.monit import Check, Monit
from tests.benchmark.results import Row
from tests.integration import subordinate
from tests.integration.noise import Noise
from tests.integration.servers import Server
from tests.testbed.host import BedError

_SERVICES = 300
_PORTS = range(7000, 7030)
_LISTENERS = {f'listener@{port}': port for port in _PORTS}
_SLEEPERS = [f'sleeper@{number}' for number in range(_SERVICES - len(_LISTENERS) - 1)]
_CONNECTIONS = 10_000
_ROUND_SECONDS = 60
_TIMER_SECONDS = 10
_MONIT_START_SECONDS = 3
_CPU_GOAL, _MIB_GOAL = 0.3, 32

_WRITE_PIDFILES = """
mkdir -p /run/bench/pids
for name in {names}; do systemctl show -P MainPID $name >/run/bench/pids/$name; done
"""


class _Crowded:
    """nginx and its charm, among enough other services that status-kicker follows `_SERVICES`."""

    def __init__(self, lab: Lab, name: str) -> None:
        self.lab, self._cluster = lab, lab.cluster
        self.nginx = Server(lab.cluster, 'nginx', lab.machine, f'{name}-nginx')
        self.meter = Meter(lab, f'{name}-kicker')
        self._unit = unit_of(self.meter.app)
        lab.call('sh', f'systemctl start {" ".join([*_LISTENERS, *_SLEEPERS])}')
        self.nginx.install()
        self.nginx.deploy_charm()
        subordinate.integrate_without_options(lab.cluster, self.nginx.unit, self.meter.app)
        self.nginx.expect_up()

    def check_it_watches(self) -> None:
        """A daemon that follows nothing would meet every goal. This leaves a port closed."""
        running = subordinate.found(self._cluster, self._unit)['running']
        if len(running) != _SERVICES:
            raise BedError(f'{self.meter.app} follows {len(running)} services, not {_SERVICES}')
        self.nginx.cause('stop')
        self.nginx.expect_down()
        self.nginx.cause('start')
        self.nginx.expect_up()
        self.lab.call('sh', f'systemctl kill --signal=USR1 listener@{_PORTS[0]}')
        self._cluster.expect({self._unit: ('blocked', f'port {_PORTS[0]}')})

    def rows(self, what: str, *, cpu: float | None) -> Iterator[Row]:
        what = f'no option, {_SERVICES} services, {what}'
        yield from self.meter.rows(what, cpu=cpu, mib=_MIB_GOAL)
        yield Row('  kicks of the principal', self.meter.kicks(self.nginx.unit), at_most=0)


class Workload:
    def __init__(self, noisy: Lab, quiet: Lab, connected: Lab) -> None:
        self._monit = Monit(quiet)
        self._noisy, self._quiet = _Crowded(noisy, 'noisy'), _Crowded(quiet, 'quiet')
        self._connected = _Crowded(connected, 'connected')
        connected.call('connect', _PORTS[0], _CONNECTIONS)
        self._noise = Noise(noisy.cluster, self._noisy.nginx.unit, timer_seconds=_TIMER_SECONDS)
        self._lasting_at = time.monotonic() + LASTING_SECONDS
        self._machines = (self._noisy, self._quiet, self._connected)
        self.meters = [machine.meter for machine in self._machines]
        self._rounds = self._timer_runs = 0
        self._next_round = 0.0
        self._monit_rows: list[Row] = []

    def await_lasting(self) -> None:
        """A daemon stores what it has learnt, once. That is no part of being idle."""
        time.sleep(max(0.0, self._lasting_at - time.monotonic()))

    def start(self) -> None:
        self._timer_runs = -self._noise.timer_runs()

    def make_noise_if_due(self) -> None:
        if time.monotonic() >= self._next_round:
            self._next_round = time.monotonic() + _ROUND_SECONDS
            self._noise.make_round()
            self._rounds += 1

    def stop(self) -> None:
        """Call it once the meters have stopped."""
        self._timer_runs += self._noise.timer_runs()
        self._noise.stop_timers()
        self._check_connections()
        # Only now, since its checks connect, and a quiet machine would no longer be quiet.
        self._measure_monit(seconds=self._quiet.meter.used('at') / 10)
        for machine in self._machines:
            machine.check_it_watches()
        self._connected.lab.call('disconnect')

    def rows(self) -> Iterator[Row]:
        # Its CPU has no goal, since that follows how much noise is made.
        yield from self._noisy.rows('noisy', cpu=None)
        yield Row('  rounds of a login, apt, a reload and juju exec', self._rounds)
        yield Row('  runs of each of two timers', self._timer_runs)
        yield from self._quiet.rows('quiet', cpu=_CPU_GOAL)
        yield from self._connected.rows(f'{_CONNECTIONS:,} connections', cpu=_CPU_GOAL)
        yield from self._monit_rows

    def _check_connections(self) -> None:
        count = f'ss -Htn state established sport = {_PORTS[0]} | wc -l'
        if (held := int(self._connected.lab.call('sh', count))) != _CONNECTIONS:
            raise BedError(f'the server holds {held} connections, not {_CONNECTIONS}')

    def _measure_monit(self, seconds: float) -> None:
        """It checks each process, and each port."""
        lab, ports = self._quiet.lab, {**dict.fromkeys(_SLEEPERS), **_LISTENERS}
        lab.call('sh', _WRITE_PIDFILES.format(names=' '.join(ports)))
        checks = [Check(name, f'/run/bench/pids/{name}', port) for name, port in ports.items()]
        with self._monit.running([*checks, Check('nginx', '/run/nginx.pid', 80, 'http')]):
            time.sleep(_MONIT_START_SECONDS)
            before = self._monit.usage()
            time.sleep(seconds)
            after = self._monit.usage()
            caused = self._quiet.nginx.cause('stop')
            lab.cluster.eventually(
                "Monit's alert", lambda: self._monit.alerted('nginx', 'down', caused)
            )
        self._quiet.nginx.cause('start')
        self._quiet.nginx.expect_up()
        cpu = (after['cpu'] - before['cpu']) / (after['at'] - before['at']) * 100
        figure = f'{seconds / 60:.1f} idle minutes, Monit, {_SERVICES} services: CPU, of one core'
        self._monit_rows = [Row(figure, cpu, '%'), Row('  resident memory', after['mib'], 'MiB')]
