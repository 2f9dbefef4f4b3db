"""Stops a watchdog observer without losing its inotify instances.

watchdog's reader closes its instance when a read returns. One that is stopped before its first
read never does, and root has only 128 instances. The public API cannot tell or cure that.
"""

from __future__ import annotations

from typing import Any

from watchdog.observers.inotify import InotifyObserver
from watchdog.version import VERSION_INFO

_VERSION = tuple[int, ...](VERSION_INFO)


def stop_observer(observer: InotifyObserver) -> None:
    readers = _readers(observer)
    observer.stop()  # This waits for the readers to end.
    for reader in readers:
        if reader._is_reading:
            reader._close_resources()


def _readers(observer: Any) -> list[Any]:
    # Only for releases whose source was read: closing twice could hit another's descriptor.
    if _VERSION < (7,):
        return [buffer._inotify for emitter in observer.emitters if (buffer := emitter._inotify)]
    if (7, 1) <= _VERSION <= (7, 1, 1) and observer._inotify_fd:
        return [observer._inotify_fd]
    return []  # 7.0 keeps one instance for the whole process. Later releases are left to stop().
