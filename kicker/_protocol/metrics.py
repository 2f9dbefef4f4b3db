"""The daemon's figures for Prometheus, and where it serves them. They hold no free text."""

from __future__ import annotations

import contextlib
import zlib
from typing import TypedDict

from .. import _files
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


class Figures(TypedDict):
    started: float
    paused: bool
    watches: dict[str, WatchFigures]
    deliveries: dict[str, DeliveryFigures]
    """By the unit that is kicked."""


def usual_port(paths: Paths) -> int:
    """Return the port that a unit last served, or else one that other units seldom share."""
    port = (_files.load_if_readable(paths.metrics_port) or {}).get('port')
    if isinstance(port, int) and port in PORTS:
        return port
    return PORTS[zlib.crc32(paths.unit.encode()) % len(PORTS)]


def remember_port(paths: Paths, port: int) -> None:
    if port != usual_port(paths):
        with contextlib.suppress(OSError):  # The next daemon then searches again.
            _files.save(paths.metrics_port, {'port': port})


def url_path(paths: Paths) -> str:
    """Only this unit answers here, so a scrape of a port that has changed hands fails."""
    return f'/{paths.slug}/metrics'
