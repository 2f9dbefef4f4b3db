"""The Kubernetes presets: what to watch on a node, by its distribution and its role.

A healthy node reads ready on every watch, so each is added only where it can pass.
"""

from __future__ import annotations

import dataclasses
import itertools
import json
import posixpath
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

import ops

import kicker

Watches = dict[str, kicker.Watch]
_Facts = Mapping[str, Mapping[str, Any]]

_ADMIN = '/etc/kubernetes/admin.conf'
_KUBELET = '/etc/kubernetes/kubelet.conf'
_MICROK8S = '/var/snap/microk8s/current'

# k8sd writes an arguments file for each of these only on a node that is to run it.
_K8S_BY_ROLE = {
    'etcd',
    'k8s-apiserver-proxy',
    'k8s-dqlite',
    'kube-apiserver',
    'kube-controller-manager',
    'kube-scheduler',
}
# The default of the k8s charm's unready-pod-namespaces.
_K8S_NAMESPACES = ('kube-system', 'metallb-system')
# Nothing announces that a feature has failed, so this is how late that can be seen.
_FEATURES_PERIOD = 10


def _k8s(facts: _Facts) -> Watches:
    watches: Watches = {'snap': kicker.Snap('k8s'), 'k8sd': kicker.K8sd()}
    arguments = _files(facts['arguments'])
    if 'kubelet' not in arguments:
        return watches
    watches['node'] = kicker.KubeNode(_KUBELET)
    services = {'containerd', 'k8sd', 'kubelet', *(arguments & _K8S_BY_ROLE)}
    version = facts['version'].get('version') or ''
    if re.match(r'v?1\.3[0-5]\b', version):
        services.add('kube-proxy')
    elif version:  # From 1.36 the cluster's config decides, and no file shows it.
        watches['proxy'] = kicker.K8sdProxy(_KUBELET)
    # `snap` alone would take a service that was stopped with --disable for one that is not needed.
    watches['services'] = kicker.Snap('k8s', services=services)
    if 'kube-apiserver' in arguments:
        watches['api'] = kicker.KubeApi(_ADMIN)
        watches['features'] = kicker.K8sdFeatures(period=_FEATURES_PERIOD)
        watches['pods'] = kicker.KubePods(
            _ADMIN, namespaces=_K8S_NAMESPACES, minimum=0, by_containers=True
        )
    return watches


def _microk8s(facts: _Facts) -> Watches:
    locks = _files(facts['locks'])
    if not (locks and _files(facts['installed'])):
        return {'snap': kicker.Snap('microk8s', services=[])}
    is_worker = 'clustered.lock' in locks
    # Every service is enabled, and those that the node does not need exit at once.
    services = {'cluster-agent', 'containerd', 'flanneld', 'kubelite'}
    if is_worker:
        services.add('apiserver-proxy')
    else:
        services |= {'apiserver-kicker', 'k8s-dqlite' if 'ha-cluster' in locks else 'etcd'}
    daemons = [f'daemon-{name}' for name in services if f'no-{name}' not in locks]
    watches: Watches = {
        'snap': kicker.Snap('microk8s', services=daemons),
        'node': kicker.KubeNode(f'{_MICROK8S}/credentials/kubelet.config'),
    }
    if not is_worker:
        admin = f'{_MICROK8S}/credentials/client.config'
        watches |= {'api': kicker.KubeApi(admin), 'pods': _system_pods(admin)}
    return watches


def _kubeadm(facts: _Facts) -> Watches:
    watches: Watches = {'kubelet': kicker.Service('kubelet')}
    kubeconfigs = _files(facts['kubeconfigs'])
    if 'kubelet.conf' not in kubeconfigs:
        return watches
    watches['node'] = kicker.KubeNode(_KUBELET)
    # Not by the manifests, which are moved away to restart a static pod.
    if 'scheduler.conf' in kubeconfigs:
        # That names this node's own API server, where admin.conf may name a load balancer.
        watches['api'] = kicker.KubeApi('/etc/kubernetes/scheduler.conf')
        if 'admin.conf' in kubeconfigs:
            watches['pods'] = _system_pods(_ADMIN)
    return watches


