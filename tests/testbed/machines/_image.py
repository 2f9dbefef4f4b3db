"""The image that every machine boots from."""

import platform
import shutil
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from tests.testbed.cache import cached
from tests.testbed.debian import root_file_system
from tests.testbed.host import require_packages, run

if TYPE_CHECKING:
    from tests.testbed.machines._lxd import Lxd

_SOURCES = Path(__file__).with_name('image')

# What snapd does at its first start is kept, so that no machine spends seconds on an RSA key.
_INSTALL_CORE = """
set -e
snap wait system seed.loaded
snap install --dangerous /tmp/core.snap
until snap tasks --last=become-operational | grep -q '^Done.*device key'; do sleep 0.2; done
systemctl stop snapd.socket snapd.service
tar -c -f /tmp/snapd.tar -C / --one-file-system var/lib/snapd var/snap snap etc/systemd/system
"""


def files(image: Path) -> list[Path]:
    """Return an image's files, as `lxc image import` takes them."""
    return [image / 'metadata.tar', image / 'rootfs.tar']


def machine_image(start: Callable[[Path], AbstractContextManager['Lxd']]) -> Path:
    """Return the image. `start` runs a bed on the half-made one, for snapd to finish it."""
    packages = root_file_system(
        'machine-packages', (_SOURCES / 'packages.txt').read_text().split()
    )

    def build(image: Path) -> None:
        require_packages('squashfs-tools')
        metadata_tar, rootfs_tar = files(image)
        with tempfile.TemporaryDirectory(dir=image) as scratch:
            rootfs, metadata = Path(scratch, 'rootfs'), Path(scratch, 'metadata')
            core, snapd = Path(scratch, 'core.snap'), Path(scratch, 'snapd.tar')

            shutil.copytree(_SOURCES / 'metadata', metadata)
            description = metadata / 'metadata.yaml'
            description.write_text(
                description.read_text().replace('ARCHITECTURE', platform.machine())
            )
            run(['tar', '-c', '-f', metadata_tar, '-C', metadata, 'metadata.yaml', 'templates'])

            run(['cp', '--archive', packages, rootfs])
            run(['cp', '--recursive', f'{_SOURCES}/overlay/.', rootfs])
            run(['chroot', rootfs, '/bin/sh'], input=(_SOURCES / 'configure.sh').read_text())
            _archive(rootfs, rootfs_tar)

            run(['mksquashfs', _SOURCES / 'core', core, '-all-root'])
            with start(image) as lxd:
                machine = lxd.launch('image')
                machine.push(core, '/tmp/core.snap')
                machine.run(['sh', '-c', _INSTALL_CORE])
                machine.pull('/tmp/snapd.tar', snapd)
            run(['tar', '-x', '-f', snapd, '-C', rootfs])
            _archive(rootfs, rootfs_tar)

    return cached('machine-image', [str(packages), Path(__file__), _SOURCES], build)


def _archive(rootfs: Path, tar: Path) -> None:
    run(['tar', '-c', '-f', tar, '--numeric-owner', '--exclude=./dev/*', '-C', rootfs, '.'])
