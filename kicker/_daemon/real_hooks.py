"""Tells whether a service was told to stop during one of a unit's real hooks."""

from __future__ import annotations

import os
import re
import time
from pathlib import Path

from .._delivery.pacer_inputs import Answer
from .._locks import is_locked
from .._paths import Paths

_HOOK = re.compile(rb'\(run .* hook\), waited')
# From a hook's exit until Juju logs it, which a full disk prevents.
_COMMIT_TIME = 5.0
_LONGEST_LINE = 1024
# A file's times are only as fine as the kernel's tick.
_TICK = 0.01


def of_library_charm(paths: Paths, stopped_at: float) -> Answer:
    """Its hooks, actions and own events in a kick hold a lock until the daemon has answered."""
    answer = is_locked(paths.hook_lock)
    return lambda: answer


def of_principal(paths: Paths, agent_folder: Path, stopped_at: float) -> Answer:
    """The socket for hook tools exists only while the unit runs something.

    What that was, Juju logs as it releases the machine lock. `juju exec` is no hook, and cannot be
    told from an action.
    """
    socket, log = agent_folder / 'agent.socket', paths.root / 'var/log/juju/machine-lock.log'
    before = _stat(log)
    if opened := _stat(socket):
        was_running = opened.st_mtime <= stopped_at
    else:  # It may have ended in the moment that the signal took.
        was_running = _modified_since(_stat(agent_folder), stopped_at - _TICK)
    is_logged = not opened and _modified_since(before, stopped_at - _TICK)

    def answer() -> bool | None:
        if not (was_running and before):
            return False
        if line := _last_line(log) if is_logged else _next_line(log, before):
            return bool(_HOOK.search(line))
        ended = not socket.exists()
        is_overdue = ended and not _modified_since(_stat(agent_folder), time.time() - _COMMIT_TIME)
        return False if is_overdue else None

    return answer


def _next_line(log: Path, before: os.stat_result) -> bytes:
    now = _stat(log)
    is_rotated = now is not None and now.st_ino != before.st_ino
    lines = _read(log, 0 if is_rotated else before.st_size).split(b'\n')[:-1]
    return next((line for line in lines if b', waited ' in line), b'')


def _last_line(log: Path) -> bytes:
    size = now.st_size if (now := _stat(log)) else 0
    return _read(log, max(0, size - _LONGEST_LINE)).rstrip().rpartition(b'\n')[2]


def _read(log: Path, offset: int) -> bytes:
    try:
        with open(log, 'rb') as file:
            file.seek(offset)
            return file.read(_LONGEST_LINE)
    except OSError:
        return b''


def _modified_since(status: os.stat_result | None, moment: float) -> bool:
    return status is not None and status.st_mtime >= moment


def _stat(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except OSError:
        return None
