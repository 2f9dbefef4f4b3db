"""Which watches each role gets. tests/machine/presets runs them on real Kubernetes."""

import ops
import pytest
from ops import testing
from status_kicker import presets

import kicker
from kicker import Reading
from kicker.subordinate import PrincipalKicker

NODE = 'k8sd kubelet kube-proxy'
CONTROL_PLANE = f'{NODE} kube-apiserver kube-controller-manager kube-scheduler'
NEW_MICROK8S = 'ha-cluster lite.lock no-etcd no-flanneld no-apiserver-proxy'
KUBEADM = 'admin.conf controller-manager.conf kubelet.conf scheduler.conf'


class Node:
    def __init__(self, preset):
        class Charm(ops.CharmBase):
            def __init__(self, framework):
                super().__init__(framework)
                self.kicker = PrincipalKicker(self, lambda: self.preset.watches(room=256))
                self.preset = presets.KubernetesPreset(self, lambda: ['another', preset])

        self.ctx = testing.Context(Charm, meta={'name': 'subordinate'})
        self.daemon = kicker.testing.Daemon(self.ctx, principal='node/0')
        self.state = testing.State()

    def hook(self):
        self.state = self.ctx.run(self.ctx.on.config_changed(), self.state)

    def show(self, **readings):
        """Give the role watches these, and return the principal's watches after the kick."""
        for name, reading in readings.items():
            self.daemon[f'preset/{name}'] = reading
        self.state = self.daemon.kick(self.state)
        return {name: watch for name, watch in self.daemon.watches.items() if '/' not in name}


@pytest.fixture
def node(request):
    node = Node(request.param)
    with node.daemon:
        node.hook()
        yield node


def preset(name):
    return pytest.mark.parametrize('node', [name], indirect=True)


def files(names):
    matches = [f'/folder/{name}' for name in sorted(names.split())]
    return Reading('ready' if matches else 'not-ready', '', {'matches': matches})


def version(text):
    return Reading('ready', '', {'version': text})


@preset('k8s')
@pytest.mark.parametrize(
    ('arguments', 'names'),
    [
        ('', 'snap k8sd'),
        ('k8sd', 'snap k8sd'),
        # A worker's lock file comes later, so its absence does not make a control plane.
        (NODE, 'snap k8sd services node'),
        (f'{NODE} k8s-apiserver-proxy', 'snap k8sd services node'),
        (CONTROL_PLANE, 'snap k8sd services node api features pods'),
    ],
)
def test_k8s_asks_only_for_what_the_role_has(node, arguments, names):
    watches = node.show(arguments=files(arguments), version=version(None))
    assert set(watches) == set(names.split())


@preset('k8s')
@pytest.mark.parametrize(
    ('snap', 'arguments', 'services'),
    [
        ('v1.32.9', f'{CONTROL_PLANE} k8s-dqlite', f'{CONTROL_PLANE} k8s-dqlite'),
        ('v1.35.7', f'{CONTROL_PLANE} etcd', f'{CONTROL_PLANE} etcd'),
        ('v1.35.7', f'{CONTROL_PLANE} kubelet.bak', CONTROL_PLANE),  # An external etcd.
        ('v1.35.7', f'{NODE} k8s-apiserver-proxy', f'{NODE} k8s-apiserver-proxy'),
        ('v1.36.0', f'{NODE} k8s-apiserver-proxy', 'k8sd kubelet k8s-apiserver-proxy'),
    ],
)
def test_k8s_needs_the_services_of_its_role_datastore_and_version(node, snap, arguments, services):
    watches = node.show(arguments=files(arguments), version=version(snap))
    assert watches['services'] == kicker.Snap('k8s', services=['containerd', *services.split()])
    proxy = kicker.K8sdProxy('/etc/kubernetes/kubelet.conf')
    assert watches.get('proxy') == (None if 'kube-proxy' in services else proxy)


@preset('k8s')
def test_an_unknown_role_watch_changes_nothing_and_a_reset_does(node):
    before = node.show(arguments=files(CONTROL_PLANE), version=version('v1.34.3'))
    unknown = Reading('unknown', 'not probed yet')
    assert node.show(arguments=unknown, version=unknown) == before
    node.hook()
    assert node.show(arguments=files(CONTROL_PLANE)) == before
    assert set(node.show(arguments=files(''))) == {'snap', 'k8sd'}
    assert set(node.show(arguments=unknown)) == {'snap', 'k8sd'}


@preset('microk8s')
@pytest.mark.parametrize(
    ('locks', 'names', 'services'),
    [
        (NEW_MICROK8S, 'api pods', 'apiserver-kicker k8s-dqlite'),
        (f'{NEW_MICROK8S} stopped.lock', 'api pods', 'apiserver-kicker k8s-dqlite'),
        (f'{NEW_MICROK8S} no-k8s-dqlite', 'api pods', 'apiserver-kicker'),
        ('lite.lock no-apiserver-proxy', 'api pods', 'apiserver-kicker etcd flanneld'),
        ('clustered.lock ha-cluster no-etcd no-flanneld no-k8s-dqlite', '', 'apiserver-proxy'),
        ('clustered.lock no-apiserver-proxy no-k8s-dqlite', '', 'flanneld'),
    ],
)
def test_microk8s_goes_by_its_locks(node, locks, names, services):
    watches = node.show(installed=files('microk8s'), locks=files(locks))
    assert set(watches) == {'snap', 'node', *names.split()}
    needed = ['cluster-agent', 'containerd', 'kubelite', *services.split()]
    assert watches['snap'] == kicker.Snap('microk8s', services=[f'daemon-{s}' for s in needed])


@preset('microk8s')
def test_microk8s_keeps_its_watches_through_a_refresh_but_not_a_removal(node):
    before = node.show(installed=files('microk8s'), locks=files(NEW_MICROK8S))
    assert node.show(locks=files('')) == before
    assert set(node.show(installed=files(''))) == {'snap'}


@preset('kubeadm')
@pytest.mark.parametrize(
    ('kubeconfigs', 'names'),
    [
        ('', ''),
        ('bootstrap-kubelet.conf', ''),
        ('kubelet.conf', 'node'),
        ('kubelet.conf admin.conf', 'node'),  # Someone copied it to a worker.
        (KUBEADM, 'node api pods'),
        (KUBEADM.replace('admin.conf', ''), 'node api'),
    ],
)
def test_kubeadm_goes_by_its_kubeconfigs(node, kubeconfigs, names):
    assert set(node.show(kubeconfigs=files(kubeconfigs))) == {'kubelet', *names.split()}
