"""Pack the test snap from this folder and conda-forge's binaries."""

import asyncio
import platform
import shutil
import tempfile
from pathlib import Path

import rattler

from tests.testbed.cache import cached
from tests.testbed.host import require_packages, run

_HERE = Path(__file__).parent
_SNAP = 'k8s.snap'
_CHANNEL = 'conda-forge'
_KUBERNETES = '1.34.3'  # Also the version in snap/meta/snap.yaml.
_PACKAGES = [
    f'kubernetes-server =={_KUBERNETES}',
    f'kubernetes-node =={_KUBERNETES}',
    f'kubernetes-client =={_KUBERNETES}',
    'etcd ==3.4.16',
]
_PROGRAMS = [
    'etcd',
    'etcdctl',
    'kube-apiserver',
    'kube-controller-manager',
    'kube-scheduler',
    'kubectl',
    'kubelet',
]


def build_snap() -> Path:
    """Return the snap for this host's architecture, building it if the cache lacks it.

    Install it with ``snap install --classic --dangerous``.
    """
    return cached('k8s-snap', [_HERE, platform.machine()], _pack) / _SNAP


def _pack(folder: Path) -> None:
    require_packages('squashfs-tools')
    programs = cached('k8s-programs', [*_PACKAGES, *_PROGRAMS, platform.machine()], _fetch)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, 'root')
        shutil.copytree(_HERE / 'snap', root)
        shutil.copytree(programs, root / 'bin')
        shutil.copytree(
            _HERE / 'k8sd', root / 'lib/k8sd', ignore=shutil.ignore_patterns('__pycache__')
        )
        # snapd refuses a snap that others cannot read, whatever the umask of this checkout.
        run(['chmod', '-R', 'a+rX', root])
        # Containers read the snap through FUSE, and lz4 is the cheapest format to unpack.
        options = ['-comp', 'lz4', '-all-root', '-no-xattrs', '-noappend']
        run(['mksquashfs', root, folder / _SNAP, *options])


def _fetch(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        prefix = asyncio.run(_install(Path(scratch)))
        for program in _PROGRAMS:
            shutil.copy(prefix / 'bin' / program, folder)


async def _install(scratch: Path) -> Path:
    records = await rattler.solve(
        [_CHANNEL],
        _PACKAGES,
        gateway=rattler.Gateway(cache_dir=scratch / 'index'),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    # The programs need only the C library, which the container has.
    wanted = {spec.split()[0] for spec in _PACKAGES}
    await rattler.install(
        [record for record in records if record.name.normalized in wanted],
        target_prefix=scratch / 'prefix',
        cache_dir=scratch / 'packages',
        show_progress=False,
    )
    return scratch / 'prefix'
