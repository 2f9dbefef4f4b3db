"""A polled watch at its default period, which `wake_on` tells of nginx's death and start."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import median

from tests.benchmark.lab import Lab, unit_of
from tests.benchmark.race import Flip, Switch, race
from tests.benchmark.results import Row

_APP = 'waking'
_SERVICE, _PORT = 'nginx.service', 80


class _Server(Switch):
    """On each turn the server is started or killed."""

    def take_turn(self) -> None:
        on = len(self.flips) % 2 == 0
        if on:
            times = self.lab.call('start_server', _SERVICE, _PORT, unit_of(self.app))
        else:
            times = self.lab.call('kill_server', _SERVICE, unit_of(self.app))
        self.flips.append(Flip(on, *times))


class Waking:
    """Its eager probes would disturb other contenders, so it races alone."""

    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._server = _Server(lab, _APP, 'service')

    def run(self, rounds: int) -> None:
        watch = ('switch', 'HTTP', f'http://127.0.0.1:{_PORT}/', {'wake_on': [_SERVICE]})
        self._lab.deploy_watching(_APP, [watch])
        race([self._server], rounds)
        self._server.change_to_status()  # Fails unless each change reached the status.
        self._lab.call('sh', f'systemctl stop {_SERVICE}')

    def rows(self) -> Iterator[Row]:
        times = self._server.change_to_kick()
        for event, samples, goal in (
            ('death', times[1::2], 50),
            ('first good answer', times[::2], 250),
        ):
            figure = f"A server's {event} to juju-exec, by wake_on, p50"
            yield Row(figure, median(samples), 'ms', goal, f'{len(samples)} changes', samples)
            yield Row('  worst', max(samples), 'ms', goal)
