"""Tells when the wall clock jumps, which asyncio's timers do not notice."""

from __future__ import annotations

import asyncio
import contextlib
import ctypes
import os
import time

from ..base import Host

_TIMER_ABSTIME, _TIMER_CANCEL_ON_SET = 1, 2
# The largest time on any machine. The kernel caps it at what it can count.
_NEVER = 2 ** (8 * ctypes.sizeof(ctypes.c_long) - 1) - 1


class WallClock:
    """Gives its followers a hint when the clock is set, or the machine resumes.

    The kernel then cancels a timer that would never expire. Without one, the period must do.
    """

    def __init__(self) -> None:
        self._followers: set[Host] = set()
        libc = ctypes.CDLL(None)  # `os` has timerfd only from Python 3.13.
        self._timer: int = libc.timerfd_create(time.CLOCK_REALTIME, os.O_NONBLOCK | os.O_CLOEXEC)
        if self._timer >= 0:
            itimerspec = (ctypes.c_long * 4)(0, 0, _NEVER, 0)
            flags = _TIMER_ABSTIME | _TIMER_CANCEL_ON_SET
            libc.timerfd_settime(self._timer, flags, itimerspec, None)
            asyncio.get_running_loop().add_reader(self._timer, self._on_jump)

    def follow(self, host: Host) -> None:
        self._followers.add(host)
        host.on_close(lambda: self._followers.remove(host))

    def close(self) -> None:
        if self._timer >= 0:
            asyncio.get_running_loop().remove_reader(self._timer)
            os.close(self._timer)

    def _on_jump(self) -> None:
        with contextlib.suppress(OSError):  # ECANCELED is the news, and the next jump repeats it.
            os.read(self._timer, 8)
        for host in self._followers:
            host.hint()
