"""charmcraft, run on the same Debian as the bed's machines so that what it builds suits them."""

import os
import platform
from collections.abc import Sequence
from pathlib import Path

from tests.testbed.cache import cache_folder, cached
from tests.testbed.debian import chosen_release, root_file_system
from tests.testbed.host import CHECKOUT, IN_NAMESPACES, run

NEWEST = CHECKOUT / 'requirements/charmcraft.txt'
OLDEST = CHECKOUT / 'requirements/charmcraft-oldest.txt'
ARCHITECTURE = {'x86_64': 'amd64', 'aarch64': 'arm64'}.get(platform.machine(), platform.machine())
BASE = 'ubuntu@24.04'  # What builder.sh claims to be.

_SCRIPT = Path(__file__).with_name('builder.sh')
_PACKAGES = _SCRIPT.with_name('packages.txt')
# The host's package index and proxy settings.
_INHERITED = ('PIP_INDEX_URL', 'UV_DEFAULT_INDEX', 'UV_INDEX_URL', 'HTTP_PROXY', 'HTTPS_PROXY')
_INHERITED += ('NO_PROXY', 'http_proxy', 'https_proxy', 'no_proxy')

_INSTALL = """
set -e
python3 -m venv --without-pip --system-site-packages venv  # For Debian's python3-apt.
python3 -m pip install --target /tmp/uv --constraint "$0" uv
/tmp/uv/bin/uv pip install --python "$PWD/venv" --compile-bytecode --requirement "$0"
"""


def inputs() -> list[Path | str]:
    """Return what a packed charm depends on, besides its own files and charmcraft's pins."""
    return [_SCRIPT, _PACKAGES, chosen_release().codename]


def charmcraft(arguments: Sequence[str], *, project: Path, pins: Path) -> str:
    """Run it in a folder, and return what it printed."""

    def install(folder: Path) -> None:
        (folder / pins.name).write_bytes(pins.read_bytes())
        _run_in_builder(['sh', '-c', _INSTALL, pins.name], folder)

    tools = cached(pins.stem, [pins, *inputs()], install) / 'venv/bin'
    # Last, so that charms are built with the system's python3 and not with charmcraft's.
    return _run_in_builder(
        [f'PATH=/usr/local/bin:/usr/sbin:/usr/bin:{tools}', 'charmcraft', *arguments], project
    )


def _run_in_builder(argv: Sequence[str], folder: Path) -> str:
    rootfs = root_file_system('builder-packages', _PACKAGES.read_text().split(), chosen_release())
    environ = {name: os.environ[name] for name in _INHERITED if name in os.environ} | {
        'PATH': '/usr/sbin:/usr/bin:/sbin:/bin',
        'HOME': '/root',
        'LANG': 'C.UTF-8',
        'SSL_CERT_FILE': '/etc/ssl/certs/ca-certificates.crt',
        'UV_CACHE_DIR': str(cache_folder() / 'uv'),
        'UV_LINK_MODE': 'copy',
    }
    return run(
        [*IN_NAMESPACES, 'sh', _SCRIPT, rootfs, cache_folder(), *argv], cwd=folder, env=environ
    )
