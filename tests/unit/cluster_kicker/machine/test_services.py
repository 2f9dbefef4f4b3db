"""The services that a node needs, and the kubelet's name."""

from kicker import Reading
from tests.unit.cluster_kicker.rig.members import first_control_plane, worker
from tests.unit.cluster_kicker.rig.samples import SNAP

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


def test_from_1_36_a_kube_proxy_that_is_down_and_not_replaced_shows():
    unit = worker()
    assert 'proxy' not in unit.daemon.watches
    unit.kick(snap=Reading('ready', data={**SNAP.data, 'version': 'v1.36.0'}))
    before = unit.kick(proxy=Reading('ready')).status

    assert unit.kick(proxy=Reading('not-ready', 'it is down')).status == ('waiting', 'it is down')
    assert unit.kick(proxy=Reading('unknown', 'no answer')).status == before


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
