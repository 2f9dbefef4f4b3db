"""K8sd and the Kubernetes watches, on a real API server, etcd and kubelet.

The tests share one cluster, and each leaves it well.
"""

import json

import pytest

from kicker import K8sd, K8sdFeatures, K8sdProxy, KubeApi, KubeNode, KubeNodes, KubePods, Snap
from tests.machine.watches.remote import Remote, sh
from tests.testbed import k8s
from tests.unit.probes.feed import NEVER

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
        'features': remote(K8sdFeatures(period=NEVER)),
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


def kubectl(machine, arguments, input=None):
    return machine.run([*KUBECTL.split(), *arguments.split()], input=input).stdout


def container(name='main', script=None):
    command = {'command': ['/bin/sh', '-c', script]} if script else {}
    return {'name': name, 'image': k8s.IMAGE, 'imagePullPolicy': 'Never', **command}


def create_pod(machine, key, main=None, **spec):
    namespace, name = key.split('/')
    spec |= {'hostNetwork': True, 'automountServiceAccountToken': False}
    spec |= {'containers': [main or container()], 'terminationGracePeriodSeconds': 1}
    metadata = {'namespace': namespace, 'name': name, 'labels': {'app': name}}
    pod = {'apiVersion': 'v1', 'kind': 'Pod', 'metadata': metadata, 'spec': spec}
    kubectl(machine, f'wait --for=create --timeout=90s -n {namespace} serviceaccount/default')
    kubectl(machine, 'create --validate=false -f -', json.dumps(pod))


def await_pod(machine, name, field, value):
    path = f'{{.status.containerStatuses[0].{field}}}'
    kubectl(machine, f'wait --for=jsonpath={path}={value} --timeout=90s pod/{name}')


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
    features = founding['features'].changes
    assert 'k8sd is not initialised' in [reading.reason for reading in features]
    assert [reading.ready for reading in features].count(True) == 1
    assert features[-1].data == {
        'deployed': ['metrics-server', 'network'],
        'pending': [],
        'failed': [],
    }


def test_a_kubelet_may_not_list_nodes_and_a_bad_selector_is_named(start):
    start(KubeNodes(KUBELET)).until('unknown', f'does not allow {KUBELET} to list nodes')
    start(KubeNodes(ADMIN, selector='a==(')).until('unknown', 'does not understand the selector')


def test_pods_on_a_real_kubelet_are_explained_and_its_retries_are_no_change(machine, start):
    k8s.import_image(machine)
    pods = start(KubePods(ADMIN, namespaces=['default', 'kube-public'], period=NEVER))
    crash = start(KubePods(ADMIN, selector='app=crash', period=NEVER))
    pull = start(KubePods(KUBELET, selector='app=pull', field_selector='spec.nodeName=watched'))
    pods.until('not-ready', 'there is no pod in default, kube-public')
    start(KubePods(KUBELET, namespaces=['default'])).until('unknown', 'to list pods in default')

    create_pod(machine, 'default/runs')
    create_pod(machine, 'default/done', container(script='true'), restartPolicy='Never')
    pods.until('ready')
    create_pod(machine, 'default/crash', container(script='/bin/sleep 2; exit 1'))
    create_pod(machine, 'default/pull', {'name': 'main', 'image': 'localhost/none'})
    create_pod(machine, 'default/fails', container(script='exit 1'), restartPolicy='Never')
    create_pod(machine, 'default/init', initContainers=[container('init')])
    create_pod(machine, 'kube-public/nowhere', nodeSelector={'absent': 'true'})
    why = {
        'default/crash': 'has crashed',
        'default/fails': 'has failed',
        'default/init': 'is initialising',
        'default/pull': 'cannot pull its image',
        'kube-public/nowhere': 'cannot be scheduled',
    }
    pods.until('not-ready', '(and 2 more)', not_ready=why, any_ready=True)
    crashed, unpulled = crash.until(None, 'has crashed'), pull.until(None, 'cannot pull')

    await_pod(machine, 'pull', 'state.waiting.reason', 'ImagePullBackOff')
    await_pod(machine, 'crash', 'restartCount', 2)
    await_pod(machine, 'crash', 'state.terminated.reason', 'Error')
    for feed, reading in ((crash, crashed), (pull, unpulled)):
        assert feed.changes[feed.changes.index(reading) :] == [reading]

    kubectl(machine, 'delete pod --all-namespaces -l app!=runs,app!=done')
    pods.until('ready')
    kubectl(machine, 'delete pod runs done')
    pods.until('not-ready', 'there is no pod')


def test_a_restart_of_the_api_server_is_two_changes_and_nothing_is_missed(machine, start):
    label(machine, 'before')
    api = start(KubeApi(ADMIN, period=NEVER, timeout=60))
    node = start(KubeNode(KUBELET, period=NEVER, timeout=60))
    nodes = start(KubeNodes(ADMIN, selector='test=after', period=NEVER, timeout=60))
    pods = start(KubePods(ADMIN, namespaces=['a', 'b'], minimum=0, period=NEVER, timeout=60))
    pods.until('ready')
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
    pods.until('unknown', 'is not serving')
    pods.until('ready')
    assert len(pods.changes) == 3, pods.changes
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


def test_a_kube_proxy_that_is_disabled_must_have_been_replaced(machine, start):
    def set_config(data):
        patch = json.dumps({'data': {'kube-proxy-enabled': data}}, separators=(',', ':'))
        kubectl(machine, f'patch -n kube-system configmap k8sd-config -p {patch}')

    # As the snap's patch of the API server does, let nodes get and watch it, but not list it.
    rule = '--verb=get,watch --resource=configmaps --resource-name=k8sd-config'
    kubectl(machine, f'create -n kube-system role config {rule}')
    kubectl(machine, 'create -n kube-system rolebinding config --role=config --group=system:nodes')
    kubectl(machine, 'create -n kube-system configmap k8sd-config')
    feed = start(K8sdProxy(KUBELET, period=NEVER, timeout=60))
    feed.until('ready', running=True)
    sh(machine, 'snap stop --disable k8s.kube-proxy')
    feed.until('not-ready', 'kube-proxy is not running, and the cluster has not replaced it')
    set_config('true')
    assert feed.check().state == 'not-ready'
    sh(machine, 'snap start --enable k8s.kube-proxy')
    feed.until('ready', running=True)

    seen = len(feed.readings)
    set_config('false')
    sh(machine, 'snap stop --disable k8s.kube-proxy')
    replaced = feed.until('ready', 'the cluster needs no kube-proxy', running=False)
    assert all(feed.readings[seen:])
    sh(machine, f'mv {KUBELET} /root; sed s/:6443/:9/ /root/kubelet.conf >{KUBELET}')
    try:
        assert feed.check() == replaced  # No API server answers.
        start(K8sdProxy(KUBELET, period=NEVER, timeout=60)).until('unknown', 'is not serving')
    finally:
        sh(machine, f'mv /root/kubelet.conf {KUBELET}; snap start --enable k8s.kube-proxy')
