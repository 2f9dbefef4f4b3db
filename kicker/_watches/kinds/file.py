"""Watch a file."""

from __future__ import annotations

import os
import stat
from typing import TYPE_CHECKING

from ..._reading import Reading
from ..base import Watch
from ..probe import Host, Probe, ProbeError, cause

if TYPE_CHECKING:
    from ..attempt import Attempt

# How often to look at a path that inotify cannot follow.
_BLIND_INTERVAL = 1.0


class File(Watch):
    """Ready when a path exists. Links are followed, and its folders need not exist yet.

    Args:
        path: An absolute path.
        content: Put the file's ``sha256`` in the data, so that an edit is a change.
    """

    _kind = 'file'
    path: str
    content: bool

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        content: bool = False,
        period: float = 30.0,
        timeout: float = 3.0,
        threshold: int = 1,
        jitter: float = 0.0,
    ) -> None:
        self._set(path=self._path('path', path), content=self._flag('content', content))
        super().__init__(period=period, timeout=timeout, threshold=threshold, jitter=jitter)

    def _probe(self, host: Host) -> Probe:
        return _FileProbe(self, host)


class _FileProbe(Probe):
    def __init__(self, watch: File, host: Host) -> None:
        from ..sources.inotify import Inotify, Trail

        super().__init__(host, watch.path)
        self._watch = watch
        self._trail = Trail(host.shared(Inotify), watch.path, host.hint, content=watch.content)

    def read(self, attempt: Attempt) -> Reading:
        path = self._watch.path
        self._trail.follow()
        try:
            mode = os.stat(path).st_mode
            if self._watch.content and not stat.S_ISREG(mode):
                raise ProbeError(f'cannot read {path}: it is not a regular file')
            data = {'sha256': _digest(path, attempt)} if self._watch.content else {}
        except (FileNotFoundError, NotADirectoryError):
            return Reading('not-ready', f'{path} does not exist')
        except TimeoutError:
            raise
        except OSError as error:
            raise ProbeError(f'cannot read {path}: {cause(error)}') from None
        return Reading('ready', f'{path} exists', data)

    def timed_out(self, timeout: float) -> Reading:
        return Reading('unknown', f'cannot read {self.subject} within {timeout:g} s')

    def interval(self, ready: bool) -> float:
        return _BLIND_INTERVAL if self._trail.blind else super().interval(ready)

    def close(self) -> None:
        self.lane.when_idle(self._trail.close)


def _digest(path: str, attempt: Attempt) -> str:
    import hashlib

    digest = hashlib.sha256()
    with open(path, 'rb', buffering=0) as file:
        while chunk := file.read(256 * 1024):
            attempt.remaining()
            digest.update(chunk)
    return digest.hexdigest()
