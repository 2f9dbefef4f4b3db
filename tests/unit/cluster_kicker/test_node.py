"""A node's required services, its name, and recovery from a failed bootstrap or join."""

import json

import pytest

from kicker import Reading
from tests.unit.cluster_kicker.members import first_control_plane, worker
from tests.unit.cluster_kicker.rig import Unit, grant_token
from tests.unit.cluster_kicker.samples import BLANK_K8SD, CHANNEL, K8SD, SNAP, claim, member

NODE = {'k8sd', 'containerd', 'kubelet', 'kube-proxy'}
CONTROL_PLANE = {'etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'}


def watched(unit):
    return set(unit.daemon.watches['snap'].services)


def test_each_role_names_its_services():
    assert watched(first_control_plane()) == NODE | CONTROL_PLANE
    assert watched(worker()) == NODE | {'k8s-apiserver-proxy'}


def test_a_cluster_on_k8s_dqlite_needs_that_in_place_of_etcd():
    unit = first_control_plane()
    socket = 'unix:///var/snap/k8s/common/var/lib/k8s-dqlite/k8s-dqlite.sock'
    (unit.machine.root / 'common/args/kube-apiserver').write_text(f'--etcd-servers="{socket}"\n')

    unit.hook(unit.on.upgrade_charm())

    assert watched(unit) ^ (NODE | CONTROL_PLANE) == {'etcd', 'k8s-dqlite'}


def test_from_1_36_kube_proxy_counts_only_if_it_is_enabled():
    unit = worker().kick(snap=Reading('ready', data={**SNAP.data, 'version': 'v1.36.0'}))
    assert 'kube-proxy' not in watched(unit)

    wanted = unit.machine.root / 'systemd/multi-user.target.wants'
    wanted.mkdir(parents=True)
    (wanted / 'snap.k8s.kube-proxy.service').symlink_to('../snap.k8s.kube-proxy.service')

    assert 'kube-proxy' in watched(unit.kick())


def test_a_node_and_its_kubelet_keep_their_name_when_the_host_is_renamed():
    unit = worker()
    unit.host = 'renamed'

    unit.hook(unit.on.update_status()).kick()

    assert unit.bag('control-plane')['node'] == 'w0'
    assert unit.machine.kubelet_args.read_text().splitlines() == [
        '--hostname-override="w0"',
        '--node-ip="192.0.2.10"',
    ]
    assert unit.calls == [('systemctl', 'try-restart', 'snap.k8s.kubelet.service')]


def test_a_member_refreshed_from_an_older_charm_reads_its_name_from_k8sd():
    unit = first_control_plane(**{'min-workers': 0})
    memory = json.loads(
        unit.state.get_stored_state('_stored', owner_path='ClusterKicker').content['memory']
    )
    del memory['node']
    unit.set_stored_state(memory).host = 'renamed'
    state = unit.machine.root / 'common/var/lib/k8sd/state'
    state.mkdir(parents=True)
    (state / 'daemon.yaml').write_text('name: cp0\naddress: 192.0.2.10:6400\n')

    unit.hook(unit.on.upgrade_charm())

    assert (unit.bag('peers')['node'], unit.status[0]) == ('cp0', 'active')


@pytest.fixture
def refused():
    """A control plane whose join has failed, and whose k8sd has yet to reset."""
    unit = Unit('cp', 1, **{'min-workers': 0}).deploy()
    unit.failing['join'] = 'versions differ'
    unit.relation_changed('peers', {0: member(0, **claim(1, 0), **grant_token(unit))})
    unit.daemon['k8sd'], unit.machine.role = K8SD, 'control-plane'
    unit.calls.clear()
    return unit


def test_a_refused_join_does_not_count_as_joined_before_k8sd_resets(refused):
    refused.fire('retry-join')

    assert refused.status == ('waiting', 'cannot join: versions differ (retrying)')
    assert refused.bag('peers').keys().isdisjoint({'joined', 'endpoint', 'request'})

    refused.daemon['k8sd'], refused.machine.role = BLANK_K8SD, ''

    assert refused.fire('retry-join').bag('peers')['request'] == '2'
    assert refused.calls == []


def test_if_k8sd_never_resets_the_node_leaves_etcd_and_the_snap_is_reinstalled(refused):
    for _ in range(5):
        refused.fire('retry-join')

    assert [call[0] for call in refused.calls] == ['force', 'remove with snapshot', 'install']
    assert (refused.bag('peers')['request'], refused.bag('peers')['rejoin']) == ('2', 'true')


def test_a_join_refused_under_an_older_charm_does_not_count_as_joined(refused):
    failure = {'cause': 'cannot join the cluster: versions differ', 'count': 1, 'held': True}
    refused.set_stored_state({'source': CHANNEL, 'request': 2, 'failures': {'join': failure}})

    refused.hook(refused.on.upgrade_charm())

    assert 'joined' not in refused.bag('peers')


def test_a_host_whose_name_was_refused_can_be_renamed():
    unit = Unit('cp', leader=True)
    unit.host, unit.failing['bootstrap'] = 'bad_name', 'invalid hostname'
    unit.deploy().kick().relation_changed('peers')
    unit.host = 'good-name'

    assert unit.fire('retry-bootstrap').calls[-1][:2] == ('bootstrap', 'good-name')


def test_a_cluster_made_by_hand_after_a_failed_bootstrap_is_left_alone():
    unit = Unit('cp', leader=True)
    unit.failing['bootstrap'] = 'port in use'
    unit.deploy().kick().relation_changed('peers').calls.clear()
    unit.daemon['k8sd'], unit.machine.role = K8SD, 'control-plane'

    for _ in range(6):
        unit.fire('retry-bootstrap')

    assert (unit.calls, unit.status[0]) == ([], 'blocked')
    assert unit.status[1].startswith('this machine is already in a cluster')


def test_a_forgotten_role_can_be_set_if_the_relation_came_before_the_bootstrap():
    unit = (
        Unit('cp', leader=True)
        .relate('control-plane', 'real')
        .deploy()
        .kick()
        .relation_changed('peers')
    )
    assert unit.status[0] == 'blocked'
    assert 'to make it one, run `juju config cp role=worker`' in unit.status[1]

    unit.configure(role='worker')

    assert unit.status == ('waiting', 'waiting for a control plane that has a cluster')


def test_after_the_bootstrap_the_fix_for_a_forgotten_role_is_to_deploy_again():
    unit = first_control_plane().relate('control-plane', 'real')
    shown = unit.status

    assert 'remove cp and deploy it again with `--config role=worker`' in shown[1]
    assert unit.configure(role='worker').status == shown
