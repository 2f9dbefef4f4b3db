"""Which programs the charm has defined: a folder with an empty file for each, named by a hash.

Hooks write it, the supervisor reads it, and the daemon's sandbox keeps it read-only. An empty file
holds no secret, and can be made on a full disk.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Collection
from pathlib import Path


def name_of(request: bytes) -> str:
    return hashlib.sha256(request).hexdigest()


def granted(folder: Path) -> set[str]:
    try:
        return set(os.listdir(folder))
    except OSError:
        return set()


def grant_only(folder: Path, names: Collection[str]) -> None:
    before = granted(folder)
    for name in before.difference(names):
        (folder / name).unlink(missing_ok=True)
    for name in set(names) - before:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        (folder / name).touch(mode=0o600)
