"""One healthy watch, beside as many hanging URLs as the limits allow."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import median

from tests.benchmark.idle import Meter
from tests.benchmark.lab import Lab, daemon_of
from tests.benchmark.race import Switch, race
from tests.benchmark.results import Row

_APP = 'hanging'
_WATCHES, _URLS = 250, 16
# Longer than a probe's timeout, so that every watch has delivered its first reading.
_QUIET = 8.0


class Hanging:
    """It keeps its machine busy, so it is deployed only when its turn has come."""

    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._switch = Switch(lab, _APP, 'file')
        self._meter = Meter(lab, _APP)
        self._threads: list[int] = []

    def run(self, rounds: int) -> None:
        server = f'http://127.0.0.1:{self._lab.call("listen_without_answering")}'
        watches = [
            (f'url-{watch}', 'HTTP', [f'{server}/{watch}/{url}' for url in range(_URLS)])
            for watch in range(_WATCHES)
        ]
        self._lab.deploy_kicked(_APP, 'file', watches)
        self._lab.cluster.settle(quiet=_QUIET)
        self._meter.start()
        race([self._switch], rounds, self._count_threads)
        self._meter.stop()

    def rows(self) -> Iterator[Row]:
        meter, times = self._meter, self._switch.change_to_kick()
        figure = f'{_WATCHES} watches of {_URLS} hanging URLs: restarts'
        note = f'{meter.percent_of_a_core():.0f}% of a core, {meter.after["mib"]:.0f} MiB'
        yield Row(figure, int(meter.used('pid') != 0), '', 0, note)
        yield Row('  threads, at most', max(self._threads), at_most=8)
        note = f'{len(times)} changes; p50 {median(times):.1f} ms'
        yield Row('  a healthy change to juju-exec, worst', max(times), 'ms', 100, note, times)

    def _count_threads(self) -> None:
        self._threads.append(self._lab.call('usage', daemon_of(_APP))['threads'])
