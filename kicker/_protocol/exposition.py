"""Turns the daemon's figures into Prometheus metrics. Importing this needs the `metrics` extra."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import get_args

import prometheus_client
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from .._reading import State
from .metrics import DeliveryFigures, Figures, WatchFigures

CONTENT_TYPE = 'text/plain; version=0.0.4; charset=utf-8'


class Exposition(Collector):
    def __init__(self, figures: Figures) -> None:
        self._figures = figures

    def text(self) -> bytes:
        return prometheus_client.generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        figures = self._figures
        yield GaugeMetricFamily(
            'kicker_start_time_seconds', 'When the daemon started.', figures['started']
        )
        yield GaugeMetricFamily('kicker_paused', 'Whether kicks are paused.', figures['paused'])
        yield from _of_watches(figures['watches'])
        yield _of_services(figures['services'])
        yield from _of_deliveries(figures['deliveries'])


def _of_watches(watches: Mapping[str, WatchFigures]) -> list[Metric]:
    states = GaugeMetricFamily(
        'kicker_watch_state',
        'Whether a watch is in this state.',
        labels=['watch', 'kind', 'state'],
    )
    changes = CounterMetricFamily(
        'kicker_watch_changes', "Changes of a watch's reading.", labels=['watch', 'kind']
    )
    for name, watch in watches.items():
        for state in get_args(State):
            states.add_metric([name, watch['kind'], state], watch['state'] == state)
        changes.add_metric([name, watch['kind']], watch['changes'])
    return [states, changes]


def _of_services(services: Iterable[tuple[str, str, int]]) -> Metric:
    states = GaugeMetricFamily(
        'kicker_service_state',
        'How many services of this name are in this state.',
        labels=['service', 'state'],
    )
    for name, state, count in services:
        states.add_metric([name, state], count)
    return states


def _of_deliveries(deliveries: Mapping[str, DeliveryFigures]) -> list[Metric]:
    kicks = CounterMetricFamily(
        'kicker_kicks', 'Kicks that have ended, by result.', labels=['target', 'result']
    )
    failing = GaugeMetricFamily(
        'kicker_kicks_failing',
        'Whether the last kick failed in the handler, or for lack of juju-exec.',
        labels=['target'],
    )
    latency = HistogramMetricFamily(
        'kicker_delivery_latency_seconds',
        'Time from the oldest change in a kick to its acknowledgement.',
        labels=['target'],
    )
    age = GaugeMetricFamily(
        'kicker_undelivered_age_seconds',
        'Age of the oldest undelivered change, or 0 if there is none.',
        labels=['target'],
    )
    down = GaugeMetricFamily(
        'kicker_workload_down',
        'Whether the workload has a fault that its charm did not intend.',
        labels=['target'],
    )
    for unit, delivery in deliveries.items():
        for result, count in delivery['kicks'].items():
            kicks.add_metric([unit, result], count)
        failing.add_metric([unit], delivery['failing'])
        buckets = list(delivery['latency_buckets'].items())
        latency.add_metric([unit], buckets, delivery['latency_sum'])
        age.add_metric([unit], delivery['oldest_undelivered'])
        down.add_metric([unit], delivery['workload_down'])
    return [kicks, failing, latency, age, down]
