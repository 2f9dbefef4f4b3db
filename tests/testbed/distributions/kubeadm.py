"""Real ``kubeadm init``, ``join`` and ``reset``, with the control plane in static pods.

No image can be pulled, so each pod runs the machine's program in an image that is nearly empty.
etcd is external, since Debian's is too old for kubeadm's manifest.
"""

import json
import shlex
from typing import Any

from tests.testbed import k8s
from tests.testbed.machines import Machine

from . import runtime

_API = 'kubeadm.k8s.io/v1beta4'
_VERSION = 'v1.34.3'
_STATIC_PODS = {
    'apiServer': 'kube-apiserver',
    'controllerManager': 'kube-controller-manager',
    'scheduler': 'kube-scheduler',
}
# As with the kubelet's package, it restarts without end until kubeadm has configured it.
_KUBELET_UNIT = f"""\
[Unit]
StartLimitIntervalSec=0
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart={runtime.PROGRAMS}/kubelet --config=/var/lib/kubelet/config.yaml \\
  --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \\
  --kubeconfig=/etc/kubernetes/kubelet.conf $KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=10
[Install]
WantedBy=multi-user.target
"""


def install(machine: Machine, *, control_plane: bool) -> None:
    servers = ['etcd', *_STATIC_PODS.values()] if control_plane else []
    runtime.prepare(machine, 'kubeadm', *servers)
    runtime.write(machine, '/etc/systemd/system/kubelet.service', _KUBELET_UNIT)
    machine.run(['systemctl', 'unmask', 'containerd'])
    machine.run(['systemctl', 'enable', '--now', 'containerd', 'kubelet'])
    k8s.import_image(machine)


def init(machine: Machine, *, endpoint: str) -> None:
    """Create a cluster. `endpoint` is an address of the machine that stands for a balancer's."""
    etcd = [f'{runtime.PROGRAMS}/etcd', '--data-dir=/var/lib/etcd', '--unsafe-no-fsync']
    machine.run(['systemd-run', '--unit=etcd', '--service-type=notify', *etcd])
    cluster: dict[str, Any] = {
        'apiVersion': _API,
        'kind': 'ClusterConfiguration',
        'kubernetesVersion': _VERSION,
        'controlPlaneEndpoint': endpoint,
        'encryptionAlgorithm': 'ECDSA-P256',
        'etcd': {'external': {'endpoints': ['http://127.0.0.1:2379']}},
        'imageRepository': 'localhost',
    }
    for section, name in _STATIC_PODS.items():
        path = f'{runtime.PROGRAMS}/{name}'
        volume = {'name': 'program', 'hostPath': path, 'mountPath': path, 'pathType': 'File'}
        cluster[section] = {'extraVolumes': [volume]}
        tag = f'localhost/{name}:{_VERSION}'
        machine.run(['ctr', '-n', 'k8s.io', 'images', 'tag', k8s.IMAGE, tag])
    # With no cluster DNS or kube-proxy to run, the other controllers would only spend CPU.
    needed = 'bootstrapsigner,csrapproving,csrsigning,nodelifecycle,serviceaccount'
    cluster['controllerManager']['extraArgs'] = [{'name': 'controllers', 'value': needed}]
    documents = '\n---\n'.join(map(json.dumps, [cluster, runtime.KUBELET_CONFIG]))
    runtime.write(machine, '/root/kubeadm.yaml', documents)
    machine.run(
        ['kubeadm', 'init', '--config=/root/kubeadm.yaml', '--skip-phases=preflight,addon']
    )


def join(machine: Machine, control_plane: Machine) -> None:
    command = control_plane.run(['kubeadm', 'token', 'create', '--print-join-command']).stdout
    machine.run([*shlex.split(command), '--ignore-preflight-errors=all'])


def reset(machine: Machine) -> None:
    machine.run(['kubeadm', 'reset', '--force'])
