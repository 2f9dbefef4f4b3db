"""The state that a unit stores between dispatches. The field names are the stored keys.

ops saves this before Juju commits the hook, so it survives a refused commit. It therefore records
only what has happened on the machine, and each dispatch derives relation data from it again.

`migration.load` reads it. A new field needs only a default; any other change needs a step there.
"""

from __future__ import annotations

import dataclasses
import json
from typing import TypedDict


class Failure(TypedDict):
    cause: str
    count: int
    held: bool  # True until the retry timer fires.
    blocks: bool  # True if only an operator can fix the cause.


@dataclasses.dataclass
class UnitState:
    role: str = ''
    """Fixed once the unit has begun to bootstrap or join."""
    started: bool = False
    """Whether `start` has run. The kicker is not expected to be running before that."""
    leaving: bool = False
    left_early: bool = False
    """Whether the cleanup of `stop` and `remove` has already been done in an earlier hook."""

    owner: bool = False
    """Whether this unit owns the machine's snap."""
    install_due: bool = True
    source: str = ''
    """The channel or the resource's digest from which this unit installed the snap."""
    version: str = ''
    revision: str = ''
    held: bool = False
    """Whether the snap's automatic refreshes are held."""
    wanted: str = ''
    """The source that the options ask for."""

    target: str = ''
    """On a member: the release to upgrade to, as JSON."""
    upgrade_error: str = ''
    upgraded_from: str = ''
    """The version before the last upgrade, until the node has stayed Ready on the new one."""
    upgraded_at: float = 0.0
    drain_began: float = 0.0
    """On a worker: when it began to drain for an upgrade, until it is uncordoned."""
    drain_obstacle: str = ''
    """On a worker: why the last round of that drain did not end it."""
    drain_skipped: bool = False
    """On a worker: whether the operator has asked to upgrade in spite of that."""
    releases_seen: str = ''
    """On a control plane: the cluster's releases, when k8sd's upgrades were last looked at."""

    member: bool = False
    node: str = ''
    address: str = ''
    request: int = 1
    """The number of this unit's current request for a join token. Each token is tried once."""
    refusal: str = ''
    """k8sd's error from a failed bootstrap or join. Cleared when k8sd has reset the node."""
    looks_for_reset: int = 0
    """How many times the unit has checked for that reset."""
    private_key: str = ''
    public_key: str = ''
    """On a unit that has yet to join: the keys for its sealed token."""
    rejoin: bool = False
    """Whether the unit has been a member, so that the cluster may still hold its name."""

    failures: dict[str, Failure] = dataclasses.field(default_factory=dict[str, Failure])
    deleted_relations: list[int] = dataclasses.field(default_factory=list[int])
    """The IDs of the relations that Juju has deleted, though it may still list them."""

    roster: dict[str, str] = dataclasses.field(default_factory=dict[str, str])
    """On a control plane: the node name of each unit seen, until the node is known to be gone."""
    departed_at: dict[str, float] = dataclasses.field(default_factory=dict[str, float])
    """On a control plane: when each unit in `roster` was found to have departed."""
    not_ready_at: dict[str, float] = dataclasses.field(default_factory=dict[str, float])
    """On the primary: since when the Node of each of those units has not been Ready."""
    removed_units: list[str] = dataclasses.field(default_factory=list[str])
    """On a control plane: the units that were removed, but that Juju still shows in a relation."""
    reached: str = ''
    """On a control plane: the key of the last claim whose primary passed a probe from here."""
    upgrading: list[str] = dataclasses.field(default_factory=list[str])
    """On the primary: the workers' nodes whose turn it is to upgrade."""
    bootstrap_config: str = '{}'
    """On a control plane: what its cluster was bootstrapped with, as JSON."""
    app_status: str = ''
    """On a control plane: the application status that this unit last set."""

    joined_through: int | None = None
    """On a worker: the ID of the relation that leads to its cluster."""
    node_was_ready: bool = False
    """On a worker: whether the Node was Ready when last read. Cleared after the failover grace."""

    def dumps(self) -> str:
        return json.dumps(vars(self))
