"""The images that machines boot from, one for each release of Debian."""

import platform
import shutil
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from tests.testbed.cache import cached
from tests.testbed.debian import DEBIAN_13_RUST, Release, root_file_system
from tests.testbed.host import require_packages, run
from tests.testbed.machines._machine import Machine

_SOURCES = Path(__file__).with_name('image')
# Without these, snapd asks the store for them.
_EMPTY_SNAPS = {'bookworm': ['core'], 'trixie': ['snapd', 'core']}
# Until `rust-tools.sh` has run, these replace nothing.
_MORE_PACKAGES = {'bookworm': [], 'trixie': ['rust-coreutils', 'sudo-rs']}

# What snapd does at its first start is kept, so that no machine spends seconds on an RSA key.
_INSTALL_SNAPS = """
set -e
snap wait system seed.loaded
for name; do snap install --dangerous "/tmp/$name.snap"; done
until snap tasks --last=become-operational | grep -q '^Done.*device key'; do sleep 0.2; done
systemctl stop snapd.socket snapd.service
tar -c -f /tmp/snapd.tar -C / --one-file-system var/lib/snapd var/snap snap etc/systemd/system
"""


def files(image: Path) -> list[Path]:
    """Return an image's files, as `lxc image import` takes them."""
    return [image / 'metadata.tar', image / 'rootfs.tar']


def installed_packages(release: Release) -> Path:
    """Return the root file system that an image starts from. This is the slow part."""
    names = (_SOURCES / 'packages.txt').read_text().split() + _MORE_PACKAGES[release.codename]
    return root_file_system('machine-packages', names, release)


def machine_image(
    release: Release, boot: Callable[[Path], AbstractContextManager[Machine]]
) -> Path:
    """Return the image. `boot` runs a machine on the half-made one, for snapd to finish it."""
    packages, snaps = installed_packages(release), _EMPTY_SNAPS[release.codename]

    def build(image: Path) -> None:
        require_packages('squashfs-tools')
        metadata_tar, rootfs_tar = files(image)
        with tempfile.TemporaryDirectory(dir=image) as scratch:
            rootfs, metadata = Path(scratch, 'rootfs'), Path(scratch, 'metadata')
            snapd = Path(scratch, 'snapd.tar')

            shutil.copytree(_SOURCES / 'metadata', metadata)
            description = metadata / 'metadata.yaml'
            description.write_text(
                description.read_text().replace('ARCHITECTURE', platform.machine())
            )
            run(['tar', '-c', '-f', metadata_tar, '-C', metadata, 'metadata.yaml', 'templates'])

            run(['cp', '--archive', packages, rootfs])
            run(['cp', '--recursive', f'{_SOURCES}/overlay/.', rootfs])
            run(['chroot', rootfs, '/bin/sh'], input=(_SOURCES / 'configure.sh').read_text())
            if release == DEBIAN_13_RUST:
                run(['chroot', rootfs, '/bin/sh'], input=(_SOURCES / 'rust-tools.sh').read_text())
            _archive(rootfs, rootfs_tar)

            with boot(image) as machine:
                for name in snaps:
                    snap = Path(scratch, f'{name}.snap')
                    run(['mksquashfs', _SOURCES / 'snaps' / name, snap, '-all-root'])
                    machine.push(snap, f'/tmp/{snap.name}')
                machine.run(['sh', '-c', _INSTALL_SNAPS, 'sh', *snaps])
                machine.pull('/tmp/snapd.tar', snapd)
            run(['tar', '-x', '-f', snapd, '-C', rootfs])
            _archive(rootfs, rootfs_tar)

    return cached(f'debian-{release.name}-image', [str(packages), Path(__file__), _SOURCES], build)


def _archive(rootfs: Path, tar: Path) -> None:
    run(['tar', '-c', '-f', tar, '--numeric-owner', '--exclude=./dev/*', '-C', rootfs, '.'])
