"""Watch the cluster's features, and the pods of its network and DNS. Only statuses read these."""

from __future__ import annotations

import kicker
from cluster_kicker.machine import host

from . import facts

# The labels by which k8sd itself finds these pods.
_SELECTORS = {
    'network': 'k8s-app=cilium',
    'DNS': 'k8s-app=coredns,app.kubernetes.io/instance=ck-dns',
}


def watches() -> dict[str, kicker.Watch]:
    pods = {
        _pods_watch(feature): kicker.KubePods(
            host.ADMIN_CONF,
            namespaces=['kube-system'],
            selector=selector,
            # A pod that was evicted or shut down stays, though it is replaced.
            field_selector='status.phase!=Failed,status.phase!=Succeeded',
            minimum=0,  # The feature may be off.
        )
        for feature, selector in _SELECTORS.items()
    }
    return {'features': kicker.K8sdFeatures(), **pods}


def read(readings: kicker.Kicker) -> facts.Features:
    pods = {feature: readings[_pods_watch(feature)] for feature in _SELECTORS}
    return facts.Features(readings['features'], pods)


def _pods_watch(feature: str) -> str:
    return f'{feature.lower()}-pods'
