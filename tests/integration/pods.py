"""Pods that really run on a unit's node, in the test bed."""

from __future__ import annotations

import json

from tests.integration.cluster import Cluster
from tests.testbed import k8s
from tests.testbed.machines import Lxd


def run_pod(
    cluster: Cluster, control_plane: str, unit: str, name: str, **metadata: object
) -> None:
    instance = cluster.juju.status().machines[cluster.machine(unit)].instance_id
    k8s.import_image(Lxd.attach().machine(instance))
    spec = {
        'nodeName': cluster.node_name(unit),
        'hostNetwork': True,
        'automountServiceAccountToken': False,
        'terminationGracePeriodSeconds': 1,
    }
    overrides = json.dumps({'metadata': metadata, 'spec': spec})
    options = f"--image {k8s.IMAGE} --image-pull-policy Never --overrides '{overrides}'"
    cluster.kubectl(control_plane, f'run {name} {options}')
    cluster.kubectl(control_plane, f'wait pod/{name} --for condition=Ready --timeout 300s')


def is_cordoned(cluster: Cluster, control_plane: str, unit: str) -> bool:
    query = f'get node {cluster.node_name(unit)} -o jsonpath={{.spec.unschedulable}}'
    return cluster.kubectl(control_plane, query) == 'true'
