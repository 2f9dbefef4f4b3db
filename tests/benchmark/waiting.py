"""A hook that waits for a server which starts slowly: with the library, and as charms do today."""

from __future__ import annotations

import collections
import random
from collections.abc import Iterator
from statistics import median

from tests.benchmark.lab import Lab, unit_of
from tests.benchmark.results import Row, in_ms
from tests.integration.cluster import MODEL_CONFIG
from tests.testbed.packing import pack

_APP = 'waiting'
_TIMES = '/run/bench/waiting'
_INTERVAL = 'update-status-hook-interval'
_SHORTEST_START, _LONGEST_START = 2.0, 7.0
_WAYS = {
    'wait': 'A slow server listens, to the return of Kicker.wait',
    'tenacity': '  to the end of a tenacity loop that sleeps 1 s',
    'defer': '  to the handler that Kicker.defer held',
    'plain-defer': '  to the handler of a plain defer(), with update-status every minute',
}


class Waiting:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._late: dict[str, list[float]] = collections.defaultdict(list)
        self._after_probe: list[float] = []

    def run(self, rounds: int) -> None:
        cluster = self._lab.cluster
        cluster.juju.deploy(pack('tests/charms/bench-waiting'), _APP, to=self._lab.machine)
        cluster.expect({unit_of(_APP): ('active', '')})
        for _ in range(rounds):
            for way in random.sample(['wait', 'tenacity', 'defer'], 3):
                self._take_turn(way)
        cluster.juju.model_config({_INTERVAL: '1m'})  # The least that Juju allows.
        try:
            for _ in range(max(1, rounds // 4)):
                self._take_turn('plain-defer')
        finally:
            cluster.juju.model_config({_INTERVAL: MODEL_CONFIG[_INTERVAL]})

    def rows(self) -> Iterator[Row]:
        for way, figure in _WAYS.items():
            late = in_ms(self._late[way])
            note = f'{len(late)} starts; worst {max(late):,.0f} ms'
            yield Row(f'{figure}, p50', median(late), 'ms', None, note, late)
        late = in_ms(self._after_probe)
        yield Row(
            'The ready probe to the return of Kicker.wait, worst',
            max(late),
            'ms',
            50,
            samples=late,
        )

    def _take_turn(self, way: str) -> None:
        lab, delay = self._lab, random.uniform(_SHORTEST_START, _LONGEST_START)
        lab.cluster.juju.config(_APP, {'way': way, 'delay': delay})
        done = f'until test -s {_TIMES}/went-on; do sleep 0.5; done'
        script = f"timeout 150 sh -c '{done}'; cd {_TIMES}; for f in *; do head -1 $f; echo; done"
        asked, listening, went_on = map(float, lab.call('sh', script).split())
        self._late[way].append(went_on - listening)
        if way == 'wait':
            self._after_probe.append(went_on - asked)
        lab.cluster.juju.config(_APP, {'way': ''})
        lab.cluster.settle(quiet=0.5)
        lab.call('sh', f'systemctl stop slow-server; rm -r {_TIMES}')
