"""Canonical Kubernetes on machines, with a status that is always current.

`charm` sends every event to one of two roles, `control_plane` and `worker`. They are built from
these folders, each of which imports only those after it: upgrades, membership, primary, status,
juju, kube, machine, core.
"""

from .charm import ClusterKicker

__all__ = ['ClusterKicker']
