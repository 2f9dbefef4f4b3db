"""Commands, locks, root and apt packages on the test bed's host."""

import fcntl
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parents[2]

IN_NAMESPACES = (
    *('setpriv', '--pdeathsig', 'KILL'),
    *('unshare', '--mount', '--pid', '--kill-child', '--mount-proc'),
)
"""A command prefix. The command's mounts and children end with it, and it with this thread."""


class BedError(Exception):
    """The test bed cannot do what it was asked to."""


def say(message: str) -> None:
    """Report progress, on standard error so that a command's own output stays clean."""
    sys.stderr.write(f'testbed: {message}\n')
    sys.stderr.flush()


def run(argv: Sequence[str | Path], **options: Any) -> str:
    """Run a command and return its output; if it fails, the error includes its output."""
    if 'input' not in options:
        options['stdin'] = subprocess.DEVNULL
    result = subprocess.run(argv, capture_output=True, text=True, errors='replace', **options)
    if result.returncode:
        command = shlex.join(map(str, argv))
        output = f'{result.stdout}{result.stderr}'.strip()
        raise BedError(f'cannot run {command} (exit code {result.returncode}):\n{output}')
    return result.stdout


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold an exclusive lock on this file or folder, across threads and processes."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def why_containers_cannot_run() -> str | None:
    """Say why this host cannot run the bed's containers, if it cannot."""
    if sys.platform != 'linux' or not shutil.which('apt-get'):
        return 'this host is not Debian or Ubuntu'
    sudo = ['sudo'] if os.geteuid() else []
    if sudo and not shutil.which('sudo'):
        return 'they need root, and there is no sudo'
    if sudo:
        say('containers need root: using sudo')
    needs = {
        'root': ['true'],
        'namespaces': ['unshare', '--net', '--mount', '--pid', '--fork', '--mount-proc', 'true'],
        'user namespaces': ['unshare', '--user', 'true'],
        'loop devices': ['losetup', '--find'],
        'FUSE': ['test', '-c', '/dev/fuse'],
        'btrfs in the kernel': ['sh', '-c', 'grep -qw btrfs /proc/filesystems || modprobe btrfs'],
    }
    for need, probe in needs.items():
        try:
            run([*sudo, *probe])
        except (BedError, OSError) as error:
            return f'they need {need}: {error}'
    return None


def become_root() -> None:
    """Unless this program runs as root, start it again under sudo."""
    if os.geteuid() == 0:
        return
    # Root keeps its own cache, and leaves no files of its own in the checkout.
    pytest_options = f'{os.environ.get("PYTEST_ADDOPTS", "")} -p no:cacheprovider'
    environ = ['PYTHONDONTWRITEBYTECODE=1', f'PYTEST_ADDOPTS={pytest_options}']
    environ.append(f'PATH={os.environ["PATH"]}:/usr/sbin:/sbin')
    sudo = ['sudo', '--preserve-env', '--set-home', 'env', '--unset=XDG_CACHE_HOME', *environ]
    os.execvp('sudo', [*sudo, sys.executable, *sys.orig_argv[1:]])


def require_packages(*names: str) -> None:
    """Install whichever of these apt packages the host lacks, saying so first."""
    if not shutil.which('apt-get'):
        raise BedError(f'cannot install {", ".join(names)}: this host is not Debian or Ubuntu')
    if not _missing(names):
        return
    # `apt-get update` fails, rather than waits, when another one is running.
    with locked(Path('/etc/apt')):
        if missing := _missing(names):
            say(f'installing on this host, with apt: {" ".join(missing)}')
            _apt_get('update')  # One broken source fails this, and may not matter.
            if _apt_get('install', '--yes', '--no-install-recommends', '--no-remove', *missing):
                raise BedError(f'cannot install {", ".join(missing)}: see what apt said above')


def _missing(names: Sequence[str]) -> list[str]:
    listing = run(['dpkg-query', '--show', '--showformat=${Package} ${db:Status-Status}\n'])
    states = listing.splitlines()
    return [name for name in names if f'{name} installed' not in states]


def _apt_get(*arguments: str) -> int:
    sudo = ['sudo'] if os.geteuid() else []
    apt_get = ['env', 'DEBIAN_FRONTEND=noninteractive', 'apt-get', '-oDPkg::Lock::Timeout=600']
    return subprocess.call([*sudo, *apt_get, *arguments], stdin=subprocess.DEVNULL, stdout=2)
