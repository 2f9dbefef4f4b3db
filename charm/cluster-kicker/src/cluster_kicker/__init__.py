"""Canonical Kubernetes on machines, with a status that is always current."""

from .charm import ClusterKicker

__all__ = ['ClusterKicker']
