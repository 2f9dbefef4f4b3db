"""Pass the model's proxy settings to containerd, through a systemd drop-in."""

from __future__ import annotations

import contextlib
import os
import pathlib
import re

from . import host, services

_VARIABLES = ('HTTP_PROXY', 'HTTPS_PROXY', 'NO_PROXY')


def apply(*, restart_anyway: bool) -> None:
    """Update the drop-in. Every dispatch calls this, since a proxy change triggers no hook."""
    drop_in, environment = _files()
    wanted, current = _environment(), ''
    with contextlib.suppress(OSError):
        current = environment.read_text()
    if wanted == current and not restart_anyway:
        return
    if wanted:
        # The values go in a root-only file: they may hold a password, and any user can read a
        # systemd unit's settings.
        host.write_file(drop_in, f'[Service]\nEnvironmentFile=-{environment}\n', mode=0o644)
        host.write_file(environment, wanted)
    else:
        remove()
    host.run('reload systemd', ['systemctl', 'daemon-reload'])
    services.restart('containerd')


def remove() -> None:
    drop_in, environment = _files()
    for path in (drop_in, environment):
        path.unlink(missing_ok=True)
    with contextlib.suppress(OSError):  # It may hold someone else's drop-in.
        drop_in.parent.rmdir()


def _environment() -> str:
    values = {name: os.environ.get(f'JUJU_CHARM_{name}', '') for name in _VARIABLES}
    if not values['HTTP_PROXY'] and not values['HTTPS_PROXY']:
        return ''
    quoted = {name: re.sub(r'[\\"$`]', r'\\\g<0>', value) for name, value in values.items()}
    return ''.join(f'{name}="{value}"\n' for name, value in quoted.items() if value)


def _files() -> tuple[pathlib.Path, pathlib.Path]:
    folder = services.UNITS / f'{services.unit_name("containerd")}.d'
    return folder / 'cluster-kicker-proxy.conf', folder / 'cluster-kicker-proxy.env'
