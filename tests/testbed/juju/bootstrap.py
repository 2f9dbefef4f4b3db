"""Starting and stopping the controller."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from tests.testbed.cache import cached
from tests.testbed.host import CHECKOUT, BedError, require_packages, run
from tests.testbed.machines import Lxd

_HERE = Path(__file__).parent


@contextlib.contextmanager
def controller(lxd: Lxd) -> Iterator[dict[str, str]]:
    """Run a controller with one empty model, and yield the variables that make `juju` use it."""
    folder = lxd.folder / 'juju'
    (folder / 'bin').mkdir(parents=True)
    client = cached('juju-client', [_HERE / 'client.c'], _compile_client) / 'client'
    shutil.copy(client, folder / 'bin' / 'juju')
    with subprocess.Popen(
        lxd.in_network([sys.executable, '-m', f'{__package__}.server', str(folder)]),
        env={**os.environ, **lxd.environ, 'PYTHONPATH': str(CHECKOUT)},
        stdin=subprocess.PIPE,  # It exits when this closes, so it cannot outlive us.
        stdout=subprocess.PIPE,
        start_new_session=True,  # Ctrl-C must leave it up, so that tests can clean up.
    ) as server:
        assert server.stdout
        if not server.stdout.readline():
            raise BedError(f'cannot start the controller: it exited with {server.wait()}')
        yield {
            **lxd.environ,
            'PATH': f'{folder / "bin"}{os.pathsep}{lxd.environ["PATH"]}',
            'JUJU_MODEL': '',  # The user's own would name a model that is not here.
            'TESTBED_JUJU_SOCKET': str(folder / 'cli.socket'),
        }


def _compile_client(folder: Path) -> None:
    require_packages('gcc', 'libc6-dev')
    flags = ['-O2', '-Wall', '-s', '-static']  # Static, to run on the host and in the containers.
    run(['gcc', *flags, '-o', folder / 'client', _HERE / 'client.c'])
