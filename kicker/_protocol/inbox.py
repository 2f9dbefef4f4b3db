"""Operations that must reach the daemon even if it is down: timers, notices, kick requests.

A batch goes over the control socket. If no answer comes it is also left in the inbox folder,
which the daemon empties before it does anything else. Its id lets the daemon drop the second copy.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
from collections.abc import Generator, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, cast

from .. import _clock, _files
from .._names import MAX_PER_UNIT, LimitError
from .._paths import Paths
from . import control, notices

if TYPE_CHECKING:
    from .messages import Batch, Operation

# Two weeks of update-status hooks that each set a timer while the daemon cannot start.
MAX_BATCHES = 4096


def batch(operations: Iterable[Operation]) -> Batch:
    return {'id': os.urandom(8).hex(), 'sent': _clock.stamp(), 'orders': list(operations)}


def leave(paths: Paths, batch: Batch) -> None:
    """Store a batch behind those that already wait.

    Raises:
        LimitError: if it holds a notice that the daemon would have to drop.
    """
    with _room_for(paths, _notice_keys(batch)):
        earlier = waiting(paths)
        if len(earlier) >= MAX_BATCHES:
            raise OSError(errno.ENOSPC, f'{MAX_BATCHES} requests already wait for {paths.service}')
        place = int(earlier[-1].name.partition('-')[0]) + 1 if earlier else 0
        _files.save(paths.inbox / f'{place:08}-{batch["id"]}.json', batch)
    # The daemon may have started, and found the inbox empty, just before the file was there.
    control.tell(paths, {'do': 'sync'})


def waiting(paths: Paths) -> list[Path]:
    """Return the stored batches, oldest first."""
    try:
        names = os.listdir(paths.inbox)
    except OSError:
        return []
    return [paths.inbox / name for name in sorted(names) if name.partition('-')[0].isdigit()]


def load(path: Path) -> Batch | None:
    """Return a stored batch, or None if it is gone. Raises `UnreadableError`."""
    return cast('Batch | None', _files.load(path))


@contextlib.contextmanager
def _room_for(paths: Paths, keys: set[str]) -> Generator[None]:
    """Check that these notice keys fit, and keep other senders waiting until the block ends."""
    if not keys:
        yield
        return
    folder = os.open(paths.state_folder, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        # Only the command sends notices, one to a batch, so a short inbox need not be read.
        # The inbox goes first: the daemon saves a key before it deletes the batch.
        if len(waiting(paths)) + len(_saved_keys(paths)) + len(keys) > MAX_PER_UNIT:
            undelivered = _inbox_keys(paths) | _saved_keys(paths)
            if (new := keys - undelivered) and len(undelivered | new) > MAX_PER_UNIT:
                raise LimitError(notices.refusal(min(new)))
        yield
    finally:
        os.close(folder)


def _saved_keys(paths: Paths) -> set[str]:
    from . import state  # Only needed while the daemon does not answer.

    names = state.load(paths).sections.get('notices', {})
    return {name for name in names if not notices.sender_of(name)}


def _inbox_keys(paths: Paths) -> set[str]:
    keys: set[str] = set()
    for path in waiting(paths):
        with contextlib.suppress(*_files.DAMAGE):
            keys |= _notice_keys(stored) if (stored := load(path)) else set()
    return keys


def _notice_keys(batch: Batch) -> set[str]:
    return {operation['key'] for operation in batch['orders'] if operation['do'] == 'notify'}
