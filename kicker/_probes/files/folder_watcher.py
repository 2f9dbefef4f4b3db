"""Follows folders, and trees of folders, with watchdog.

watchdog sets no limit on what it takes, and the workload needs inotify too. So wherever following
would cost too much, this stops and asks for polling instead.
"""

from __future__ import annotations

import asyncio
import contextlib
import errno
import fnmatch
import itertools
import logging
import math
import os
import threading
import time
import warnings
from collections.abc import Callable

from watchdog import events
from watchdog.observers.inotify import InotifyObserver
from watchdog.version import VERSION_MAJOR

from ..base import Host, cause
from .inotify import WRITE_GRACE
from .observer_shutdown import stop_observer
from .pattern_search import MAX_PLACES, Folder

logger = logging.getLogger(__name__)
# It warns of lost events, which `_MAX_EVENTS` makes up for.
logging.getLogger('watchdog').setLevel(logging.ERROR)
# It warns when it meets a folder again, after a rename or through a bind mount. Both are handled.
warnings.filterwarnings('ignore', 'Callback with id', RuntimeWarning, 'watchdog')

# Each folder or tree takes a thread. Before watchdog 7 it takes two, and one of the 128 inotify
# instances that all of root's processes share.
_MAX_PER_WATCH = 8
_MAX_PER_PROCESS = 16
# An observer is replaced after this many events. That makes up for any that the kernel dropped,
# and frees the record that watchdog 6 keeps of every rename.
_MAX_EVENTS = 1000
# If they come within this many seconds, polling is cheaper, and watchdog's queues have no bound.
_FLOOD_TIME = 10.0
# Seconds of polling before the next try.
_PAUSE = 30.0
# Folders come and go in bursts, and one that goes during a start makes it fail.
_SETTLE = 0.1
# Between starts, wait this many times the CPU time of one, since each walks the whole tree.
_RESTART_FACTOR = 10
# When a schedule fails, these versions leave its inotify instance open, with its watches.
_LEAKS = VERSION_MAJOR < 7

# The kernel is asked only for these, so reading a file costs nothing.
_ENTRY_EVENTS: list[type[events.FileSystemEvent]] = [
    events.DirCreatedEvent,
    events.DirDeletedEvent,
    events.DirMovedEvent,
    events.FileCreatedEvent,
    events.FileDeletedEvent,
    events.FileMovedEvent,
]
_WRITE_EVENTS = [events.FileModifiedEvent, events.FileClosedEvent]


class FolderWatcher:
    """Gives a hint when an entry that matters comes or goes, or with `content` is written.

    watchdog does not follow the way to a folder, so call `restart` when that changes.
    """

    def __init__(self, host: Host, pattern: str, *, content: bool) -> None:
        self._host, self._pattern, self._content = host, pattern, content
        self._loop = asyncio.get_running_loop()
        self._observation: _Observation | None = None
        self._paused_until = -math.inf
        self._has_logged = False
        self.needs_polling = False
        host.on_close(self._stop)

    async def follow(self, folders: set[Folder]) -> None:
        """Follow just these, which must exist."""
        if self._observation and self._observation.folders == folders:
            return
        self._stop()
        self.needs_polling = bool(folders)
        if len(folders) > _MAX_PER_WATCH:
            self._log(f'it lists over {_MAX_PER_WATCH} folders')
        elif folders and (pause := self._paused_until - time.monotonic()) > 0:
            self._host.hint(min(pause, _PAUSE))
        elif folders:
            await self._start(folders)

    def restart(self, pause: float = _SETTLE) -> None:
        """Stop, and have `follow` start again no sooner than this."""
        self._stop()
        self._paused_until = max(self._paused_until, time.monotonic() + pause)

    def _stop(self) -> None:
        if self._observation:
            # In a thread that nothing waits for, since a start may be stuck on a hung mount.
            threading.Thread(target=self._observation.stop, daemon=True).start()
            self._observation = None

    async def _start(self, folders: set[Folder]) -> None:
        def notify(event: events.FileSystemEvent | None) -> None:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._on_event, new, event)

        wanted = [*_ENTRY_EVENTS, *_WRITE_EVENTS] if self._content else _ENTRY_EVENTS
        new = self._observation = _Observation(folders, wanted, self._host.shared(_Quota), notify)
        try:
            cpu_time = await self._host.in_thread(self._pattern, new.start)
        except (FileNotFoundError, NotADirectoryError):
            self.restart()
            self._host.hint()
        except _TooCostlyError as error:
            self._pause(str(error), _PAUSE)
        except OSError as error:
            # Another try would keep the watches that the workload is short of.
            for_good = _LEAKS and error.errno == errno.ENOSPC
            self._pause(cause(error), math.inf if for_good else _PAUSE)
        except BaseException:
            self._stop()
            raise
        else:
            self.needs_polling = False
            restart_at = time.monotonic() + _RESTART_FACTOR * cpu_time
            self._paused_until = max(self._paused_until, restart_at)
            self._host.hint()  # They were not followed when they were searched.

    def _on_event(self, source: _Observation, event: events.FileSystemEvent | None) -> None:
        if source is not self._observation:
            return
        if event is None and source.age < _FLOOD_TIME and source.is_used_up:
            self._pause('its folders change too often', _PAUSE)
        elif event is None:
            self.restart()
        may_be_open = isinstance(event, events.FileCreatedEvent | events.FileModifiedEvent)
        self._host.hint(WRITE_GRACE if self._content and may_be_open else 0.0)

    def _pause(self, why: str, seconds: float) -> None:
        self.restart(seconds)
        self._log(why)

    def _log(self, why: str) -> None:
        if not self._has_logged:
            self._has_logged = True
            logger.info('polling %s: %s', self._pattern, why)


