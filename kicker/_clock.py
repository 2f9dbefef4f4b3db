"""Time that does not jump, and that can be carried to another process or boot."""

from __future__ import annotations

import functools
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._json import Stamp


def uptime() -> float:
    """Return seconds on a clock that all processes share and nobody can set."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def stamp() -> Stamp:
    """Describe this moment for `elapsed_since`."""
    return {'boot': _boot_id(), 'uptime': uptime(), 'wall': time.time()}


def elapsed_since(then: Stamp) -> float:
    """Return the seconds since a stamp. The wall clock is trusted only across a reboot."""
    if then['boot'] == _boot_id():
        return max(0.0, uptime() - then['uptime'])
    return max(0.0, time.time() - then['wall'])


@functools.cache
def _boot_id() -> str:
    with open('/proc/sys/kernel/random/boot_id') as file:
        return file.read().strip()
