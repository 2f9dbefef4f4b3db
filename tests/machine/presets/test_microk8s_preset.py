"""The microk8s preset, on a stand-in snap with a real API server and kubelet."""

import pytest

from tests.testbed.distributions import microk8s

pytestmark = pytest.mark.slow

PRESET = 'microk8s'
ADMIN = f'{microk8s.DATA}/credentials/client.config'
ON_A_WORKER = 'snap node'
ON_A_CONTROL_PLANE = f'{ON_A_WORKER} api pods'


def test_a_new_node_is_ready_on_every_watch_though_some_services_exit(control_plane):
    control_plane.expect('waiting', 'in no cluster')
    control_plane.expect_watches('snap', ready=False)
    microk8s.install(control_plane.machine)
    control_plane.expect('active', 'control plane')
    control_plane.expect_watches(ON_A_CONTROL_PLANE)
    assert not control_plane.sh.succeeds('systemctl is-active snap.microk8s.daemon-flanneld')
    control_plane.expect_no_false_alarm()


def test_a_pending_pod_shows_both_ways(control_plane):
    control_plane.create_pod(ADMIN, 'kube-system', 'stuck')
    control_plane.expect('waiting', 'pods stuck')
    control_plane.expect_kicker('waiting', '^pods: .*stuck')
    control_plane.kubectl(ADMIN, 'delete pod -n kube-system stuck')
    control_plane.expect('active', 'control plane')
    control_plane.expect_kicker('active')


def test_microk8s_stop_shows_both_ways(control_plane):
    control_plane.sh('snap stop --disable microk8s')
    control_plane.expect('waiting', 'no answer')
    control_plane.expect_reading('snap', 'not-ready', 'daemon-kubelite')
    control_plane.expect_kicker('blocked', '^snap microk8s: .*daemon-kubelite')
    control_plane.sh('snap start --enable microk8s')
    control_plane.expect('active', 'control plane')
    control_plane.expect_watches(ON_A_CONTROL_PLANE)
    control_plane.expect_kicker('active')


def test_a_node_that_joins_as_a_worker_drops_the_control_planes_watches(control_plane, worker):
    microk8s.install(worker.machine)
    worker.expect_watches(ON_A_CONTROL_PLANE, ready=False)
    microk8s.refresh(worker.machine)  # So the join writes its locks in another folder.
    microk8s.join_as_worker(worker.machine, control_plane.machine)
    worker.expect('active', 'worker')
    worker.expect_watches(ON_A_WORKER)
    assert 'daemon-apiserver-proxy' in worker.readings()['snap']['data']['running']


def test_the_watches_stay_while_the_current_link_is_gone(worker):
    before = worker.definitions()
    worker.sh('snap disable microk8s')  # As in the middle of a refresh, for as long as we like.
    worker.expect_reading('preset/locks', 'not-ready')
    worker.sh('kicker kick --wait')
    worker.expect('waiting', 'in no cluster')
    worker.sh('snap enable microk8s')
    worker.expect('active', 'worker')
    worker.expect_watches(ON_A_WORKER)
    assert worker.definitions() == before