class _TooCostlyError(Exception):
    """Says which limit following would exceed."""


class _Quota(threading.Semaphore):
    """How many more folders or trees this process may follow."""

    def __init__(self) -> None:
        super().__init__(_MAX_PER_PROCESS)


class _Observation:
    """The life of one observer. `start` and `stop` block, so call them in threads.

    `notify` gets each event that matters, or None when the observer must be replaced.
    """

    def __init__(
        self,
        folders: set[Folder],
        wanted: list[type[events.FileSystemEvent]],
        quota: _Quota,
        notify: Callable[[events.FileSystemEvent | None], None],
    ) -> None:
        self.folders = folders
        self._wanted, self._quota, self._notify = wanted, quota, notify
        self._began, self._events = time.monotonic(), 0
        self._lock, self._cleanup = threading.Lock(), contextlib.ExitStack()
        self._taken, self._stopped = 0, False
        self._has_aliases = False

    @property
    def age(self) -> float:
        return time.monotonic() - self._began

    @property
    def is_used_up(self) -> bool:
        return self._events >= _MAX_EVENTS

    def start(self) -> float:
        """Return the CPU time that it took."""
        began = time.thread_time()
        with self._lock:
            if self._stopped:
                return 0.0
            self._take_quota()
            # watchdog names a folder by just one of its paths, which may be a hidden one.
            self._has_aliases = any(map(_has_aliases, self._walk_trees()))
            # Otherwise a file that is moved in would pass for one that is still being written.
            observer = InotifyObserver(generate_full_events=True)
            observer.start()
            self._cleanup.callback(stop_observer, observer)
            for folder in self.folders:
                # Strict, so that a folder that has gone since the search fails before any leak.
                path = os.path.realpath(folder.path, strict=True)
                try:
                    observer.schedule(
                        _Handler(folder._replace(path=path), self._on_event),
                        path,
                        recursive=folder.recursive,
                        event_filter=self._wanted,
                    )
                except OSError as error:
                    if _LEAKS and error.errno != errno.EMFILE:
                        self._taken -= 1  # It is never given back, which bounds the leak.
                    raise
        return time.thread_time() - began

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            for _ in range(self._taken):  # First, since its replacement may be starting.
                self._quota.release()
            self._cleanup.close()

    def _take_quota(self) -> None:
        for _ in self.folders:
            if not self._quota.acquire(blocking=False):
                raise _TooCostlyError(f'patterns list over {_MAX_PER_PROCESS} folders in all')
            self._taken += 1

    def _walk_trees(self) -> list[list[str]]:
        """Return the folders of each. watchdog also takes hidden ones, which `**` leaves out."""
        trees: list[list[str]] = []
        room = MAX_PLACES
        for root in (folder.path for folder in self.folders if folder.recursive):
            trees.append([path for path, _, _ in itertools.islice(os.walk(root), room + 1)])
            if (room := room - len(trees[-1])) < 0:
                raise _TooCostlyError(f'it has over {MAX_PLACES} folders, with the hidden ones')
        return trees

    def _on_event(self, folder: Folder, event: events.FileSystemEvent) -> None:
        if self.is_used_up:
            return
        self._events += 1
        paths = [os.fsdecode(path) for path in (event.src_path, event.dest_path) if path]
        is_left_out = not self._has_aliases and all(_is_left_out(path, folder) for path in paths)
        if is_left_out and not self.is_used_up:
            return
        names = [os.path.basename(path) for path in paths]
        # A tree that has changed is counted again, and watchdog 6 misses a folder that moves in.
        if self.is_used_up or (folder.recursive and event.is_directory):
            self._notify(None)
        elif any(fnmatch.filter(names, pattern) for pattern in folder.patterns):
            self._notify(event)


def _has_aliases(paths: list[str]) -> bool:
    """Whether two of these are one folder, as a bind mount and its source are."""
    return len({(stat.st_dev, stat.st_ino) for stat in map(os.stat, paths)}) < len(paths)


def _is_left_out(path: str, folder: Folder) -> bool:
    """Whether it is hidden, as all under .git is, and the pattern names nothing hidden."""
    is_hidden = '/.' in path.removeprefix(folder.path.rstrip('/'))
    return is_hidden and not any(pattern.startswith('.') for pattern in folder.patterns)


class _Handler(events.FileSystemEventHandler):
    def __init__(
        self, folder: Folder, on_event: Callable[[Folder, events.FileSystemEvent], None]
    ) -> None:
        self._folder, self._on_event = folder, on_event

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        self._on_event(self._folder, event)
