"""The library's side of `_daemon/shell/kick_library.sh`. Only a real kick imports this."""

from __future__ import annotations

import contextlib
import os
import sys
from collections import Counter
from collections.abc import Callable, Generator

import ops

from .._clock import uptime
from .._protocol import kick_output

# Deferred events that finish after this long are committed before the kick's own events run.
LONG_DEFERRED = 3.0


class KickShell:
    def __init__(self, framework: ops.Framework) -> None:
        self._framework = framework
        # Taken out, since they mean nothing to the charm's children.
        self._reports = os.environ.pop('KICKER_REPORTS', '')
        self.is_deferred_only = False
        """Whether to leave the kick's own events to another kick, which follows."""
        _end_if_held(os.environ.pop('KICKER_ANSWER', ''))
        # ops has no event between the charm's `__init__` and its deferred events.
        reemit = framework.reemit
        framework.reemit = lambda: self._without_limit(reemit)

    def _without_limit(self, reemit: Callable[[], None]) -> None:
        waiting, began = self._deferred(), uptime()
        if not waiting:
            reemit()
            return
        with _clock_stopped(self._reports):
            reemit()
        # If one of the kick's own events failed, ops would forget that these have run, and begin
        # them again in each retry. One that only sends itself anew has not finished.
        if uptime() - began >= LONG_DEFERRED and waiting - self._deferred():
            self.is_deferred_only = True
            print(f'\n{kick_output.DEFERRED_ONLY}', file=sys.__stdout__, flush=True)

    def _deferred(self) -> Counter[tuple[str, ...]]:
        """Count the deferred events by their kind and their handler."""
        notices = self._framework._storage.notices()
        return Counter((path.rpartition('[')[0], *handler) for path, *handler in notices)


@contextlib.contextmanager
def _clock_stopped(reports: str) -> Generator[None]:
    """The path has a process ID in it, which may be another's by the end, so it is opened once."""
    with contextlib.ExitStack() as cleanup:
        with contextlib.suppress(OSError):
            pipe = os.open(reports, os.O_WRONLY)
            cleanup.callback(os.close, pipe)
            cleanup.callback(_report, pipe, b'deferred done\n')
            _report(pipe, b'deferred running\n')
        yield


def _report(pipe: int, line: bytes) -> None:
    with contextlib.suppress(OSError):
        os.write(pipe, line)


def _end_if_held(answer: str) -> None:
    """Wait for the unit's agent to say whether it is in hook error. That is seldom a wait."""
    with contextlib.suppress(OSError), open(answer, 'rb', buffering=0) as pipe:
        if pipe.read(1):
            os._exit(1)  # The shell is about to kill this process, and no handler may come first.
