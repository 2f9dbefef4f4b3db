"""An install, a bootstrap and a join that fail and recover. The tests run in order."""

import json
import os
import time

import jubilant
import pytest

from tests.integration import idle_charm
from tests.integration.cluster import CP, FREE_PORT, JUJU_4, TAKE_PORT, WORKERS

pytestmark = pytest.mark.slow

JUJU_VERSION = JUJU_4

CP0, WORKER0 = f'{CP}/0', f'{WORKERS}/0'

ALL_ACTIVE = {CP: ('active', '^1/1 workers ready'), WORKERS: ('active', '^Node is Ready')}

# Imitates a pod that is slow to stop: it stays until its finalizer is removed.
SLOW_POD = {
    'metadata': {'finalizers': ['example.test/slow']},
    'spec': {'terminationGracePeriodSeconds': 0},
}


def test_a_failed_install_blocks_with_its_cause_and_is_retried(cluster, tmp_path):
    junk = tmp_path / 'k8s.snap'
    junk.write_text('not a snap')
    cluster.deploy(CP, snap=str(junk))
    cluster.deploy(WORKERS)

    cluster.expect({CP0: ('blocked', '^cannot install the k8s snap from the resource: .+')})

    cluster.eventually('a second try', lambda: cluster.count_in_log(CP0, '(try 2)'))


def test_a_failed_bootstrap_says_why_and_recovers_by_itself(cluster, tmp_path):
    cluster.expect({WORKERS: ('blocked', 'juju integrate')})
    for unit in (CP0, WORKER0):
        cluster.sh(unit, TAKE_PORT)
    cluster.integrate()
    empty = tmp_path / 'k8s.snap'  # An empty resource means: use the channel.
    empty.touch()
    cluster.juju.cli('attach-resource', CP, f'k8s-snap={os.environ.get("K8S_SNAP", empty)}')
    cluster.expect({CP: ('waiting', 'cannot bootstrap the cluster: .*6443')})

    cluster.sh(CP0, FREE_PORT)

    cluster.expect({CP: ('waiting', '^0/1 workers ready')})
    assert not cluster.count_in_log(CP0, 'cannot install the k8s snap from 1.')  # The store.


def test_a_failed_join_says_why_and_recovers_with_a_new_token(cluster):
    cluster.expect({WORKERS: ('waiting', '^cannot join the cluster: .*6443')})

    cluster.sh(WORKER0, FREE_PORT)

    cluster.expect(ALL_ACTIVE)
    failures = cluster.count_in_log(WORKER0, 'cannot join the cluster')
    assert cluster.count_in_log(CP0, f'issuing a join token for {WORKER0}') == failures + 1


def test_bad_config_blocks_and_says_how_to_fix_it(cluster):
    cluster.juju.config(WORKERS, {'role': 'control-plane'})
    cluster.expect({WORKERS: ('blocked', f'juju config {WORKERS} role=worker')})

    cluster.juju.config(WORKERS, {'role': 'worker'})
    cluster.expect(ALL_ACTIVE)


def test_a_worker_can_be_related_again(cluster):
    cluster.remove_relation()
    cluster.wait(lambda s: jubilant.all_blocked(s) and 'workers' not in s.apps[CP].relations)
    began = time.time()

    cluster.integrate()

    cluster.expect(ALL_ACTIVE)
    assert 'joining the cluster' in [e.message for e in cluster.history(WORKER0, since=began)]
    assert list(cluster.nodes(CP0).values()) == [True, True]
    cluster.assert_never_updated_or_failed()


def test_a_removed_worker_is_drained_and_leaves_nothing(cluster, tmp_path):
    node, machine = cluster.node_name(WORKER0), cluster.machine(WORKER0)
    idle_charm.deploy(cluster.juju, tmp_path, [machine])
    pod = {**SLOW_POD, 'spec': {**SLOW_POD['spec'], 'nodeName': node}}
    cluster.kubectl(CP0, f"run slow --image localhost/none --overrides '{json.dumps(pod)}'")

    cluster.juju.remove_unit(WORKER0)

    cluster.eventually(
        'the eviction',
        lambda: cluster.kubectl(CP0, 'get pod slow -o jsonpath={.metadata.deletionTimestamp}'),
    )
    assert cluster.kubectl(CP0, f'get node {node} -o jsonpath={{.spec.unschedulable}}') == 'true'
    assert cluster.sh(machine, 'systemctl is-active snap.k8s.kubelet') == 'active'

    cluster.kubectl(CP0, """patch pod slow --patch '{"metadata": {"finalizers": null}}'""")

    cluster.expect({CP: ('waiting', '^0/0 workers ready')})
    alone = [cluster.node_name(CP0)]
    cluster.eventually("the worker's Node to go", lambda: list(cluster.nodes(CP0)) == alone)
    cluster.wait(lambda status: not status.get_units(WORKERS))
    cluster.eventually('the kicker to remove itself', lambda: not cluster.traces(machine))
