"""The daemon's figures for Prometheus, and where it serves them. They hold no free text."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from typing import TypedDict

from .._paths import Paths
from .._reading import State

HOST = '127.0.0.1'

# Above Kubernetes' node ports, and above those that Linux gives to outgoing connections.
PORTS = range(61000, 65000)

MISSING_EXTRA = 'prometheus-client is not installed; depend on "charm-kicker[metrics]"'


class WatchFigures(TypedDict):
    kind: str
    state: State
    changes: int


class DeliveryFigures(TypedDict):
    kicks: dict[str, int]
    """By result."""
    latency_buckets: dict[str, int]
    """Cumulative, by upper bound."""
    latency_sum: float
    failing: bool
    oldest_undelivered: float
    workload_down: bool


class Figures(TypedDict):
    started: float
    paused: bool
    watches: dict[str, WatchFigures]
    services: list[tuple[str, str, int]]
    """Each a name or a pattern, a state, and how many such services are in it."""
    deliveries: dict[str, DeliveryFigures]
    """By the unit that is kicked."""


def first_port(paths: Paths, stored: Mapping[str, object]) -> int:
    """Return the port that a unit last served, or else one that other units seldom share."""
    if isinstance(port := stored.get('port'), int) and port in PORTS:
        return port
    return PORTS[zlib.crc32(paths.unit.encode()) % len(PORTS)]


def usual_port(paths: Paths) -> int:
    """Return the port that a daemon which cannot be asked will try first."""
    from . import state  # Few hooks need it.

    return first_port(paths, state.load(paths).sections.get('metrics', {}))


def url_path(paths: Paths) -> str:
    """Only this unit answers here, so a scrape of a port that has changed hands fails."""
    return f'/{paths.slug}/metrics'
