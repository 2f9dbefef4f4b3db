"""POSIX file locks, as signs that a process is at work."""

from __future__ import annotations

import contextlib
import fcntl
import os
import struct

_FLOCK = 'hhqqi4x'  # struct flock: its type, and then zeroes for the whole file.


def hold(path: os.PathLike[str]) -> int | None:
    """Lock until `release` or exit, or return None if that fails. Children do not inherit it."""
    with contextlib.suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
        fcntl.lockf(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        return descriptor
    return None


def release(descriptor: int | None) -> None:
    if descriptor is not None:
        fcntl.lockf(descriptor, fcntl.LOCK_UN)


def is_locked(path: str | os.PathLike[str]) -> bool:
    """This only asks: to take the lock, however briefly, could make its owner fail."""
    try:
        with open(path, 'rb', buffering=0) as file:
            question = struct.pack(_FLOCK, fcntl.F_WRLCK, 0, 0, 0, 0)
            answer = fcntl.fcntl(file, fcntl.F_GETLK, question)
    except OSError:
        return False
    return struct.unpack(_FLOCK, answer)[0] != fcntl.F_UNLCK
