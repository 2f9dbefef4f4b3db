"""Install and join the stand-in ``microk8s`` snap, which runs the machine's Kubernetes programs.

kubelite is a script that starts the API server and the kubelet, and etcd plays k8s-dqlite.
"""

import json
import shutil
from pathlib import Path

from tests.testbed.cache import cached
from tests.testbed.host import require_packages, run
from tests.testbed.machines import Machine

from . import runtime

DATA = '/var/snap/microk8s/current'
_SOURCE = Path(__file__).with_name('microk8s-snap')

# What `microk8s join --worker` leaves behind. client.config stays, and no longer works.
_JOIN = f"""
cd {DATA}
echo "$1" >args/apiserver-proxy
printf %s "$2" >credentials/kubelet.config
rm var/lock/no-apiserver-proxy
touch var/lock/clustered.lock var/lock/no-k8s-dqlite
for name in kubelite etcd apiserver-kicker apiserver-proxy k8s-dqlite; do
    snap restart microk8s.daemon-$name
done
"""


def install(machine: Machine) -> None:
    """Install the snap, which forms a cluster of one node."""
    runtime.prepare(machine, 'etcd', 'kube-apiserver')
    runtime.write(machine, '/etc/microk8s-kubelet.json', json.dumps(runtime.KUBELET_CONFIG))
    machine.push(
        cached('microk8s-snap', [_SOURCE], _pack) / 'microk8s.snap', '/root/microk8s.snap'
    )
    refresh(machine)


def refresh(machine: Machine) -> None:
    """Install the file as a new revision, which moves `current`."""
    machine.run(['snap', 'install', '--classic', '--dangerous', '/root/microk8s.snap'])


def join_as_worker(machine: Machine, control_plane: Machine) -> None:
    name = machine.run(['hostname']).stdout.strip()
    issue = ['/snap/microk8s/current/bin/kubeconfig', f'/CN=system:node:{name}/O=system:nodes']
    kubeconfig = control_plane.run(issue).stdout
    machine.run(['sh', '-ec', _JOIN, 'sh', f'{control_plane.address}:16443', kubeconfig])


def _pack(folder: Path) -> None:
    require_packages('squashfs-tools')
    root = shutil.copytree(_SOURCE, folder / 'root')
    run(['chmod', '-R', 'a+rX', root])
    run(['mksquashfs', root, folder / 'microk8s.snap', '-all-root', '-no-xattrs'])
