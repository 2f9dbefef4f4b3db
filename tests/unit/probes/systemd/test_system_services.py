"""The list of the machine's own services, against Ubuntu's images and well-known workloads."""

from pathlib import Path

from kicker._probes.workload import filter as workload_filter
from kicker._probes.workload.filter import WorkloadFilter

# They are on the images, and are somebody's workload. Unused, one is disabled and the other idle
# behind its socket, so neither makes the watch not ready.
ALSO_WORKLOADS = {'rsync', 'snap.lxd.daemon'}

JUJU = """
juju-mysql-0-systemd-notices jujuagentd-machine-0 jujud-machine-12 jujud-machine-0-lxd-3
jujud-unit-mysql-0
"""

WORKLOADS = """
apache2 ceph-mgr@node1 ceph-mon@node1 ceph-osd@3 ceph-radosgw@rgw.node1 containerd corosync docker
etcd google-cloud-ops-agent grafana-server haproxy hv-manager jenkins juju-db keepalived kubelet
kicker-db-1 kicker-something wg-quick@wg0
libvirtd mariadb memcached mongod mysql named neutron-openvswitch-agent nfs-server nginx
nova-compute openvpn@server ovn-controller ovs-vswitchd pacemaker postfix@- postgresql@16-main
prometheus rabbitmq-server redis-server rpcbind slurmd squid sshguard sssd systemd-journal-remote
systemd-nspawn@web user-api vault snap.charmed-postgresql.patroni snap.juju-db.daemon snap.k8s.k8sd
snap.maas.pebble snap.microceph.osd snap.microk8s.daemon-kubelite
"""


def rows(path):
    lines = path.read_text().splitlines()
    return [line.split() for line in lines if line and not line.startswith('#')]


def followed(names):
    """Return those that the list lets through. A template stands for an instance of it."""
    admits = WorkloadFilter([], []).admits
    return {name for name in names if admits(f'{name}{"0" if name[-1] == "@" else ""}.service')}


def test_no_long_running_service_of_an_ubuntu_server_is_followed():
    seen = rows(Path(__file__).with_name('ubuntu_services.txt'))
    assert followed(name for name, _, *started_by in seen if not started_by) == ALSO_WORKLOADS


def test_jujus_own_services_are_not_followed():
    assert followed(JUJU.split()) == set()


def test_well_known_workloads_are_followed():
    assert followed(WORKLOADS.split()) == set(WORKLOADS.split())


def test_each_line_is_one_full_name():
    for row in rows(workload_filter._SYSTEM_SERVICES):
        assert [word.endswith('.service') for word in row] == [True], row
