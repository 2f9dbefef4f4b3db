"""cluster-kicker on a control plane: its own kick, and its daemon at rest."""

from __future__ import annotations

import time
from collections.abc import Iterator

from tests.benchmark.idle import Meter
from tests.benchmark.lab import Lab, unit_of
from tests.benchmark.latency import against_bare_kick
from tests.benchmark.race import Switch, race
from tests.benchmark.results import Row, in_ms
from tests.integration.cluster import CP, Cluster

_SERVICE = 'snap.k8s.kube-scheduler.service'
# It takes a core for a second as it starts, and two changes a turn must not count as flapping.
_START_UP = 4.0


def deploy(cluster: Cluster) -> str:
    """Return the machine of a control plane that has begun to deploy."""
    cluster.deploy(CP, **{'min-workers': 0})
    return cluster.machine(unit_of(CP))


class Kubernetes:
    """On each turn one of the snap's services stops, which is timed, and starts again."""

    def __init__(self, lab: Lab, bare_lab: Lab) -> None:
        self._lab = lab
        self._bare = Switch(bare_lab, 'bare-beside-k8s', 'file')
        self._stops: list[float] = []
        self.meter = Meter(lab, CP)
        bare_lab.deploy_bare(self._bare.app, 'file')
        lab.cluster.expect({CP: ('active', '')})

    def run(self, rounds: int) -> None:
        race([self, self._bare], rounds)

    def take_turn(self) -> None:
        self._stops.append(self._lab.call('flip_service', _SERVICE, False, unit_of(CP))[0])
        self._lab.call('flip_service', _SERVICE, True, unit_of(CP))
        time.sleep(_START_UP)

    def rows(self) -> Iterator[Row]:
        history = self._lab.cluster.history(unit_of(CP))
        said = [entry.at for entry in history if 'kube-scheduler' in entry.message]
        ours = in_ms([min(at for at in said if at > stop) - stop for stop in self._stops])
        figure = "Change to status, by cluster-kicker's own kick"
        yield from against_bare_kick(figure, ours, self._bare.kick_to_status(), at_most=1.5)
        yield from self.meter.rows('k8sd and Kubernetes', cpu=0.5, mib=48)
