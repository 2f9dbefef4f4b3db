"""Keep a node's volumes while its snap is removed, which deletes the snap's whole data folder.

They are renamed out of snapd's reach, which needs no free space, and back after an install.
"""

from __future__ import annotations

import logging
import pathlib
from collections.abc import Iterator

from cluster_kicker.core.retries import BlockingError, StepError

from . import backup, host

logger = logging.getLogger(__name__)

# On the same file system as the snap's data. No snap can have this name.
KEPT = pathlib.Path('/var/snap/k8s.volumes')

REMOVE_BY_HAND = '`snap remove k8s` on the machine, which deletes its volumes'

# Local storage uses rawfile-storage unless `local-path` says otherwise, so keep all but these.
_SNAPS_OWN = {
    *('args', 'etc', 'lock', 'node-token', 'run', 'var/log', 'var/run', *backup.FOLDERS),
    *(f'var/lib/{name}' for name in ('containerd', 'etcd', 'k8s-dqlite', 'k8sd', 'kubelet')),
}


def set_aside() -> None:
    for path in _find(host.SNAP_COMMON):
        kept = KEPT / path.relative_to(host.SNAP_COMMON)
        try:
            KEPT.mkdir(mode=0o700, exist_ok=True)
            kept.parent.mkdir(parents=True, exist_ok=True)
            _move(path, kept)
        except OSError as error:
            raise BlockingError(
                f'cannot remove the k8s snap without deleting {path}: unmount it, or move it '
                f'out of {host.SNAP_COMMON} ({error.strerror})'
            ) from None
        logger.warning('keeping %s as %s while there is no k8s snap', path, kept)


def put_back() -> None:
    if not KEPT.exists():
        return
    try:
        _move(KEPT, host.SNAP_COMMON)
    except OSError as error:
        raise StepError(f'cannot put back the volumes in {KEPT}: {error.strerror}') from None
    logger.info('the volumes are back in %s', host.SNAP_COMMON)


def _find(folder: pathlib.Path) -> Iterator[pathlib.Path]:
    for path in sorted(folder.glob('*')):
        name = str(path.relative_to(host.SNAP_COMMON))
        if any(own.startswith(f'{name}/') for own in _SNAPS_OWN):
            yield from _find(path)
        elif name not in _SNAPS_OWN:
            yield path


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
