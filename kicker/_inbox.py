"""Orders that must reach the daemon even if it is down: timers, notices, requests for a kick.

A letter goes over the control socket. If no answer comes it is also left in the inbox folder,
which the daemon empties before it does anything else. Its id lets the daemon drop the second copy.
"""

from __future__ import annotations

import errno
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from . import _clock, _control, _files
from ._paths import Paths

Order = Mapping[str, Any]

# Two weeks of update-status hooks that each set a timer while the daemon cannot start.
MAX_LETTERS = 4096


def letter(orders: Iterable[Order]) -> dict[str, Any]:
    return {'id': os.urandom(8).hex(), 'sent': _clock.stamp(), 'orders': list(orders)}


def send(paths: Paths, orders: Iterable[Order], *, timeout: float) -> list[str]:
    """Hand orders to the daemon, or leave them for it. Return its refusals."""
    sealed = letter(orders)
    try:
        return _control.ask(paths, {'do': 'sync', 'letter': sealed}, timeout=timeout)['refused']
    except _control.NoAnswerError:
        leave(paths, sealed)
        return []


def leave(paths: Paths, sealed: Mapping[str, Any]) -> None:
    """Store a letter behind those that already wait."""
    earlier = waiting(paths)
    if len(earlier) >= MAX_LETTERS:
        raise OSError(errno.ENOSPC, f'{MAX_LETTERS} requests already wait for {paths.service}')
    place = int(earlier[-1].name.partition('-')[0]) + 1 if earlier else 0
    _files.save(paths.inbox / f'{place:08}-{sealed["id"]}.json', sealed)
    # The daemon may have come back, and looked, just before the file was there.
    _control.tell(paths, {'do': 'sync'})


def waiting(paths: Paths) -> list[Path]:
    """Return the stored letters, oldest first."""
    try:
        names = os.listdir(paths.inbox)
    except OSError:
        return []
    return [paths.inbox / name for name in sorted(names) if name.partition('-')[0].isdigit()]
