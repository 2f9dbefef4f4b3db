"""Tells probes when what a path leads to may have changed, on one inotify instance.

watchdog's observers cannot follow a folder that is absent or replaced, and before version 7 take
an instance and two threads for each folder. So this uses only its binding to the kernel.
"""

from __future__ import annotations

import ctypes
import errno
import logging
import os
import struct
import threading
import time
from collections.abc import Callable

from watchdog.observers import inotify_c
from watchdog.observers.inotify_c import InotifyConstants as In

from ..loop import Loop

logger = logging.getLogger(__name__)

# How long a writer gets to close the file, so that half a write is not taken for its content.
_WRITE_GRACE = 0.1
# A mount changes where a path leads and raises no event, so even a quiet path is walked again.
_RETRACE = 10.0
# The kernel's own limit on links in one path.
_MAX_LINKS = 40

_EVENT = struct.Struct('iIII')
_ENTRIES = In.IN_CREATE | In.IN_DELETE | In.IN_MOVE | In.IN_ATTRIB | In.IN_ONLYDIR
_GONE = In.IN_IGNORED | In.IN_UNMOUNT

# A watch descriptor, and a name in that folder, or none for the file itself.
_Key = tuple[int, bytes]


class Inotify:
    """The instance. It is opened on first use, and again later if none was left."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._lock = threading.Lock()
        self._fd: int | None = None
        self._closed = False
        self._trails: dict[int, dict[bytes, set[Trail]]] = {}
        # While a descriptor is being added, removing one might remove that very one.
        self._adding = 0
        self._unused: set[int] = set()
        self._warned = False

    def add(self, trail: Trail, path: bytes, mask: int, name: bytes) -> _Key:
        with self._lock:
            fd = self._open()
            self._adding += 1
        # Outside the lock, since it can hang with its file system.
        wd = inotify_c.inotify_add_watch(fd, path, mask | In.IN_MASK_ADD)
        with self._lock:
            self._adding -= 1
            if wd < 0:
                raise _last_error()
            self._trails.setdefault(wd, {}).setdefault(name, set()).add(trail)
        return wd, name

    def remove(self, trail: Trail, keys: set[_Key]) -> None:
        with self._lock:
            for wd, name in keys:
                names = self._trails.get(wd, {})
                names.get(name, set()).discard(trail)
                if not names.get(name):
                    names.pop(name, None)
                if not names:
                    self._trails.pop(wd, None)
                    self._unused.add(wd)
            if self._fd is not None and not self._adding:
                for wd in self._unused.difference(self._trails):
                    inotify_c.inotify_rm_watch(self._fd, wd)  # pyright: ignore[reportArgumentType]
                self._unused.clear()

    def warn(self, error: OSError) -> None:
        if not self._warned and not self._closed:
            self._warned = True
            logger.warning('cannot use inotify, so polling files instead: %s', error)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._fd is not None:
                self._loop.remove_reader(self._fd)
                os.close(self._fd)
                self._fd = None

    def _open(self) -> int:
        if self._closed:
            raise OSError(errno.EBADF, 'the monitor is closed')
        if self._fd is None:
            fd = inotify_c.inotify_init()
            if fd < 0:
                raise _last_error()
            os.set_inheritable(fd, False)
            os.set_blocking(fd, False)
            self._fd = fd
            self._loop.post(lambda: self._loop.add_reader(fd, lambda: self._read(fd)))
        return self._fd

    def _read(self, fd: int) -> None:
        events = os.read(fd, 64 * 1024)
        offset = 0
        while offset < len(events):
            wd, mask, _, length = _EVENT.unpack_from(events, offset)
            offset += _EVENT.size + length
            for trail in self._concerned(wd, mask, events[offset - length : offset].rstrip(b'\0')):
                trail.notice(mask)

    def _concerned(self, wd: int, mask: int, name: bytes) -> set[Trail]:
        with self._lock:
            if mask & In.IN_Q_OVERFLOW:
                folders = list(self._trails.values())
            elif mask & _GONE:
                folders = [self._trails.get(wd, {})]
            else:
                return set(self._trails.get(wd, {}).get(name, ()))
            return {trail for names in folders for trails in names.values() for trail in trails}


class Trail:
    """Every step of one path, through links, as far as it exists.

    Call `follow` before each look at the path. Any change after that calls `hint`, on the loop's
    thread, with the seconds for which the next look had better wait.
    """

    def __init__(
        self, inotify: Inotify, path: str, hint: Callable[[float], None], *, content: bool = False
    ) -> None:
        self._inotify = inotify
        self._path = os.fsencode(path)
        self._hint = hint
        self._content = content
        self._keys: set[_Key] = set()
        self._good_until = 0.0
        self.blind = False
        """Whether changes may go unnoticed, so that the path must be polled."""

    def follow(self) -> bool:
        """Watch the steps as they are now, and return whether anything may have changed.

        This blocks if the file system does.
        """
        if time.monotonic() < self._good_until:
            return False
        self._good_until = time.monotonic() + _RETRACE
        keys: set[_Key] = set()
        try:
            self._walk(keys)
            self.blind = False
        except OSError as error:
            self.blind, self._good_until = True, 0.0
            if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.EACCES):
                self._inotify.warn(error)
        stale, self._keys = self._keys - keys, keys
        self._inotify.remove(self, stale)
        return True

    def close(self) -> None:
        self._inotify.remove(self, self._keys)
        self._keys = set()

    def notice(self, mask: int) -> None:
        self._good_until = 0.0
        writing = mask & (In.IN_CREATE | In.IN_MODIFY) and not mask & In.IN_ISDIR
        if self._content:
            self._hint(_WRITE_GRACE if writing else 0.0)
        elif not mask & (In.IN_MODIFY | In.IN_CLOSE_WRITE):  # Another trail asked for those.
            self._hint(0.0)

    def _walk(self, keys: set[_Key]) -> None:
        folder, ahead, links = b'/', _steps(self._path), 0
        while ahead and links <= _MAX_LINKS:
            name = ahead.pop()
            if name == b'..':
                folder = os.path.dirname(folder)
                continue
            writes = In.IN_CLOSE_WRITE if self._content and not ahead else 0
            try:
                keys.add(self._inotify.add(self, folder, _ENTRIES | writes, name))
            except (FileNotFoundError, NotADirectoryError):
                return  # The step before is watched, and will tell when that changes.
            here = os.path.join(folder, name)
            try:
                target = os.readlink(here)
            except FileNotFoundError:
                return
            except OSError as error:
                if error.errno != errno.EINVAL:  # That only says that it is no link.
                    raise
                folder = here
            else:
                links += 1
                ahead += _steps(target)
                folder = b'/' if target.startswith(b'/') else folder
        if self._content and not ahead:
            keys.add(self._inotify.add(self, folder, In.IN_MODIFY, b''))


def _steps(path: bytes) -> list[bytes]:
    """Return the names in a path, the last one first."""
    return [name for name in reversed(path.split(b'/')) if name not in (b'', b'.')]


def _last_error() -> OSError:
    code = ctypes.get_errno()
    return OSError(code, os.strerror(code))
