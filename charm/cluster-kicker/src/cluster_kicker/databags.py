"""The format of the relation data. docs/reference/cluster-kicker.md lists every key."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, MutableMapping
from typing import NamedTuple

import ops

from . import releases
from .primary import Claim, best
from .rollout import Progress


class UnitData(NamedTuple):
    """The unit data that a worker sends to the control plane, or a control plane to its peers."""

    unit: str
    """The unit's name in this model. For a cross-model unit, it differs from `own_name`."""
    own_name: str = ''
    node: str = ''
    request: str = ''
    """Set while the unit wants a join token, and different for each new token."""
    public_key: str = ''
    """Set while the unit wants a join token: the key to seal it with."""
    rejoin: bool = False
    joined: bool = False
    healthy: bool = False
    """Whether all of its services run. The Node alone would stay Ready for 50 s after a stop."""
    progress: Progress = Progress()

    @classmethod
    def read(cls, unit: str, bag: Mapping[str, str]) -> UnitData:
        return cls(
            unit=unit,
            own_name=bag.get('unit', unit),
            node=bag.get('node', ''),
            request=bag.get('request', ''),
            public_key=bag.get('public-key', ''),
            rejoin=bag.get('rejoin') == 'true',
            joined=bag.get('joined') == 'true',
            healthy=bag.get('healthy') == 'true',
            progress=Progress(
                release=releases.loads(bag.get('release', '')),
                target=releases.loads(bag.get('target', '')),
                settling=bag.get('settling') == 'true',
                error=bag.get('upgrade-error', ''),
            ),
        )

    def fields(self) -> dict[str, str]:
        flags = {'rejoin': self.rejoin, 'joined': self.joined, 'healthy': self.healthy}
        flags['settling'] = self.progress.settling
        flagged = {key: 'true' if value else '' for key, value in flags.items()}
        return {
            'unit': self.own_name,
            'node': self.node,
            'request': self.request,
            'public-key': self.public_key,
            'release': releases.dumps(self.progress.release),
            'target': releases.dumps(self.progress.target),
            'upgrade-error': self.progress.error,
            **flagged,
        }


def read_units(relation: ops.Relation) -> list[UnitData]:
    """Read each remote unit's data, sorted by unit number."""
    units = sorted(relation.units, key=lambda unit: (len(unit.name), unit.name))
    return [UnitData.read(unit.name, relation.data[unit]) for unit in units]


def claim_fields(claim: Claim | None) -> dict[str, str]:
    """Fields for peers. Every unit repeats the best claim, in case the claimant is removed."""
    if claim is None:
        return {}
    return {'epoch': str(claim.epoch), 'primary': claim.endpoint, 'primary-unit': claim.unit}


def primary_fields(claim: Claim | None, healthy: Iterable[str]) -> dict[str, str]:
    """Fields for workers and clients.

    Only the primary publishes them, so a failover wakes each reader at most twice.
    """
    if claim is None:
        return {'epoch': '', 'primary': '', 'endpoints': ''}
    endpoints = json.dumps(sorted(healthy))
    return {'epoch': str(claim.epoch), 'primary': claim.endpoint, 'endpoints': endpoints}


def best_claim(relation: ops.Relation, units: Iterable[ops.Unit]) -> Claim | None:
    claims: list[Claim] = []
    for unit in units:
        bag = relation.data[unit]
        if bag.get('epoch', '').isdecimal() and bag.get('primary'):
            primary_unit = bag.get('primary-unit', unit.name)
            claims.append(Claim(int(bag['epoch']), primary_unit, bag['primary']))
    return best(claims)


def endpoints(relation: ops.Relation) -> dict[str, str]:
    """The direct address of each remote control plane that is in the cluster."""
    found = {unit.name: relation.data[unit].get('endpoint', '') for unit in relation.units}
    return {unit: endpoint for unit, endpoint in sorted(found.items()) if endpoint}


def node_list(bag: Mapping[str, str], key: str) -> list[str]:
    return json.loads(bag.get(key, '[]'))


def token_key(unit: str) -> str:
    """The key under which a unit finds its sealed join token."""
    return f'token-{unit}'


def write(bag: MutableMapping[str, str], fields: Mapping[str, str]) -> bool:
    """Write the changed fields, in at most one hook tool call. An empty value deletes its key.

    Return False if the relation no longer exists.
    """
    changes = {key: value for key, value in fields.items() if bag.get(key, '') != value}
    try:
        if changes:
            bag.update(changes)
    except ops.RelationNotFoundError:
        return False
    return True
