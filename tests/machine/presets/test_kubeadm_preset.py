"""The kubeadm preset, on a cluster that the real kubeadm makes."""

import pytest

from tests.chaos.unit import wait_for
from tests.testbed.distributions import kubeadm

pytestmark = pytest.mark.slow

PRESET = 'kubeadm'
ADMIN = '/etc/kubernetes/admin.conf'
CERTIFICATE = '/var/lib/kubelet/pki/kubelet-client-current.pem'
MANIFEST = '/etc/kubernetes/manifests/kube-apiserver.yaml'
ON_A_WORKER = 'kubelet node'
ON_A_CONTROL_PLANE = f'{ON_A_WORKER} api pods'
BALANCER = '192.0.2.1'


def expect_no_alarm_yet(node):
    """kubeadm then stops the kubelet, which is a real stop when no hook runs it."""
    node.expect_kicker(
        'waiting', '^this node is in no cluster: kubelet.service (has failed|keeps)'
    )
    assert node.alarms() == []


def test_a_new_control_plane_is_ready_on_every_watch(control_plane, worker):
    control_plane.expect('waiting', 'in no cluster')
    control_plane.expect_watches('kubelet', ready=False)
    control_plane.sh('ip address add $1 dev lo', BALANCER)
    worker.sh('ip route add $1 via $2', BALANCER, control_plane.machine.address)
    kubeadm.install(control_plane.machine, control_plane=True)
    expect_no_alarm_yet(control_plane)
    kubeadm.init(control_plane.machine, endpoint=BALANCER)
    control_plane.expect_watches(ON_A_CONTROL_PLANE)
    control_plane.expect('active', 'control plane')
    assert control_plane.machine.address in control_plane.readings()['api']['reason']
    control_plane.expect_kicker('active')


def test_a_pending_pod_shows_both_ways(control_plane):
    control_plane.create_pod(ADMIN, 'kube-system', 'stuck')
    control_plane.expect('waiting', 'pods stuck')
    control_plane.expect_kicker('waiting', '^pods: .*stuck')
    control_plane.kubectl(ADMIN, 'delete pod -n kube-system stuck')
    control_plane.expect('active', 'control plane')
    control_plane.expect_kicker('active')


def test_a_new_worker_is_ready_on_every_watch(control_plane, worker):
    kubeadm.install(worker.machine, control_plane=False)
    expect_no_alarm_yet(worker)
    kubeadm.join(worker.machine, control_plane.machine)
    worker.expect('active', 'worker')
    worker.expect_watches(ON_A_WORKER)
    worker.expect_kicker('active')


def test_the_node_is_followed_through_a_rotated_certificate(control_plane, worker):
    name, old = worker.sh('hostname'), worker.sh('readlink -f $1', CERTIFICATE)
    request = f'--client-name=system:node:{name} --org=system:nodes'
    control_plane.sh(f'kubeadm kubeconfig user {request} >/root/new.conf')
    fields = '{.users[0].user.client-certificate-data} {.users[0].user.client-key-data}'
    pair = control_plane.kubectl('/root/new.conf', f"config view --raw -o jsonpath='{fields}'")
    # As the kubelet does it: a new file, and then a new link.
    rotate = 'for part in $1; do echo $part | base64 -d; done >$2.new; ln -sf $2.new $2; rm $3'
    worker.sh(rotate, pair, CERTIFICATE, old)
    probed = worker.readings()['node']['probed']
    wait_for('a probe', lambda: worker.readings()['node']['probed'] != probed)
    assert worker.readings()['node']['state'] == 'ready'
    control_plane.kubectl(ADMIN, f'delete node {name}')
    worker.expect_reading('node', 'not-ready', 'is not registered')
    worker.expect_kicker('blocked', '^node: .*is not registered')
    worker.expect('waiting', 'no answer')


def test_a_reset_ends_the_role_and_a_second_join_restores_it(control_plane, worker):
    kubeadm.reset(worker.machine)
    worker.expect('waiting', 'in no cluster')
    worker.expect_watches('kubelet', ready=False)
    kubeadm.join(worker.machine, control_plane.machine)
    worker.expect('active', 'worker')
    worker.expect_watches(ON_A_WORKER)


def test_an_api_server_whose_manifest_is_moved_away_is_still_watched(control_plane, worker):
    before = control_plane.definitions()
    control_plane.sh('mv $1 /root', MANIFEST)
    control_plane.expect_reading('api', 'not-ready', 'is not serving')
    control_plane.expect_kicker('blocked', 'api: .*is not serving')
    control_plane.expect('waiting', 'no answer')
    assert control_plane.definitions() == before