def _system_pods(kubeconfig: str) -> kicker.Watch:
    """Leave out failed pods: one that was evicted or shut down stays after it is replaced."""
    return kicker.KubePods(
        kubeconfig, namespaces=['kube-system'], field_selector='status.phase!=Failed', minimum=0
    )


def _files(fact: Mapping[str, Any]) -> set[str]:
    return {posixpath.basename(path) for path in fact.get('matches', ())}


def _glob(pattern: str) -> kicker.Watch:
    return kicker.File(pattern, glob=True)


@dataclasses.dataclass(frozen=True)
class _Preset:
    watches: Callable[[_Facts], Watches]
    """Takes the data of each role watch's last known reading."""
    role_watches: Mapping[str, kicker.Watch]
    """What tells the node's role. These wake the subordinate, and not its principal."""
    lasting: Collection[str] = ()
    """The role watches whose absence says nothing, so that their last ready reading stands."""
    has_joined: Callable[[_Facts], bool] = lambda _: True
    """Whether its services can run. kubeadm's kubelet keeps failing until then."""


_PRESETS = {
    'k8s': _Preset(
        _k8s,
        {
            # Unlike the kubeconfigs, these go when the node is reset or the snap removed.
            'arguments': _glob('/var/snap/k8s/common/args/[ek]*'),
            'version': kicker.Snap('k8s', services=[]),
        },
    ),
    'microk8s': _Preset(
        _microk8s,
        {'installed': _glob('/var/snap/microk8s'), 'locks': _glob(f'{_MICROK8S}/var/lock/*')},
        lasting=['locks'],  # snapd removes `current` for part of every refresh.
    ),
    'kubeadm': _Preset(
        _kubeadm,
        {'kubeconfigs': _glob('/etc/kubernetes/*.conf')},
        has_joined=lambda facts: 'kubelet.conf' in _files(facts['kubeconfigs']),
    ),
}

NAMES = tuple(_PRESETS)


class KubernetesPreset(ops.Object):
    """Follows the node's role. `chosen` gives the presets in force, of any sort."""

    _stored = ops.StoredState()

    def __init__(self, charm: ops.CharmBase, chosen: Callable[[], Collection[str]]) -> None:
        super().__init__(charm, 'preset')
        self._chosen = chosen
        self._stored.set_default(facts='{}')
        self._own = kicker.Kicker(charm, self._role_watches, key='preset')
        self.framework.observe(self.framework.on.pre_commit, self._remember)

    def watches(self, room: int) -> Watches:
        """Return the principal's watches, as far as they fit in `room` beside our own."""
        if not (preset := self._preset()):
            return {}
        watches = preset.watches(self._facts(preset))
        return dict(itertools.islice(watches.items(), max(0, room - len(preset.role_watches))))

    @property
    def awaits_cluster(self) -> bool:
        preset = self._preset()
        return preset is not None and not preset.has_joined(self._facts(preset))

    def _preset(self) -> _Preset | None:
        return next((_PRESETS[name] for name in self._chosen() if name in _PRESETS), None)

    def _role_watches(self) -> Mapping[str, kicker.Watch]:
        return preset.role_watches if (preset := self._preset()) else {}

    def _facts(self, preset: _Preset) -> _Facts:
        """A role watch is unknown while the daemon restarts, which must not change the watches."""
        before = json.loads(str(self._stored.facts))
        facts: dict[str, Mapping[str, Any]] = {}
        for name in preset.role_watches:
            reading = self._own[name]
            if reading.state == 'unknown' or (name in preset.lasting and not reading.ready):
                facts[name] = before.get(name, {})
            else:
                facts[name] = reading.data
        return facts

    def _remember(self, _: ops.PreCommitEvent) -> None:
        preset = self._preset()
        self._stored.facts = json.dumps(self._facts(preset) if preset else {})
