"""Calls to snapd. Few dispatches make any, so `charmlibs.snap` is imported lazily."""

from __future__ import annotations

import contextlib
import json
import pathlib
import re
from collections.abc import Generator

from cluster_kicker.core.retries import StepError

from . import host, unix_http
from .releases import Release, numbers

SNAP = 'k8s'
SOCKET = '/run/snapd.socket'

# Room for snapd to fetch the base snap at 1 Mbit/s.
INSTALL_TIMEOUT = 900.0
# snapd itself gives up on the store within this.
_TIMEOUT = 120.0
_RISKS = ('edge', 'beta', 'candidate', 'stable')


def is_installed() -> bool:
    from charmlibs import snap

    with _as_step_error('ask snapd about the k8s snap'):
        try:
            snap.list_one(SNAP)
        except snap.NotInstalledError:
            return False
    return True


def newest(channel: str) -> Release:
    """Look up a channel's newest release.

    The store does not list branches, so for a branch only the track's version is known.
    """
    parts = channel.split('/')
    track, risk, branch = (*(['latest'] if parts[0] in _RISKS else []), *parts, '', '')[:3]
    operation = f'look up {channel} in the store'
    if branch and (version := numbers(track)):
        return Release(channel, f'v{version[0]}.{version[1]}')
    try:
        status, text = unix_http.request(SOCKET, 'GET', f'/v2/find?name={SNAP}', None, _TIMEOUT)
        result = json.loads(text)['result']
        if status != 200:
            raise StepError(f'cannot {operation}: {result["message"]}')
        # A closed channel falls back to the next more stable risk level.
        risks = _RISKS[_RISKS.index(risk or 'stable') :] if risk in ('', *_RISKS) else ()
        for each in () if branch else risks:
            if found := result[0]['channels'].get(f'{track}/{each}'):
                return Release(channel, str(found['version']), str(int(found['revision'])))
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise StepError(f'cannot {operation}: no usable answer from snapd: {error}') from None
    raise StepError(f'cannot {operation}: it lists no such channel')


def version_of(path: pathlib.Path) -> str:
    operation = 'read the k8s-snap resource'
    text = host.run(operation, ['snap', 'info', str(path)])
    fields = dict(re.findall(r'^(name|version): +(\S+)', text, re.MULTILINE))
    if fields.get('name') != SNAP or 'version' not in fields:
        raise StepError(f'cannot {operation}: it is not the k8s snap')
    return fields['version']


def install_channel(channel: str, revision: str = '') -> None:
    """Install or refresh from a channel.

    This runs the `snap` command because charmlibs-snap cannot pass `amend`, which is needed to
    move a snap installed from a file to the store.
    """
    verb = ['refresh', '--amend'] if is_installed() else ['install']
    which = f'--revision={revision}' if revision else f'--channel={channel}'
    operation = f'install the k8s snap from {channel}'
    host.run(operation, ['snap', *verb, '--classic', which, SNAP], timeout=INSTALL_TIMEOUT)
    if revision:
        host.run(operation, ['snap', 'switch', f'--channel={channel}', SNAP])


def hold() -> None:
    """Hold automatic refreshes, which would restart etcd on any control plane at any time."""
    from charmlibs import snap

    with _as_step_error('hold the k8s snap'):
        snap.hold(SNAP)


def install_file(path: pathlib.Path) -> None:
    # charmlibs-snap installs only from the store. With --name, snapd refuses any other snap.
    command = ['snap', 'install', '--classic', '--dangerous', '--name', SNAP, str(path)]
    host.run('install the k8s snap from the resource', command, timeout=INSTALL_TIMEOUT)


def remove(*, snapshot: bool) -> None:
    from charmlibs import snap

    with _as_step_error('remove the k8s snap'):
        snap.remove(SNAP, purge=not snapshot)
    # systemd kills an API server that has watches open, and goes on listing it as failed.
    with contextlib.suppress(StepError):
        host.run('reset failed units', ['systemctl', 'reset-failed', f'snap.{SNAP}.*'])


def disable_services() -> None:
    from charmlibs import snap

    with _as_step_error("stop the k8s snap's services"):
        snap.stop(SNAP, disable=True)


@contextlib.contextmanager
def _as_step_error(operation: str) -> Generator[None]:
    from charmlibs import snap

    try:
        yield
    except (snap.Error, ValueError) as error:
        raise StepError(f'cannot {operation}: {error}') from None
