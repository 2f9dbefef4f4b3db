"""The other control planes: what they publish, and this unit's direct probes of them."""

from __future__ import annotations

import ops

import kicker
from cluster_kicker.core.unit_state import UnitState
from cluster_kicker.juju import databags
from cluster_kicker.juju.claims import Claim
from cluster_kicker.juju.databags import RemoteUnit
from cluster_kicker.machine import host

# A dead primary is replaced after one period and two timeouts: the watch's, and a confirmation.
PROBE_PERIOD = 1.0
PROBE_TIMEOUT = 2.0
# The local probe waits longer than /readyz's own 2 s timeout for etcd, so that the reply names
# etcd as the cause. It must fail twice, since an etcd election can cause one failure.
OWN_PERIOD = 2.0
OWN_TIMEOUT = 5.0
OWN_THRESHOLD = 2


class Peers:
    def __init__(self, model: ops.Model, watches: kicker.Kicker, state: UnitState) -> None:
        self._model = model
        self._kicker = watches
        self._state = state
        self.relation = relation = model.get_relation('peers')  # Absent during install.
        self.related = (
            [RemoteUnit(relation, s) for s in databags.read_units(relation)] if relation else []
        )
        self._endpoints = databags.endpoints(relation) if relation else {}

    @property
    def units(self) -> list[RemoteUnit]:
        return [peer for peer in self.related if peer.key not in self._state.removed_units]

    @property
    def endpoints(self) -> dict[str, str]:
        present = {peer.data.unit for peer in self.units}
        return {unit: url for unit, url in self._endpoints.items() if unit in present}

    def best_claim(self) -> Claim | None:
        if self.relation is None:
            return None
        return databags.best_claim(self.relation, [self._model.unit, *self.relation.units])

    def has_reached(self, claim: Claim) -> bool:
        """Whether the claim's primary has ever passed a probe from this unit.

        The last reading may be older than the claim, so a fresh probe confirms it once.
        """
        unit = claim.unit
        if self._state.reached != claim.key and self.last(unit).ready and self.fresh(unit).ready:
            self._state.reached = claim.key
        return self._state.reached == claim.key

    def failure_reporters(self, claim: Claim) -> list[str]:
        return [
            unit for unit, reported in self.published('doubts').items() if reported == claim.key
        ]

    def published(self, key: str) -> dict[str, str]:
        """What each peer that is in the cluster has under this key, by unit."""
        if self.relation is None:
            return {}
        bags = self.relation.data
        return {unit: bags[self._model.get_unit(unit)].get(key, '') for unit in self.endpoints}

    def app_data(self, key: str) -> str:
        return self.relation.data[self._model.app].get(key, '') if self.relation else ''

    def tokens(self) -> list[str]:
        """Return the join tokens that peers have published for this unit."""
        if self.relation is None:
            return []
        key = databags.token_key(self._model.unit.name)
        bags = (self.relation.data[unit] for unit in self.relation.units)
        return sorted(bag[key] for bag in bags if key in bag)

    def watches(self) -> dict[str, kicker.Watch | None]:
        targets = dict(self.endpoints)
        claim = self.best_claim()
        if claim and claim.unit != self._model.unit.name:
            # A peer's claim may name a unit that has not joined the relation here yet.
            targets.setdefault(claim.unit, claim.endpoint)
        conf = host.ADMIN_CONF
        own = kicker.KubeApi(conf, period=OWN_PERIOD, timeout=OWN_TIMEOUT, threshold=OWN_THRESHOLD)
        direct = {
            self._watch(unit): kicker.KubeApi(
                conf, server=endpoint, period=PROBE_PERIOD, timeout=PROBE_TIMEOUT
            )
            for unit, endpoint in targets.items()
        }
        return {'api': own, **direct}

    def last(self, unit: str) -> kicker.Reading:
        return self._kicker[self._watch(unit)]

    def fresh(self, unit: str) -> kicker.Reading:
        return self._kicker.check(self._watch(unit))

    def _watch(self, unit: str) -> str:
        return 'api' if unit == self._model.unit.name else f'api-{unit.rpartition("/")[2]}'
