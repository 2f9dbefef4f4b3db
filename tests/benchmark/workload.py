"""What status-kicker with no option costs on two crowded machines: one noisy, and one quiet."""

from __future__ import annotations

import time
from collections.abc import Iterator

from tests.benchmark.idle import Meter
from tests.benchmark.lab import Lab, unit_of
from tests.benchmark.results import Row
from tests.integration import subordinate
from tests.integration.noise import Noise
from tests.integration.servers import Server
from tests.testbed.host import BedError

_SERVICES = 300
_ROUND_SECONDS = 60
_TIMER_SECONDS = 10


class _Crowded:
    """nginx and its charm, among enough other services that status-kicker follows `_SERVICES`."""

    def __init__(self, lab: Lab, name: str) -> None:
        self._cluster = lab.cluster
        self.nginx = Server(lab.cluster, 'nginx', lab.machine, f'{name}-nginx')
        self.meter = Meter(lab, f'{name}-kicker')
        sleepers = ' '.join(f'sleeper@{number}' for number in range(_SERVICES - 1))
        lab.call('sh', f'systemctl start {sleepers}')
        self.nginx.install()
        self.nginx.deploy_charm()
        subordinate.integrate_without_options(lab.cluster, self.nginx.unit, self.meter.app)
        self.nginx.expect_up()

    def check_it_watches(self) -> None:
        """A daemon that follows nothing would meet every goal."""
        running = subordinate.found(self._cluster, unit_of(self.meter.app))['running']
        if len(running) != _SERVICES:
            raise BedError(f'{self.meter.app} follows {len(running)} services, not {_SERVICES}')
        self.nginx.cause('stop')
        self.nginx.expect_down()
        self.nginx.cause('start')
        self.nginx.expect_up()

    def rows(self, what: str, *, cpu: float | None) -> Iterator[Row]:
        yield from self.meter.rows(f'no option, {_SERVICES} services, {what}', cpu=cpu, mib=30)
        yield Row('  kicks of the principal', self.meter.kicks(self.nginx.unit), at_most=0)


class Workload:
    def __init__(self, noisy: Lab, quiet: Lab) -> None:
        self._noisy, self._quiet = _Crowded(noisy, 'noisy'), _Crowded(quiet, 'quiet')
        self._noise = Noise(noisy.cluster, self._noisy.nginx.unit, timer_seconds=_TIMER_SECONDS)
        self.meters = [self._noisy.meter, self._quiet.meter]
        self._rounds = self._timer_runs = 0
        self._next_round = 0.0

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
        for machine in (self._noisy, self._quiet):
            machine.check_it_watches()

    def rows(self) -> Iterator[Row]:
        # Its CPU has no goal, since that follows how much noise is made.
        yield from self._noisy.rows('noisy', cpu=None)
        yield Row('  rounds of a login, apt, a reload and juju exec', self._rounds)
        yield Row('  runs of each of two timers', self._timer_runs)
        yield from self._quiet.rows('quiet', cpu=0.1)
