"""What a kubelet needs on a test machine, whichever distribution starts it."""

import json

from tests.testbed import k8s
from tests.testbed.machines import Machine

PROGRAMS = '/usr/local/bin'

KUBELET_CONFIG = {
    'apiVersion': 'kubelet.config.k8s.io/v1beta1',
    'kind': 'KubeletConfiguration',
    # For an unprivileged container, on a host whose disk may be full.
    'cgroupDriver': 'cgroupfs',
    'cgroupsPerQOS': False,
    'enforceNodeAllocatable': ['none'],
    'evictionHard': {'memory.available': '0%'},
    'failSwapOn': False,
    'featureGates': {'KubeletInUserNamespace': True},
    'imageGCHighThresholdPercent': 100,
    'localStorageCapacityIsolation': False,
    'syncFrequency': '3s',  # A new mirror pod stays Pending until the next one.
}

# overlayfs and AppArmor may be out of a container's reach, and so is every registry.
_CONTAINERD = f"""\
version = 2

[plugins."io.containerd.grpc.v1.cri"]
disable_apparmor = true
restrict_oom_score_adj = true
sandbox_image = "{k8s.IMAGE}"
containerd.snapshotter = "native"
cni.bin_dir = "/usr/lib/cni"
"""
_NETWORK = {
    'cniVersion': '1.0.0',
    'name': 'pods',
    'plugins': [{'type': 'bridge', 'ipam': {'type': 'host-local', 'subnet': '10.1.0.0/16'}}],
}


def prepare(machine: Machine, *programs: str) -> None:
    """Install kubelet, kubectl and these programs, and configure containerd with a network."""
    paths = k8s.programs()
    for name in ('kubelet', 'kubectl', *programs):
        machine.push(paths[name], f'{PROGRAMS}/{name}')
    write(machine, '/etc/containerd/config.toml', _CONTAINERD)
    write(machine, '/etc/cni/net.d/pods.conflist', json.dumps(_NETWORK))


def write(machine: Machine, path: str, text: str) -> None:
    machine.run(['sh', '-ec', 'mkdir -p "${0%/*}"; cat >"$0"', path], input=text)
