"""Volumes, pods and etcd outlast removals, mistaken or not. The tests run in order."""

import os
import pathlib
import re

import jubilant
import pytest

from tests.integration import idle_charm
from tests.integration.cluster import CP, WORKERS
from tests.integration.pods import is_cordoned, run_pod

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif('K8S_SNAP' not in os.environ, reason='needs the test snap'),
]

CP0, CP1, WORKER = f'{CP}/0', f'{CP}/1', f'{WORKERS}/0'
ALL_ACTIVE = {CP: ('active', '^1/1 workers ready'), WORKERS: ('active', '^Node is Ready')}
UNRELATED = {WORKER: ('blocked', '^no control plane')}
HELD_BY_POD = {WORKER: ('blocked', '^cannot leave the cluster while pods remain: default/db;')}

VOLUME = 'rawfile-storage/pvc-1/disk.img'
COMMON, KEPT = '/var/snap/k8s/common', '/var/snap/k8s.volumes'
POD_PROCESS = 'pgrep -fx "/bin/sleep infinity"'
HOW_TO = pathlib.Path(__file__).parents[3] / 'docs/how-to/recover-cluster-data.md'


def volume(cluster, target, folder=COMMON):
    """The file's inode and content. The same inode shows that no copy was made."""
    return cluster.sh(target, f'stat -c %i {folder}/{VOLUME}; cat {folder}/{VOLUME}')


def remove_relation(cluster):
    cluster.remove_relation()
    cluster.wait(lambda status: 'workers' not in status.apps[CP].relations)


@pytest.fixture(scope='module', autouse=True)
def written(cluster):
    cluster.deploy(CP)
    cluster.deploy(WORKERS)
    cluster.integrate()
    cluster.expect(ALL_ACTIVE)
    for unit in (CP0, WORKER):
        cluster.sh(unit, f'echo data | install -D /dev/stdin {COMMON}/{VOLUME}')
    return {unit: volume(cluster, unit) for unit in (CP0, WORKER)}


def test_volumes_stay_when_the_relation_is_removed_and_added_again(cluster, written):
    remove_relation(cluster)
    cluster.expect(UNRELATED)
    cluster.settle()
    assert cluster.sh(WORKER, f'ls {COMMON}/args') == 'k8sd'
    assert volume(cluster, WORKER) == written[WORKER]

    cluster.integrate()

    cluster.expect(ALL_ACTIVE)
    assert volume(cluster, WORKER) == written[WORKER]


def test_a_pod_that_cannot_be_evicted_runs_on_until_the_worker_is_related_again(cluster):
    run_pod(cluster, CP0, WORKER, 'db')
    cluster.kubectl(CP0, 'create poddisruptionbudget db --selector run=db --min-available 1')
    process = cluster.sh(WORKER, POD_PROCESS)

    remove_relation(cluster)
    cluster.expect(HELD_BY_POD)
    cluster.eventually('the primary to try', lambda: cluster.count_in_log(CP0, 'cannot evict'))
    assert is_cordoned(cluster, CP0, WORKER)

    cluster.integrate()

    cluster.expect(ALL_ACTIVE)
    cluster.settle()
    assert not is_cordoned(cluster, CP0, WORKER)
    assert cluster.sh(WORKER, POD_PROCESS) == process


def test_an_operators_own_cordon_stays(cluster):
    cluster.kubectl(CP0, f'cordon {cluster.node_name(WORKER)}')
    remove_relation(cluster)
    cluster.expect(HELD_BY_POD)

    cluster.integrate()

    cluster.expect(ALL_ACTIVE)
    assert is_cordoned(cluster, CP0, WORKER)


