"""Keep a node's volumes while its snap is removed, which deletes the snap's whole data folder.

They are renamed out of snapd's reach, which needs no free space, and back after an install.
"""

from __future__ import annotations

import logging
import pathlib

from . import backup, machine
from .retries import BlockingError, StepError

logger = logging.getLogger(__name__)

# On the same file system as the snap's data. No snap can have this name.
KEPT = pathlib.Path('/var/snap/k8s.volumes')

# Local storage uses rawfile-storage unless `local-path` says otherwise, so keep all but these.
_NOT_VOLUMES = {'args', 'etc', 'lock', 'node-token', 'run', 'var', *backup.FOLDERS}


def set_aside() -> None:
    for path in sorted(machine.SNAP_COMMON.glob('*')):
        if path.name in _NOT_VOLUMES:
            continue
        try:
            KEPT.mkdir(mode=0o700, exist_ok=True)
            _move(path, KEPT / path.name)
        except OSError as error:
            raise BlockingError(
                f'cannot remove the k8s snap without deleting {path}: unmount it, or move it '
                f'out of {machine.SNAP_COMMON} ({error.strerror})'
            ) from None
        logger.warning('keeping %s as %s while there is no k8s snap', path, KEPT / path.name)


def put_back() -> None:
    if not KEPT.exists():
        return
    try:
        _move(KEPT, machine.SNAP_COMMON)
    except OSError as error:
        raise StepError(f'cannot put back the volumes in {KEPT}: {error.strerror}') from None
    logger.info('the volumes are back in %s', machine.SNAP_COMMON)


def _move(source: pathlib.Path, target: pathlib.Path) -> None:
    """Rename, merging into a folder that exists. This never copies, and never replaces a file."""
    if not target.exists() and not target.is_symlink():
        source.rename(target)
    elif source.is_dir() and target.is_dir() and not source.is_symlink():
        for child in source.iterdir():
            _move(child, target / child.name)
        source.rmdir()
    else:
        raise FileExistsError(0, f'{target} exists')
