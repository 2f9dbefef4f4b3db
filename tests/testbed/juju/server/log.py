"""A model's log, as `juju debug-log` reads it."""

from __future__ import annotations

import collections
import dataclasses
import functools
import re
from collections.abc import Callable

from tests.testbed.juju.common import JujuError

LEVELS = ('TRACE', 'DEBUG', 'INFO', 'WARNING', 'ERROR', 'CRITICAL')
_KEPT = 200_000  # Some 50 MB, so that a long chaos run cannot exhaust memory.


@dataclasses.dataclass(frozen=True)
class Record:
    entity: str
    when: float
    level: str
    module: str
    message: str


class Log:
    def __init__(self) -> None:
        self.records: collections.deque[Record] = collections.deque(maxlen=_KEPT)
        self.followers: list[Callable[[Record], None]] = []

    def add(self, record: Record, logging_config: str) -> None:
        levels, module = parse_levels(logging_config), record.module
        while module not in levels:
            module = module.rpartition('.')[0]
        if rank(record.level) >= levels[module]:
            self.records.append(record)
            for follower in self.followers:
                follower(record)


def rank(level: str) -> int:
    if level.upper() not in LEVELS:
        raise JujuError(f'unknown severity level "{level}"')
    return LEVELS.index(level.upper())


@functools.cache
def parse_levels(logging_config: str) -> dict[str, int]:
    """Read `<root>=INFO;unit=DEBUG` into each module's lowest rank. The root's name is empty."""
    levels = {'': rank('WARNING')}
    for entry in re.findall(r'[^;,:\s]+', logging_config):
        module, _, level = entry.rpartition('=')
        levels[module.replace('<root>', '')] = rank(level)
    return levels
