"""Real Debian packages for one machine, which has no network to download them from."""

import tempfile
from pathlib import Path

from tests.testbed.cache import cached
from tests.testbed.host import require_packages, run
from tests.testbed.machines import Machine

_FOLDER = '/var/tmp/packages'
_KEYS = Path('/usr/share/keyrings/debian-archive-keyring.gpg')
_UPDATE_HOOKS = ('Pre-Invoke', 'Post-Invoke', 'Post-Invoke-Success')

_INSTALL = f"""
export DEBIAN_FRONTEND=noninteractive
apt-get install --yes --no-install-recommends --no-remove {_FOLDER}/*.deb
rm -r {_FOLDER}
"""


def install_packages(machine: Machine, *names: str) -> None:
    """Install these packages and their dependencies. Servers start, as they do on any Debian."""
    status = machine.run(['cat', '/var/lib/dpkg/status']).stdout
    sources = machine.run(['cat', '/etc/apt/sources.list']).stdout
    wanted = sorted(names)
    debs = cached(
        f'debs-{"-".join(wanted)}',
        [status, sources, *wanted],
        lambda folder: _download(wanted, status, sources, folder),
    )
    if any(debs.iterdir()):
        machine.push(debs, _FOLDER)
        machine.run(['sh', '-ec', _INSTALL])


def _download(names: list[str], status: str, sources: str, folder: Path) -> None:
    """Run the host's apt, for its proxy settings, on the machine's sources and dpkg status."""
    require_packages('debian-archive-keyring')
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        root = Path(scratch)
        for name in 'lists/partial', 'archives/partial', 'empty':
            (root / name).mkdir(parents=True)
        (root / 'status').write_text(status)
        (root / 'sources.list').write_text(sources)
        settings = {
            'Dir::State': root,
            'Dir::State::lists': root / 'lists',
            'Dir::State::status': root / 'status',
            'Dir::Cache': root,
            'Dir::Cache::archives': root / 'archives',
            'Dir::Etc::sourcelist': root / 'sources.list',
            'Dir::Etc::sourceparts': root / 'empty',
            'Dir::Etc::preferences': root / 'empty/none',
            'Dir::Etc::preferencesparts': root / 'empty',
            'Dir::Etc::trusted': _KEYS,
            'APT::Sandbox::User': 'root',  # apt's own user cannot enter root's cache.
        }
        lines = [f'{name} "{value}";' for name, value in settings.items()]
        # The host's hooks would act on the host's own state.
        lines += [f'#clear APT::Update::{hook};' for hook in _UPDATE_HOOKS]
        (root / 'apt.conf').write_text('\n'.join(lines) + '\n')
        apt_get = ['apt-get', '--config-file', root / 'apt.conf']
        run([*apt_get, 'update', '--error-on=any'])
        run([*apt_get, 'install', '--yes', '--download-only', '--no-install-recommends', *names])
        for deb in root.glob('archives/*.deb'):
            deb.rename(folder / deb.name)
