"""What a probe must remember across restarts, so that a restart is no change."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import Any

from .. import _files
from .base import Host


class Note:
    """A small file in one of the service's folders. Outside a service, nothing is kept."""

    def __init__(self, host: Host, *definition: object, until_reboot: bool = False) -> None:
        place = folder(until_reboot=until_reboot)
        self._host = host
        self._path = place / file_name(*definition) if place else None
        self.saved = (self._path and _files.load_if_readable(self._path)) or {}

    async def save(self, content: dict[str, Any]) -> None:
        """Write only what is new, and no file for nothing. The next call retries a failure."""
        if not (path := self._path) or content == self.saved:
            return

        def write() -> None:
            with contextlib.suppress(OSError):  # The disk may be full, which must be reported.
                if content:
                    _files.save(path, content)
                else:
                    path.unlink(missing_ok=True)
                self.saved = content

        await self._host.in_thread(str(path), write)


def folder(*, until_reboot: bool = False) -> Path | None:
    # systemd sets these.
    parent = os.environ.get('RUNTIME_DIRECTORY' if until_reboot else 'STATE_DIRECTORY')
    return Path(parent, 'watch-notes') if parent else None


def file_name(*definition: object) -> str:
    import hashlib  # Loads OpenSSL, which a daemon with no notes can do without.

    return f'{hashlib.sha256(ascii(definition).encode()).hexdigest()[:16]}.json'
