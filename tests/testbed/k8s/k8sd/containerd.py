"""containerd's folders and configuration. Run as a module, it cleans up for the remove hook."""

import json
import shutil
from pathlib import Path

from . import files
from .errors import Error

SOCKET = Path('/run/containerd/containerd.sock')
CONFIG = Path('/etc/containerd/config.toml')
CNI_CONFIG = Path('/etc/cni/net.d/05-test-snap.conflist')
_CNI_PLUGINS = Path('/opt/cni/bin')
_FOLDERS = {
    'containerd-socket-path': SOCKET.parent,
    'containerd-config-dir': CONFIG.parent,
    'containerd-root-dir': Path('/var/lib/containerd'),
    'containerd-cni-bin-dir': _CNI_PLUGINS,
}
# overlayfs and AppArmor may be out of a container's reach, and so is every registry.
_CONFIG_TEXT = f"""\
version = 2

[plugins."io.containerd.grpc.v1.cri"]
disable_apparmor = true
restrict_oom_score_adj = true
sandbox_image = "localhost/pause"
containerd.snapshotter = "native"
cni.bin_dir = "{_CNI_PLUGINS}"
cni.conf_dir = "{CNI_CONFIG.parent}"
"""


def check_absent() -> None:
    if SOCKET.parent.exists():
        raise Error(
            f"The path '{SOCKET.parent}' required for the containerd socket already exists"
        )


def configure() -> None:
    for lock, folder in _FOLDERS.items():
        files.write_by_rename(files.LOCK / lock, str(folder))
    files.write_by_rename(files.LOCK / '.containerd-base-dir', '/')
    files.make_private_folders(CONFIG.parent, CNI_CONFIG.parent, _CNI_PLUGINS)
    files.write_by_rename(CONFIG, _CONFIG_TEXT)
    for plugin in ('bridge', 'host-local', 'loopback'):
        shutil.copy(Path('/usr/lib/cni', plugin), _CNI_PLUGINS)


def install_cni(pod_cidr: str) -> None:
    """Give containerd a pod network, which is all that the kubelet lacks to report Ready."""
    addresses = {'type': 'host-local', 'ranges': [[{'subnet': pod_cidr}]]}
    bridge = {'type': 'bridge', 'bridge': 'cni0', 'ipam': addresses}
    network = {'cniVersion': '1.0.0', 'name': 'pods', 'plugins': [bridge]}
    files.write_by_rename(CNI_CONFIG, json.dumps(network))


def clean_up() -> None:
    """Delete the folders that the lock files show to be ours, and the pod network."""
    for lock, folder in _FOLDERS.items():
        if (files.LOCK / lock).exists():
            shutil.rmtree(folder, ignore_errors=True)
            (files.LOCK / lock).unlink()
    CNI_CONFIG.unlink(missing_ok=True)


if __name__ == '__main__':
    clean_up()
