"""Files for secrets, which have no name and never reach a disk."""

from __future__ import annotations

import os
from typing import IO


def file_holding(content: bytes) -> IO[bytes]:
    if hasattr(os, 'memfd_create'):
        descriptor = os.memfd_create('kicker')
    else:  # A Python built against an old C library, such as conda-forge's.
        descriptor = os.open('/dev/shm', os.O_TMPFILE | os.O_RDWR | os.O_EXCL, 0o600)
    os.pwrite(descriptor, content, 0)
    return open(descriptor, 'rb')
