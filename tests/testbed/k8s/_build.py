"""Pack the test snap from this folder, conda-forge's Kubernetes and Debian's etcd."""

import asyncio
import platform
import shutil
import tempfile
from pathlib import Path

import rattler

from tests.testbed.cache import cached
from tests.testbed.debian import DEBIAN_12
from tests.testbed.host import IN_NAMESPACES, require_packages, run

_HERE = Path(__file__).parent
_SNAP = 'k8s.snap'

_CHANNEL = 'conda-forge'
_VERSION = '1.34.3'  # Also the version in snap/meta/snap.yaml.
_KUBERNETES = {
    'kubernetes-server': ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'],
    'kubernetes-node': ['kubelet', 'kubeadm'],
    'kubernetes-client': ['kubectl'],
}
# Not conda-forge's 3.4.16: each leader that it elects serves no reads for its first 8 s, so a
# failover would look far slower than on the real snap.
_ETCD = {'etcd-server': 'etcd', 'etcd-client': 'etcdctl'}


def build_snap(version: str = _VERSION) -> Path:
    """Return the snap for this host's architecture, building it if the cache lacks it.

    Install it with ``snap install --classic --dangerous``. Every version holds the same programs.
    """
    inputs = [_HERE, DEBIAN_12.codename, platform.machine()]
    return cached(f'k8s-snap-{version}', inputs, lambda folder: _pack(folder, version)) / _SNAP


def build_empty_snap(version: str) -> Path:
    """Return a snap that has the name and a version, for a test in which it must be refused."""

    def pack(folder: Path) -> None:
        require_packages('squashfs-tools')
        (folder / 'root/meta').mkdir(parents=True)
        (folder / 'root/meta/snap.yaml').write_text(f'name: k8s\nversion: v{version}\n')
        run(['mksquashfs', folder / 'root', folder / _SNAP, '-all-root', '-no-xattrs'])

    return cached(f'empty-snap-{version}', [Path(__file__)], pack) / _SNAP


def programs() -> dict[str, Path]:
    """Return the programs of Kubernetes and etcd by name, fetching them if need be."""
    machine = platform.machine()
    kubernetes = cached('kubernetes', [_VERSION, repr(_KUBERNETES), machine], _fetch_kubernetes)
    etcd = cached('etcd', [DEBIAN_12.codename, repr(_ETCD), machine], _fetch_etcd)
    return {path.name: path for folder in (kubernetes, etcd) for path in folder.iterdir()}


def _pack(folder: Path, version: str) -> None:
    require_packages('squashfs-tools')
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, 'root')
        shutil.copytree(_HERE / 'snap', root)
        meta = root / 'meta/snap.yaml'
        meta.write_text(meta.read_text().replace(f'v{_VERSION}', f'v{version}'))
        (root / 'bin').mkdir()
        for name, path in programs().items():
            if name != 'kubeadm':
                shutil.copy(path, root / 'bin')
        shutil.copytree(
            _HERE / 'k8sd', root / 'lib/k8sd', ignore=shutil.ignore_patterns('__pycache__')
        )
        # snapd refuses a snap that others cannot read, whatever the umask of this checkout.
        run(['chmod', '-R', 'a+rX', root])
        # Containers read the snap through FUSE, and lz4 is the cheapest format to unpack.
        options = ['-comp', 'lz4', '-all-root', '-no-xattrs', '-noappend']
        run(['mksquashfs', root, folder / _SNAP, *options])


def _fetch_etcd(folder: Path) -> None:
    require_packages('mmdebstrap', 'debian-archive-keyring')
    options = ['--mode=root', '--variant=extract', f'--include={",".join(_ETCD)}']
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, 'root')
        run([*IN_NAMESPACES, 'mmdebstrap', *options, DEBIAN_12.codename, root])
        for program in _ETCD.values():
            shutil.copy(root / 'usr/bin' / program, folder)


def _fetch_kubernetes(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        prefix = asyncio.run(_install_kubernetes(Path(scratch)))
        for names in _KUBERNETES.values():
            for program in names:
                shutil.copy(prefix / 'bin' / program, folder)


async def _install_kubernetes(scratch: Path) -> Path:
    records = await rattler.solve(
        [_CHANNEL],
        [f'{package} =={_VERSION}' for package in _KUBERNETES],
        gateway=rattler.Gateway(cache_dir=scratch / 'index'),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    # Of their dependencies the programs need only the C library, which the container has.
    await rattler.install(
        [record for record in records if record.name.normalized in _KUBERNETES],
        target_prefix=scratch / 'prefix',
        cache_dir=scratch / 'packages',
        show_progress=False,
    )
    return scratch / 'prefix'
