"""Everything that a status depends on, as plain values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kicker import Reading

from .config import Config
from .databags import UnitData
from .primary import Claim


class Node(NamedTuple):
    """What is known in either role."""

    unit: str
    config: Config
    related: bool
    wrong_role_relation: str
    """The two ends of a relation on the other role's endpoint, if there is one."""
    health: Reading
    installed: bool
    """Whether the charm has installed the snap, whatever has become of it since."""
    snap: Reading
    k8sd: Reading
    member: bool
    role_is_fixed: bool
    activity: str
    """The long step that is about to run."""
    installing: bool
    failures: Mapping[str, str]
    """The cause, by step."""
    blockers: Sequence[str]
    """Those of the causes that only an operator can cure."""

    @property
    def app(self) -> str:
        return self.unit.partition('/')[0]


class Upgrade(NamedTuple):
    blocker: str
    """Why this unit's upgrade was refused or failed, and the cure."""
    settling_on: str
    """The version to which it has been upgraded, until it has stayed Ready."""
    kubelet: Reading | None
    note: str
    mismatch: str
    """Why its version keeps it from joining."""


class Worker(NamedTuple):
    node: Node
    upgrade: Upgrade
    kube_node: Reading
    node_was_ready: bool
    control_planes: Mapping[str, Reading]
    """The direct probe of each control plane that is in the cluster, by unit."""
    primary: Claim | None


class ControlPlane(NamedTuple):
    node: Node
    upgrade: Upgrade
    upgrade_failure: str
    """That of any control plane."""
    name: str
    bootstrapper: str
    cluster_exists: bool
    cluster_lost: bool
    """It was bootstrapped, and no unit of it is left."""
    api: Reading
    nodes: Reading
    peers: Mapping[str, Reading]
    """The direct probe of each other control plane that is in the cluster, by unit."""
    primary: Claim | None
    healthy_endpoints: Sequence[str]
    workers: Sequence[UnitData]
