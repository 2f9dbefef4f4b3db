"""What daemons cost while nothing changes."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

from tests.benchmark.lab import Lab, daemon_of, unit_of
from tests.benchmark.latency import SIZES
from tests.benchmark.results import Row


@dataclasses.dataclass
class Meter:
    """Reads one application's daemon at the start and at the end of a quiet spell."""

    lab: Lab
    app: str
    before: dict[str, Any] = dataclasses.field(default_factory=dict)
    after: dict[str, Any] = dataclasses.field(default_factory=dict)

    def start(self) -> None:
        self.before = self.lab.call('usage', daemon_of(self.app))

    def stop(self) -> None:
        self.after = self.lab.call('usage', daemon_of(self.app))

    def used(self, what: str) -> float:
        return self.after[what] - self.before[what]

    def percent_of_a_core(self) -> float:
        return self.used('cpu') / self.used('at') * 100

    def kicks(self, unit: str) -> int:
        history = self.lab.cluster.history(unit, since=self.before['at'])
        return sum(entry.starts_kick and entry.at < self.after['at'] for entry in history)

    def rows(self, what: str, *, cpu: float | None, mib: float) -> Iterator[Row]:
        kicks = self.kicks(unit_of(self.app))
        written = self.after['files'].items() ^ self.before['files'].items()
        writes = len({path for path, _ in written}) + self.used('journal')
        yield Row(f'{self.used("at") / 60:.1f} idle minutes, {what}: kicks', kicks, at_most=0)
        yield Row('  files and journal lines written', writes, at_most=0)
        yield Row('  CPU, of one core', self.percent_of_a_core(), '%', cpu)
        yield Row('  resident memory', self.after['mib'], 'MiB', mib)


class Idle:
    def __init__(self, lab: Lab) -> None:
        self.meters = [Meter(lab, f'idle{size}') for size in SIZES]
        for size, meter in zip(SIZES, self.meters, strict=True):
            lab.deploy_kicked(meter.app, 'file', lab.fillers(size - 1))

    def rows(self) -> Iterator[Row]:
        fewest, *others = self.meters
        yield from fewest.rows(f'{SIZES[0]} watches', cpu=0.1, mib=28)
        for size, meter in zip(SIZES[1:], others, strict=True):
            times = size / SIZES[0]
            for what, value, unit, first in (
                ('CPU', meter.percent_of_a_core(), '%', fewest.percent_of_a_core()),
                ('memory', meter.after['mib'], 'MiB', fewest.after['mib']),
            ):
                yield Row(f'  {what} with {size} watches', value, unit, first * times, 'if linear')
