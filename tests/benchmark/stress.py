"""A source that flaps, and a daemon that lives through very many changes."""

from __future__ import annotations

import time
from collections.abc import Iterator

from tests.benchmark.idle import Meter
from tests.benchmark.lab import Lab, switch_file, unit_of
from tests.benchmark.results import Row

# One more than a thousand, so that it ends in a state in which it did not begin.
_FLAPS, _FLAP_SECONDS = 1001, 10.0
# Longer than the courier's widest gap, so that no kick is still to come.
_QUIET = 3.5

_FOLDER, _FILES = '/run/bench/churning/files', 200


class Flaps:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._began = self._ended = 0.0
        lab.deploy_kicked('flapping', 'file')

    def run(self) -> None:
        self._began = time.time()
        self._ended = self._lab.call('flap', switch_file('flapping'), _FLAPS, _FLAP_SECONDS)
        self._lab.cluster.settle(quiet=_QUIET)

    def rows(self) -> Iterator[Row]:
        history = self._lab.cluster.history(unit_of('flapping'), since=self._began)
        kicks = [entry for entry in history if entry.starts_kick]
        statuses = [entry for entry in history if not entry.by_agent]
        note = f'the last began {kicks[-1].at - self._ended:+.1f} s from the last flap'
        yield Row(f'{_FLAPS:,} flaps in {_FLAP_SECONDS:g} s: kicks', len(kicks), '', 15, note)
        yield Row('  units left with a stale status', int(statuses[-1].message != 'on'), at_most=0)


class Churn:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._meter = Meter(lab, 'churning')
        self._changes = 0
        lab.call('sh', f'mkdir -p {_FOLDER}; cd {_FOLDER}; touch $(seq {_FILES})')
        files = [(f'file-{n}', 'File', f'{_FOLDER}/{n}') for n in range(1, _FILES + 1)]
        lab.deploy_kicked('churning', 'file', files)

    def run(self, changes: int) -> None:
        self._churn(changes // 10)  # The history and the allocator's pools fill.
        self._meter.start()
        self._changes = self._churn(changes)
        self._meter.stop()

    def rows(self) -> Iterator[Row]:
        meter = self._meter
        note = f'{meter.used("cpu") / self._changes * 1000:.2f} ms of CPU each'
        yield Row(f'{self._changes:,} changes: restarts', int(meter.used('pid') != 0), '', 0, note)
        for figure, what, unit, slack in (
            ('memory', 'mib', 'MiB', 1),
            ('descriptors', 'descriptors', '', 0),
            ('threads', 'threads', '', 0),
        ):
            note = f'from {meter.before[what]:.3g}'
            yield Row(f'  growth of {figure}', meter.used(what), unit, slack, note)

    def _churn(self, changes: int) -> int:
        seen = self._lab.call('churn', unit_of('churning'), _FOLDER, _FILES, changes)
        self._lab.cluster.settle(quiet=_QUIET)
        return seen
