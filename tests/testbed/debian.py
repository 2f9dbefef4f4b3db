"""Debian's releases and their root file systems. The host's own release plays no part."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tests.testbed.cache import cached
from tests.testbed.host import IN_NAMESPACES, BedError, require_packages, run


class Release(NamedTuple):
    name: str
    codename: str
    python: str


DEBIAN_12 = Release('12', 'bookworm', python='3.11')
DEBIAN_13 = Release('13', 'trixie', python='3.13')
DEBIAN_13_RUST = DEBIAN_13._replace(name='13-rust')
"""With uutils and sudo-rs in the place of coreutils and sudo, as on Ubuntu 26.04."""

RELEASES = {release.name: release for release in (DEBIAN_12, DEBIAN_13, DEBIAN_13_RUST)}

VARIABLE = 'KICKER_DEBIAN'
"""Holds the name of the release that machines boot, and that charms are packed for."""

_OPTIONS = (
    '--mode=root',
    '--variant=minbase',
    '--dpkgopt=force-unsafe-io',
    '--dpkgopt=path-exclude=/usr/share/doc/*',
    '--dpkgopt=path-exclude=/usr/share/locale/*',
    '--dpkgopt=path-exclude=/usr/share/man/man*/*',
)


def chosen_release() -> Release:
    name = os.environ.get(VARIABLE) or DEBIAN_12.name
    if name not in RELEASES:
        raise BedError(f'cannot use Debian {name}: the releases are {", ".join(RELEASES)}')
    return RELEASES[name]


def root_file_system(name: str, packages: Sequence[str], release: Release) -> Path:
    """Return a folder that holds Debian with these packages. It is shared: do not change it."""

    def build(folder: Path) -> None:
        require_packages('mmdebstrap', 'debian-archive-keyring')
        folder.chmod(0o700)  # It will hold set-uid programs that no one updates.
        options = [*_OPTIONS, f'--include={",".join(packages)}']
        run([*IN_NAMESPACES, 'mmdebstrap', *options, release.codename, folder / 'rootfs'])

    return cached(name, [release.codename, *_OPTIONS, *packages], build) / 'rootfs'
