"""K8sd and the Kubernetes watches, on a real API server, etcd and kubelet.

The tests share one cluster, and each leaves it well.
"""

import pytest

from kicker import K8sd, KubeApi, KubeNode, KubeNodes, Snap
from tests.machine.watches.remote import Remote, sh
from tests.testbed import k8s
from tests.unit.watches.feed import NEVER

ADMIN = '/etc/kubernetes/admin.conf'
KUBELET = '/etc/kubernetes/kubelet.conf'
KUBECTL = '/snap/bin/k8s kubectl'


@pytest.fixture(scope='module', autouse=True)
def founding(machine):
    """Install and bootstrap, and return the feeds of watches that were there from the start."""
    remote = Remote(machine)
    feeds = {
        'snap': remote(Snap('k8s', period=NEVER, timeout=60)),
        'k8sd': remote(K8sd(period=NEVER, timeout=60)),
        'api': remote(KubeApi(ADMIN, period=NEVER, timeout=60)),
        'node': remote(KubeNode(KUBELET, period=NEVER, timeout=60)),
    }
    try:
        k8s.install(machine)
        feeds['k8sd'].until('not-ready', initialised=False)
        k8s.bootstrap(machine)
        for feed in feeds.values():
            feed.until('ready')
    finally:
        log = remote.close()
    assert log == ''
    return feeds


def label(machine, value):
    sh(machine, f'{KUBECTL} label node watched --overwrite test={value}')


def test_watches_follow_a_cluster_from_nothing(machine, founding):
    k8sd, api, node = (founding[name].changes for name in ('k8sd', 'api', 'node'))
    assert k8sd[0].reason == 'k8sd is stopped or still starting'
    address = f'{machine.address}:6400'
    assert k8sd[-1].data == {'initialised': True, 'name': 'watched', 'address': address}
    assert [reading.reason for reading in api] == [
        f'{ADMIN} does not exist',
        'the API server at 127.0.0.1:6443 is not serving',
        'the API server at 127.0.0.1:6443 is ready',
    ]
    assert node[-1].data == {'name': 'watched', 'registered': True}


def test_a_kubelet_may_not_list_nodes_and_a_bad_selector_is_named(start):
    start(KubeNodes(KUBELET)).until('unknown', f'does not allow {KUBELET} to list nodes')
    start(KubeNodes(ADMIN, selector='a==(')).until('unknown', 'does not understand the selector')


def test_a_restart_of_the_api_server_is_two_changes_and_nothing_is_missed(machine, start):
    label(machine, 'before')
    api = start(KubeApi(ADMIN, period=NEVER, timeout=60))
    node = start(KubeNode(KUBELET, period=NEVER, timeout=60))
    nodes = start(KubeNodes(ADMIN, selector='test=after', period=NEVER, timeout=60))
    api.until('ready')
    node.until('ready')
    nodes.until('not-ready', '0 of 0 nodes Ready, 1 needed')
    sh(machine, 'systemctl restart snap.k8s.kube-apiserver')
    api.until('not-ready', 'is not serving', failed=[])
    node.until('unknown', 'is not serving')
    api.until('ready')
    label(machine, 'after')
    nodes.until('ready', ready=['watched'], not_ready=[])
    node.until('ready')
    label(machine, 'gone')
    nodes.until('not-ready', ready=[])
    assert len(api.changes) == 3, api.changes
    assert len(node.changes) == 3, node.changes


def test_a_silent_stream_is_not_trusted_while_etcd_hangs(machine, start):
    api = start(KubeApi(ADMIN, period=0.5))
    node = start(KubeNode(KUBELET, period=0.5, timeout=2))
    api.until('ready')
    node.until('ready')
    sh(machine, 'systemctl kill --signal=STOP snap.k8s.etcd')
    try:
        api.until('not-ready', 'fails its checks: etcd', failed=['etcd'])
        node.until('unknown')
    finally:
        sh(machine, 'systemctl kill --signal=CONT snap.k8s.etcd')
    api.until('ready')
    node.until('ready')


def test_a_kept_connection_does_not_hide_a_peer_that_drops_packets(machine, start):
    peer = start(KubeApi(ADMIN, server=f'https://{machine.address}:6443', period=0.2, timeout=1))
    peer.until('ready', f'{machine.address}:6443')
    rule = f'ip daddr {machine.address} tcp dport 6443 drop'
    table = f'table ip cut {{ chain in {{ type filter hook input priority 0; {rule}; }}; }}'
    machine.run(['nft', table])
    try:
        peer.until('not-ready', 'is not serving')
        assert not peer.check()
    finally:
        sh(machine, 'nft delete table ip cut')
    peer.until('ready')


def test_a_kubeconfig_rewritten_in_place_takes_effect(machine, start):
    sh(machine, f'cp {KUBELET} /root/rotating.conf')
    nodes = start(KubeNodes('/root/rotating.conf', period=NEVER))
    nodes.until('unknown', 'does not allow')
    sh(machine, f'cat {ADMIN} >/root/rotating.conf')
    nodes.until('ready', '1 of 1 nodes Ready')
    sh(machine, f'cat {KUBELET} >/root/rotating.conf')
    nodes.until('unknown', 'does not allow')


def test_a_deleted_node_is_pushed(machine, start):
    node = start(KubeNode(ADMIN, name='guest', period=NEVER))
    node.until('not-ready', 'node guest is not registered', registered=False)
    manifest = '{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "guest"}}'
    machine.run([*KUBECTL.split(), 'create', '--validate=false', '-f', '-'], input=manifest)
    node.until('not-ready', 'node guest is not Ready', registered=True)
    sh(machine, f'{KUBECTL} delete node guest')
    node.until('not-ready', registered=False)


def test_k8sd_stopping_and_starting_never_reads_as_uninitialised(machine, start):
    feed = start(K8sd(period=NEVER))
    feed.until('ready')
    sh(machine, 'systemctl stop snap.k8s.k8sd')
    feed.until('not-ready', 'k8sd is stopped')
    sh(machine, 'systemctl start snap.k8s.k8sd')
    feed.until('ready')
    assert [reading.data.get('initialised') for reading in feed.changes] == [True, None, True]
