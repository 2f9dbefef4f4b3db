"""Everything that a status depends on, as plain values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cluster_kicker.core.config import Config
from cluster_kicker.juju.claims import Claim
from cluster_kicker.juju.databags import UnitData
from kicker import Reading


class Node(NamedTuple):
    """The facts that both roles share."""

    unit: str
    config: Config
    related: bool
    wrong_role_relation: str
    """The arguments for `juju remove-relation`, if the other role's endpoint is related."""
    health: Reading
    installed: bool
    """Whether the charm has installed the snap, even if someone has since removed it."""
    snap: Reading
    k8sd: Reading
    proxy: Reading | None
    """From 1.36, whether kube-proxy runs or has been replaced."""
    member: bool
    role_is_fixed: bool
    activity: str
    """The long step that is about to run."""
    installing: bool
    failures: Mapping[str, str]
    """The cause of each failed step, by step name."""
    blockers: Sequence[str]
    """The causes that only an operator can fix."""

    @property
    def app(self) -> str:
        return self.unit.partition('/')[0]


class Upgrade(NamedTuple):
    blocker: str
    """Why this unit's upgrade was refused or failed, and how to fix that."""
    settling_on: str
    """The version just installed, until the node has stayed Ready on it."""
    kubelet: Reading | None
    note: str
    mismatch: str
    """Why its version keeps it from joining."""


class Worker(NamedTuple):
    node: Node
    upgrade: Upgrade
    kube_node: Reading
    node_was_ready: bool
    related_again: bool
    """Whether it has yet to either leave its cluster or stay, after its relation was removed."""
    control_planes: Mapping[str, Reading]
    """The direct probe of each control plane that is in the cluster, by unit."""
    primary: Claim | None


class Features(NamedTuple):
    deployment: Reading
    pods: Mapping[str, Reading]
    """The pods of the network and of DNS, by the feature's name."""


class ControlPlane(NamedTuple):
    node: Node
    upgrade: Upgrade
    upgrade_failure: str
    """The upgrade error of any control plane, this one included."""
    name: str
    bootstrapper: str
    cluster_exists: bool
    cluster_lost: bool
    """Whether the cluster was bootstrapped and has no member left."""
    api: Reading
    nodes: Reading
    features: Features
    peers: Mapping[str, Reading]
    """The direct probe of each other control plane that is in the cluster, by unit."""
    primary: Claim | None
    healthy_endpoints: Sequence[str]
    workers: Sequence[UnitData]
