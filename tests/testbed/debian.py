"""Debian root file systems. One release serves on every host, so all hosts test the same."""

from collections.abc import Sequence
from pathlib import Path

from tests.testbed.cache import cached
from tests.testbed.host import IN_NAMESPACES, require_packages, run

RELEASE = 'bookworm'

_OPTIONS = (
    '--mode=root',
    '--variant=minbase',
    '--dpkgopt=force-unsafe-io',
    '--dpkgopt=path-exclude=/usr/share/doc/*',
    '--dpkgopt=path-exclude=/usr/share/locale/*',
    '--dpkgopt=path-exclude=/usr/share/man/man*/*',
)


def root_file_system(name: str, packages: Sequence[str]) -> Path:
    """Return a folder that holds Debian with these packages. It is shared: do not change it."""

    def build(folder: Path) -> None:
        require_packages('mmdebstrap', 'debian-archive-keyring')
        folder.chmod(0o700)  # It will hold set-uid programs that no one updates.
        include = f'--include={",".join(packages)}'
        run([*IN_NAMESPACES, 'mmdebstrap', *_OPTIONS, include, RELEASE, folder / 'rootfs'])

    return cached(name, [RELEASE, *_OPTIONS, *packages], build) / 'rootfs'
