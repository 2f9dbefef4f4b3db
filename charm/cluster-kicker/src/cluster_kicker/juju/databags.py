"""The format of the relation data. A flag is `true` or absent.

A worker to the control plane, and a control plane to its peers (see `UnitData`):
    node, joined, rejoin            its Node's name, and two flags
    unit, request, public-key       only while it wants a join token
    release, target                 its snap and any that it is to upgrade to: `Release`, as JSON
    settling, upgrade-error         see `Progress`
    healthy                         a flag, from workers only

A control plane to its peers:
    endpoint                        its API server's URL
    epoch, primary, primary-unit    the best claim that it knows
    doubts                          the key of a claim whose primary fails its probe, if that
                                    needs confirming
    bootstrap-config                what the cluster was bootstrapped with, as JSON

A control plane to workers:
    endpoint, jitter                its URL, and the seconds over which workers spread their kicks

The primary to workers (and the first three to the `api` relation, where they are public):
    epoch, primary, endpoints       its claim, and a JSON list of the healthy URLs
    release                         the oldest among the control planes
    upgrading                       a JSON list of the Nodes whose turn it is
    ca                              the digest of the CA certificate, which identifies the cluster
    removing                        a JSON list of the Nodes of other relations that it is removing

The issuer of join tokens, which is the application for workers and the primary for peers:
    token-<unit>                    a sealed box that holds `token` and `request`
    tokens-issued                   to peers, as JSON: the request that each unspent token answers

The control plane's application to its peers:
    bootstrapper, bootstrapped      the unit that is to bootstrap, and a flag once it has served
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, MutableMapping
from typing import NamedTuple

import ops

from cluster_kicker.machine import releases
from cluster_kicker.machine.releases import Release

from .claims import Claim, best


class Progress(NamedTuple):
    """What a member publishes about its snap."""

    release: Release | None = None
    target: Release | None = None
    settling: bool = False
    """It has been upgraded, and has yet to stay Ready."""
    error: str = ''

    @property
    def under_way(self) -> bool:
        return bool(self.target or self.settling or self.error)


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


class RemoteUnit(NamedTuple):
    relation: ops.Relation
    data: UnitData

    @property
    def key(self) -> str:
        """The unit and the relation ID, so that a unit related a second time counts as new."""
        return f'{self.data.unit}:{self.relation.id}'

    @property
    def request(self) -> str:
        """Identifies the token that the unit wants, if it does. A new key needs a new token."""
        data = self.data
        return f'{data.request}:{data.public_key[:16]}' if data.request and data.public_key else ''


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
