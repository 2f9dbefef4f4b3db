"""The Kubernetes presets: what to watch on a node, by its distribution and its role."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection, Mapping

import ops

import kicker

ROOM = 10
"""The most watches that a preset takes of a unit's allowance, the subordinate's own included."""

Watches = dict[str, kicker.Watch]


@dataclasses.dataclass(frozen=True)
class _Preset:
    signs: Mapping[str, kicker.Watch]
    """The files that tell the node's role. They wake the subordinate, and not its principal."""
    watches: Callable[[Collection[str]], Watches]
    """Takes the names of the signs that exist."""


def _k8s(signs: Collection[str]) -> Watches:
    watches: Watches = {'snap': kicker.Snap('k8s'), 'k8sd': kicker.K8sd()}
    if 'joined' in signs:
        watches['node'] = kicker.KubeNode('/etc/kubernetes/kubelet.conf')
    return watches


def _microk8s(signs: Collection[str]) -> Watches:
    services = ['daemon-containerd', 'daemon-kubelite']
    watches: Watches = {'snap': kicker.Snap('microk8s', services=services)}
    if 'joined' in signs:
        watches['node'] = kicker.KubeNode('/var/snap/microk8s/current/credentials/kubelet.config')
    return watches


def _kubeadm(signs: Collection[str]) -> Watches:
    watches: Watches = {'kubelet': kicker.Service('kubelet')}
    if 'joined' in signs:
        watches['node'] = kicker.KubeNode('/etc/kubernetes/kubelet.conf')
    return watches


_PRESETS = {
    'k8s': _Preset({'joined': kicker.File('/var/snap/k8s/common/args/kubelet')}, _k8s),
    'microk8s': _Preset({'joined': kicker.File('/var/snap/microk8s')}, _microk8s),
    'kubeadm': _Preset({'joined': kicker.File('/etc/kubernetes/kubelet.conf')}, _kubeadm),
}

NAMES = tuple(_PRESETS)


class KubernetesPreset(ops.Object):
    """Follows the node's role. `chosen` gives the presets in force, of any sort."""

    def __init__(self, charm: ops.CharmBase, chosen: Callable[[], Collection[str]]) -> None:
        super().__init__(charm, 'preset')
        self._chosen = chosen
        self._own = kicker.Kicker(charm, self._signs, key='preset')

    def watches(self) -> Watches:
        """Return the principal's watches: none, unless a Kubernetes preset is chosen."""
        if not (preset := self._preset()):
            return {}
        return preset.watches([name for name in preset.signs if self._own[name].ready])

    def _preset(self) -> _Preset | None:
        return next((_PRESETS[name] for name in self._chosen() if name in _PRESETS), None)

    def _signs(self) -> Mapping[str, kicker.Watch]:
        return preset.signs if (preset := self._preset()) else {}