def test_with_no_api_server_the_node_runs_on_and_leaves_once_its_pod_has(cluster):
    process = cluster.sh(WORKER, POD_PROCESS)
    cluster.service(CP0, 'stop', 'kube-apiserver')

    remove_relation(cluster)
    cluster.expect({WORKER: ('blocked', f'^cannot drain node .*juju run {WORKER} force-leave')})
    assert cluster.sh(WORKER, POD_PROCESS) == process

    cluster.service(CP0, 'start', 'kube-apiserver')
    cluster.expect(HELD_BY_POD)
    assert cluster.sh(WORKER, POD_PROCESS) == process

    cluster.kubectl(CP0, 'delete poddisruptionbudget db')
    cluster.expect(UNRELATED)
    alone = [cluster.node_name(CP0)]
    cluster.eventually("the worker's Node to go", lambda: list(cluster.nodes(CP0)) == alone)


def test_the_action_forces_a_worker_out_but_never_deletes_a_mounted_volume(cluster, written):
    cluster.integrate()
    cluster.expect(ALL_ACTIVE)
    disk = f'{COMMON}/own-disk'
    cluster.sh(WORKER, f'mkdir {disk}; mount -t tmpfs disk {disk}; echo data > {disk}/file')

    with cluster.packet_filter(WORKER, 'OUTPUT -o lo -p tcp --dport 6443 -j REJECT'):
        remove_relation(cluster)
        cluster.expect({WORKER: ('blocked', '^cannot drain node')})
        with pytest.raises(jubilant.TaskError, match=f'without deleting {disk}: unmount it'):
            cluster.juju.run(WORKER, 'force-leave')
        assert cluster.sh(WORKER, f'cat {disk}/file; umount {disk}') == 'data'

        cluster.juju.run(WORKER, 'force-leave')

    cluster.expect(UNRELATED)
    assert volume(cluster, WORKER) == written[WORKER]


def test_a_removed_workers_volumes_are_kept_and_the_log_says_where(cluster, written, tmp_path):
    machine = cluster.machine(WORKER)
    idle_charm.deploy(cluster.juju, tmp_path, [machine, cluster.machine(CP0)])
    cluster.integrate()
    cluster.expect(ALL_ACTIVE)
    logged = cluster.count_in_log(WORKER, f'{KEPT}/rawfile-storage')

    cluster.juju.remove_application(WORKERS)
    cluster.wait(lambda status: WORKERS not in status.apps)

    assert cluster.traces(machine) == ''
    assert volume(cluster, machine, KEPT) == written[WORKER]
    assert cluster.count_in_log(WORKER, f'{KEPT}/rawfile-storage') == logged + 1


def test_a_control_plane_that_left_another_behind_can_be_restored(cluster, written):
    machine = cluster.machine(CP0)
    cluster.juju.config(CP, {'min-workers': 0})
    cluster.juju.add_unit(CP)
    cluster.expect({CP: ('active', 'standby')})
    cluster.kubectl(CP0, 'create secret generic precious --from-literal key=value')

    cluster.juju.remove_unit(CP0)
    cluster.wait(lambda status: CP0 not in status.apps[CP].units)
    assert list(cluster.nodes(CP1)) == [cluster.node_name(CP1)]
    assert volume(cluster, machine, KEPT) == written[CP0]

    cluster.juju.scp(os.environ['K8S_SNAP'], f'{machine}:/tmp/k8s.snap')
    cluster.sh(machine, 'snap install --classic --dangerous /tmp/k8s.snap')
    (steps,) = re.findall(r'```sh\n(snap stop k8s\n.*?)```', HOW_TO.read_text(), re.DOTALL)
    etcdutl = 'etcdutl() { /snap/k8s/current/bin/etcdctl "$@"; }'  # etcd 3.4 has only the one.
    cluster.sh(machine, f'{etcdutl}\n{steps}')

    read = 'get secret precious -o jsonpath={.data.key} 2>/dev/null || true'
    assert cluster.eventually('the API', lambda: cluster.kubectl(machine, read)) == 'dmFsdWU='


def test_the_application_is_not_active_once_its_last_unit_has_gone(cluster):
    cluster.expect({CP: ('active', '^primary')})

    cluster.juju.remove_unit(CP1)

    status = cluster.wait(lambda status: not status.apps[CP].units)
    assert status.apps[CP].app_status.current == 'blocked'
