"""What the charm asks of snapd. Few dispatches ask, so the imports wait until one does."""

from __future__ import annotations

import contextlib
import pathlib
from collections.abc import Iterator

from . import machine
from .retries import StepError

SNAP = 'k8s'

# Room for snapd to fetch the base snap at 1 Mbit/s.
INSTALL_TIMEOUT = 900.0


def is_installed() -> bool:
    from charmlibs import snap

    with _failing_as('ask snapd about the k8s snap'):
        try:
            snap.list_one(SNAP)
        except snap.NotInstalledError:
            return False
    return True


def install_channel(channel: str) -> None:
    from charmlibs import snap

    with _failing_as(f'install the k8s snap from {channel}'):
        snap.ensure_installed(SNAP, channel, classic=True, update=False)


def install_file(path: pathlib.Path) -> None:
    # charmlibs-snap installs only from the store. With --name, snapd refuses any other snap.
    command = ['snap', 'install', '--classic', '--dangerous', '--name', SNAP, str(path)]
    machine.run('install the k8s snap from the resource', command, timeout=INSTALL_TIMEOUT)


def remove(*, snapshot: bool) -> None:
    from charmlibs import snap

    with _failing_as('remove the k8s snap'):
        snap.remove(SNAP, purge=not snapshot)
    # systemd kills an API server that has watches open, and goes on listing it as failed.
    with contextlib.suppress(StepError):
        machine.run('reset failed units', ['systemctl', 'reset-failed', f'snap.{SNAP}.*'])


def disable_services() -> None:
    from charmlibs import snap

    with _failing_as("stop the k8s snap's services"):
        snap.stop(SNAP, disable=True)


@contextlib.contextmanager
def _failing_as(doing: str) -> Iterator[None]:
    from charmlibs import snap

    try:
        yield
    except (snap.Error, ValueError) as error:
        raise StepError(f'cannot {doing}: {error}') from None
