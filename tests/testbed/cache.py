"""Slow builds, kept under a digest of what they were built from.

An item is the folder `NAME/DIGEST`, which is valid once `NAME/DIGEST.complete` exists. Building
and pruning happen under a lock on `NAME`. A process that was handed an item holds a shared lock on
its marker until it exits, and a locked item is never pruned.
"""

import fcntl
import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from tests.testbed.host import locked, say

KEPT_VERSIONS = 4  # Enough to move between a few branches or clones without rebuilding.


def cache_folder() -> Path:
    return Path(os.environ.get('XDG_CACHE_HOME') or Path.home() / '.cache') / 'charm-kicker'


def cached(name: str, inputs: Iterable[Path | str], build: Callable[[Path], None]) -> Path:
    """Return the folder that `build` filled from these inputs, building it if need be.

    The key covers a path's content, not its location. `build` is handed an empty folder.
    """
    parent = cache_folder() / name
    item = parent / _digest(inputs)
    if _hold(item):
        return item
    parent.mkdir(parents=True, exist_ok=True)
    with locked(parent):
        if not _hold(item):
            say(f'building {name}')
            started = time.monotonic()
            shutil.rmtree(item, ignore_errors=True)
            item.mkdir()
            build(item)
            _marker(item).touch()
            _hold(item)
            _prune(parent)
            say(f'built {name} in {time.monotonic() - started:.0f} s')
    return item


def _marker(item: Path) -> Path:
    return item.with_suffix('.complete')


def _hold(item: Path) -> bool:
    try:
        descriptor = os.open(_marker(item), os.O_RDONLY)
    except FileNotFoundError:
        return False
    fcntl.flock(descriptor, fcntl.LOCK_SH)
    if os.fstat(descriptor).st_nlink == 0:  # Pruned while we waited for the lock.
        os.close(descriptor)
        return False
    os.utime(descriptor)
    return True


def _prune(parent: Path) -> None:
    markers = sorted(parent.glob('*.complete'), key=os.path.getmtime, reverse=True)
    for marker in markers[KEPT_VERSIONS:]:
        with marker.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            marker.unlink()
    for item in parent.iterdir():
        if item.is_dir() and not _marker(item).exists():
            shutil.rmtree(item)


def _digest(inputs: Iterable[Path | str]) -> str:
    digest = hashlib.sha256()
    for source in inputs:
        for chunk in [source.encode()] if isinstance(source, str) else _content(source):
            digest.update(b'%d:' % len(chunk))
            digest.update(chunk)
    return digest.hexdigest()[:16]


def _content(path: Path) -> Iterator[bytes]:
    if path.is_dir():
        for child in sorted(path.iterdir()):
            if child.name != '__pycache__':
                yield os.fsencode(child.name)
                yield from _content(child)
        yield b'/'
    else:
        yield b'x' if os.access(path, os.X_OK) else b'-'
        yield path.read_bytes()
