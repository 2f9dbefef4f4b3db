"""Digests of files, which may be too large to finish."""

from __future__ import annotations

import hashlib
from collections.abc import Callable

_CHUNK = 256 * 1024


def of_file(path: str, cancelled: Callable[[], bool]) -> str:
    """Return the file's SHA-256, which means nothing once it is cancelled. Call it in a thread."""
    digest = hashlib.sha256()
    with open(path, 'rb', buffering=0) as file:
        while not cancelled() and (chunk := file.read(_CHUNK)):
            digest.update(chunk)
    return digest.hexdigest()
