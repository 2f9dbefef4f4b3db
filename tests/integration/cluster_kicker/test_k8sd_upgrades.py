"""k8sd's own record of an upgrade never stays open unexplained. The tests run in order."""

import os

import pytest

from tests.integration.cluster import CP, WORKERS
from tests.integration.pods import is_cordoned, run_pod
from tests.testbed.k8s import build_snap

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif('K8S_SNAP' not in os.environ, reason='needs the test snap'),
]

OLD, NEW = '1.34.3', '1.35.0'
CP0, WORKER = f'{CP}/0', f'{WORKERS}/0'
SETTLED = {CP: ('active', '^1/1 workers ready; primary [^;]+$'), WORKERS: ('active', ':6443$')}
HIDE_KUBELET = 'OUTPUT -o lo -p tcp --dport 10248 -j REJECT --reject-with tcp-reset'


def attach(cluster, app, version):
    cluster.juju.cli('attach-resource', app, f'k8s-snap={build_snap(version)}')


def installed(cluster, unit):
    return cluster.sh(unit, 'snap list k8s | tail -1').split()[1:3]


def k8sd_upgrades(cluster):
    return cluster.kubectl(CP0, 'get upgrades -o jsonpath={..phase} 2>/dev/null || echo unknown')


def test_a_unit_that_has_not_joined_installs_another_snap_afresh(cluster):
    cluster.deploy(CP, snap=str(build_snap(NEW)), **{'bootstrap-config': 'pod-cidr: junk'})
    cluster.deploy(WORKERS)
    cluster.integrate()
    cluster.expect({CP0: ('blocked', '^k8sd refuses bootstrap-config')})

    attach(cluster, CP, OLD)
    cluster.wait(lambda status: status.apps[CP].version == f'v{OLD}')
    cluster.juju.config(CP, reset='bootstrap-config')

    cluster.expect(SETTLED)
    assert installed(cluster, CP0) == [f'v{OLD}', 'x1']
    assert k8sd_upgrades(cluster) == ''
    assert not cluster.count_in_log(CP0, 'cluster-upgrade-to')


def test_a_rollback_closes_it(cluster):
    with cluster.packet_filter(CP0, HIDE_KUBELET):
        attach(cluster, CP, NEW)
        cluster.expect({CP0: ('waiting', f'^upgraded to v{NEW}; waiting for the kubelet')})
        cluster.eventually('an open Upgrade', lambda: k8sd_upgrades(cluster) == 'NodeUpgrade')

        attach(cluster, CP, OLD)
        cluster.expect({CP0: ('waiting', f'^upgraded to v{OLD}')})

    cluster.expect(SETTLED)
    assert k8sd_upgrades(cluster) == ''


def test_while_a_worker_stays_behind_the_status_says_what_to_do(cluster):
    attach(cluster, CP, NEW)

    why = f"k8sd's upgrade is open, so .*: upgrade or remove {WORKER}, which has v{OLD}"
    cluster.expect({CP: ('active', why)})
    assert k8sd_upgrades(cluster) == 'NodeUpgrade'


def test_a_worker_is_drained_for_its_upgrade_and_then_uncordoned(cluster):
    run_pod(cluster, CP0, WORKER, 'slow', finalizers=['example.test/slow'])

    attach(cluster, WORKERS, NEW)

    cluster.expect({WORKER: ('active', 'waits for the Node to drain: it still has default/slow$')})
    assert is_cordoned(cluster, CP0, WORKER)
    assert cluster.kubectl(CP0, 'get pod slow -o jsonpath={.metadata.deletionTimestamp}')
    assert installed(cluster, WORKER)[0] == f'v{OLD}'

    cluster.kubectl(CP0, """patch pod slow --patch '{"metadata": {"finalizers": null}}'""")

    cluster.expect({WORKER: SETTLED[WORKERS]})
    assert installed(cluster, WORKER)[0] == f'v{NEW}'
    assert not is_cordoned(cluster, CP0, WORKER)


def test_it_closes_though_revisions_differ_as_between_architectures(cluster):
    assert installed(cluster, WORKER)[1] != installed(cluster, CP0)[1]

    cluster.eventually('the Upgrade to close', lambda: k8sd_upgrades(cluster) == '')

    cluster.juju.add_unit(CP)
    cluster.expect({CP: ('active', r'standby \S+$')})
