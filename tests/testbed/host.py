"""What the test bed asks of the machine that it runs on."""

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


class BedError(Exception):
    """The test bed cannot do what it was asked to."""


def say(message: str) -> None:
    """Report progress, on standard error so that a command's own output stays clean."""
    sys.stderr.write(f'testbed: {message}\n')
    sys.stderr.flush()


def run(argv: Sequence[str | Path], **options: Any) -> str:
    """Run a command and return its output; if it fails, the error shows all that it said."""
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
    """Keep out every other thread and process that locks this file or folder."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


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
