"""Follows a file of certificates, and parses it when it has changed."""

from __future__ import annotations

import hashlib
import os
import stat

from ..._reading import Reading
from ..base import Host, ProbeError, TooLargeError, cause
from . import x509
from .inotify import PathWatcher
from .x509 import Facts

# Several times a whole system's bundle of authorities.
_MAX_BYTES = 2 * 1024 * 1024
# Their fingerprints fit in a reading.
_MAX_CERTIFICATES = 900
# Half a chain looks whole, and a script may write one certificate and then fetch the next.
_WRITE_GRACE = 5.0


class CertificateFile:
    """Gives the host a hint when the file changes."""

    def __init__(self, host: Host, path: str) -> None:
        self._host, self.path = host, path
        self.watcher = PathWatcher(host, path, host.hint, content=True, write_grace=_WRITE_GRACE)
        self._parsed: tuple[bytes, list[Facts]] = b'', []  # With the digest of the file.

    async def read(self) -> list[Facts]:
        """Return none if it does not exist."""
        await self.watcher.follow()
        self.watcher.require_visible()
        try:
            return await self._host.in_thread(self.path, self._load)
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise ProbeError(f'cannot read {self.path}: {cause(error)}') from None

    def missing(self) -> Reading:
        return Reading('not-ready', f'{self.path} does not exist', {'validity': 'missing'})

    def _load(self) -> list[Facts]:
        problem = f'cannot read {self.path}'
        if not stat.S_ISREG(os.stat(self.path).st_mode):
            raise ProbeError(f'{problem}: it is not a regular file')
        with open(self.path, 'rb') as file:
            content = file.read(_MAX_BYTES + 1)
        if len(content) > _MAX_BYTES:
            raise TooLargeError(f'{problem}: it is over {_MAX_BYTES >> 20} MiB')
        if (digest := hashlib.sha256(content).digest()) != self._parsed[0]:
            try:
                self._parsed = digest, x509.parse(content)
            except ValueError as error:
                raise ProbeError(f'{problem}: {error}') from None
        if len(self._parsed[1]) > _MAX_CERTIFICATES:
            raise TooLargeError(f'{problem}: it holds over {_MAX_CERTIFICATES} certificates')
        return self._parsed[1]
