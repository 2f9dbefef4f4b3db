"""Figures with their goals, as a table and as JSON."""

from __future__ import annotations

import dataclasses
import datetime
import json
import math
import os
import platform
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tests.testbed.host import CHECKOUT

_CAVEAT = (
    "Juju is the test bed's stand-in, whose juju-exec takes about 5 ms where Juju's takes 40:\n"
    'on real Juju, expect each time until a status to be about 35 ms longer.'
)


@dataclasses.dataclass(frozen=True)
class Row:
    figure: str
    value: float
    unit: str = ''
    at_most: float | None = None
    """The goal, if there is one."""
    note: str = ''
    samples: Sequence[float] = ()
    """What the value was worked out from, in the same unit."""

    @property
    def met(self) -> bool | None:
        return None if self.at_most is None else self.value <= self.at_most


def percentile(samples: Sequence[float], percent: float) -> float:
    """By nearest rank, so that it is always something that happened."""
    return sorted(samples)[math.ceil(len(samples) * percent / 100) - 1]


def in_ms(seconds: Sequence[float]) -> list[float]:
    return [round(value * 1000, 3) for value in seconds]


def conditions() -> dict[str, Any]:
    """Describe the hardware and the code. Call it first, while the load is all other people's."""
    model = re.search(r'^model name\s*: (.*)', Path('/proc/cpuinfo').read_text(), re.MULTILINE)
    git = ['git', '-C', str(CHECKOUT), 'describe', '--always', '--dirty']
    return {
        'date': datetime.datetime.now(datetime.timezone.utc).isoformat(timespec='seconds'),
        'commit': subprocess.run(git, capture_output=True, text=True).stdout.strip(),
        'cpu': model[1] if model else platform.machine(),
        'cores': len(os.sched_getaffinity(0)),
        'memory_gib': round(os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE') / 2**30),
        'kernel': platform.release(),
        'load_before': round(os.getloadavg()[0], 2),
    }


def table(facts: dict[str, Any], rows: Sequence[Row]) -> str:
    labels = {True: 'met', False: 'MISSED', None: ''}
    cells = [('Figure', 'Measured', 'At most', '', '')]
    for row in rows:
        goal = '' if row.at_most is None else _quantity(row.at_most, row.unit)
        value = _quantity(row.value, row.unit)
        cells.append((row.figure, value, goal, labels[row.met], row.note))
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    layout = '{{:<{}}}  {{:>{}}}  {{:>{}}}  {{:<{}}}  {{}}'.format(*widths)
    heading = (
        '{cores} cores of {cpu}, {memory_gib} GiB, Linux {kernel}\n'
        'commit {commit}, {date}; load {load_before} before and {load_during} during the run'
    ).format(**facts)
    judged = [row.met for row in rows if row.met is not None]
    lines = [layout.format(*line).rstrip() for line in cells]
    tally = f'{sum(judged)} of {len(judged)} goals met.'
    return '\n'.join([heading, '', *lines, '', tally, _CAVEAT])


def save(path: Path, facts: dict[str, Any], rows: Sequence[Row]) -> None:
    listed = [{**dataclasses.asdict(row), 'met': row.met} for row in rows]
    path.write_text(json.dumps({'format': 1, **facts, 'rows': listed}, indent=1) + '\n')


def _quantity(value: float, unit: str) -> str:
    number = f'{value:,.0f}' if abs(value) >= 100 else f'{value:.3g}'
    return f'{number} {unit}'.strip()
