"""Where the unit is in its life, and so whether a kick may run now.

Real hooks keep one line in the charm folder, where a kick's shell can read it before Python starts
and where Juju deletes it with the unit: the format, the phase and the charm's URL.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Literal, NamedTuple

from . import _files

FILE = '.kicker-phase'

Phase = Literal['installing', 'started', 'stopped']

_PHASE_AT: dict[str, Phase] = {
    'install': 'installing',
    'start': 'started',
    'update-status': 'started',  # In case `start` failed before it reached the library.
    'stop': 'stopped',
    'remove': 'stopped',
}


class Record(NamedTuple):
    phase: str
    charm_url: str


def read(charm_folder: Path) -> Record | None:
    """Return None if there is no record, or it was cut short or is in another format."""
    line, whole, _ = _text(charm_folder, FILE).partition('\n')
    version, _, rest = line.partition(' ')
    phase, _, url = rest.partition(' ')
    return Record(phase, url) if whole and version == str(_files.FORMAT) and phase else None


def enter_hook(charm_folder: Path, hook: str) -> None:
    """Note that a real hook has begun. It counts even if it goes on to fail."""
    before = read(charm_folder)
    if before is None and hook.endswith('-storage-attached'):
        return  # It may come before `install`, so the phase is not known yet.
    phase = _PHASE_AT.get(hook) or (before.phase if before else 'started')
    now = Record(phase, charm_url(charm_folder))
    if now == before:
        return
    line = f'{_files.FORMAT} {now.phase} {now.charm_url}\n'
    try:
        _files.replace(charm_folder / FILE, line)
    except OSError:
        if before is None:
            raise
        # On a full disk, overwriting the old file usually still works.
        with open(charm_folder / FILE, 'r+b') as file:
            file.write(line.encode())
            file.truncate()


def charm_url(charm_folder: Path) -> str:
    return _text(charm_folder, '.juju-charm').partition('\n')[0].strip()


def is_unpacking(charm_folder: Path) -> bool:
    return os.access(f'{charm_folder}/.juju-deploying', os.F_OK)


def awaits_first_hook(charm_folder: Path) -> bool:
    """Say whether the charm was refreshed, and no real hook has created its Kicker since."""
    return _is_outdated(read(charm_folder), charm_folder)


def hold(charm_folder: Path) -> str | None:
    """Say why no kick may run now. `kick.sh` asks the same again, under the machine lock."""
    if is_unpacking(charm_folder):
        return 'the charm is being refreshed'
    record = read(charm_folder)
    if _is_outdated(record, charm_folder):
        return 'the refreshed charm has not run a hook that creates its Kicker'
    if record is None or record.phase == 'started':
        return None
    return 'the unit has stopped' if record.phase == 'stopped' else 'the unit has not started'


def _is_outdated(record: Record | None, charm_folder: Path) -> bool:
    return record is not None and record.charm_url != charm_url(charm_folder)


def _text(folder: Path, name: str) -> str:
    try:
        # Each kick waits for this, and pathlib or a buffer would slow it.
        with open(f'{folder}/{name}', 'rb', buffering=0) as file:
            return file.read().decode(errors='replace')
    except OSError:
        return ''
