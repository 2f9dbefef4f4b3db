"""Counts for the metrics: changes and kicks since the daemon started, and services by state."""

from __future__ import annotations

import collections
import math
import re
import time
from collections.abc import Collection, Mapping
from typing import get_args

from .._protocol.reports import FailureKind
from .._watches.service_states import STATES

_RESULTS = ('delivered', *get_args(FailureKind))
_LATENCY_BOUNDS = (0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, math.inf)
# Each is a series that Prometheus has to keep, for every unit.
_MAX_NAMED_SERVICES = 500


class KickCounters:
    """Every result starts at 0, or Prometheus would miss its first increase."""

    def __init__(self) -> None:
        self.results = dict.fromkeys(_RESULTS, 0)
        self.latency_sum = 0.0
        self._buckets = dict.fromkeys(_LATENCY_BOUNDS, 0)

    def observe(self, latency: float) -> None:
        self.latency_sum += latency
        for bound in self._buckets:
            self._buckets[bound] += latency <= bound

    def latency_buckets(self) -> dict[str, int]:
        return {'+Inf' if b == math.inf else str(b): n for b, n in self._buckets.items()}


class Counters:
    def __init__(self) -> None:
        self.started = time.time()
        self.changes = collections.Counter[str]()
        self.kicks = collections.defaultdict[str, KickCounters](KickCounters)

    def keep_only(self, watches: Collection[str]) -> None:
        for name in [name for name in self.changes if name not in watches]:
            del self.changes[name]


def count_services(states: Mapping[str, str]) -> list[tuple[str, str, int]]:
    """Give each service a count of its own, or beyond the limit, those that are worst off."""
    counts = collections.Counter[tuple[str, str]]()
    is_crowded = len(states) > _MAX_NAMED_SERVICES
    for name, state in sorted(states.items(), key=lambda item: (STATES.index(item[1]), item[0])):
        is_full = len(counts) >= _MAX_NAMED_SERVICES
        if is_crowded and state == 'running':
            name = re.sub(r'@.*\.', '@*.', name)
        counts['*' if is_full and (name, state) not in counts else name, state] += 1
    return [(name, state, count) for (name, state), count in counts.items()]
