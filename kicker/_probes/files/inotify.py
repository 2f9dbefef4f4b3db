"""Tells probes when what a path leads to may have changed, on one inotify instance."""

# pyright: reportUnknownMemberType=false, reportUnknownArgumentType=false
# pyright: reportUnknownVariableType=false

from __future__ import annotations

import asyncio
import contextlib
import errno
import functools
import logging
import math
import os
from collections.abc import Callable
from typing import TypeVar

from inotify_simple import INotify, flags

from ..base import Host
from .mounts import Mounts, is_within
from .sandbox import HiddenError, Sandbox

logger = logging.getLogger(__name__)

T = TypeVar('T')

# How long a writer gets to close the file, so that half a write is not taken for its content.
WRITE_GRACE = 0.1
# How often to look at a path that inotify cannot follow.
POLL_INTERVAL = 1.0
# The kernel's own limit on links in one path.
_MAX_LINKS = 40

_ENTRIES = flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO | flags.ATTRIB

# The kernel's own file systems send no events.
_SILENT = ('/proc', '/sys')

# A watch descriptor, and a name in that folder, or '' for the file itself, or `_ANY_NAME`.
_Key = tuple[int, str]
_ANY_NAME = '/'


class PathWatcher:
    """Watches every step of one path, through links, as far as it exists.

    Await `follow` before each look at the path. Any change after that calls `hint`, with the
    seconds that the next look should wait. With `content` a write to the file is a change, and
    with `entries` so is one to the list of a folder.

    A writer that has changed the file gets `write_grace` seconds to close it.

    A watcher that is `part_of` a pattern comes and goes, and its owner must close it.
    """

    def __init__(
        self,
        host: Host,
        path: str,
        hint: Callable[[float], object],
        *,
        content: bool = False,
        entries: bool = False,
        part_of: str | None = None,
        write_grace: float = WRITE_GRACE,
    ) -> None:
        self._host, self._path, self._hint, self._content = host, path, hint, content
        self._inotify, self._mounts = host.shared(Inotify), host.shared(Mounts)
        self._entries, self._sandbox = entries, host.shared(Sandbox)
        self._watched, self._write_grace = part_of or path, write_grace
        self._keys: set[_Key] = set()
        self._steps: set[str] = set()
        self._end = path
        self._can_hang = True
        self._events = 0
        self._followed: tuple[int, int] | None = None
        self.needs_polling = False
        self.hidden = False
        """Whether the path leads into something that the sandbox hides."""
        self.is_tree = False
        """Whether a mount anywhere below the path is a change too."""
        self._mounts.followers.add(self._on_mounts)
        if not part_of:
            host.on_close(self.close)

    @property
    def interval(self) -> float:
        """The most seconds that may pass between two looks at the path."""
        return POLL_INTERVAL if self.needs_polling else math.inf

    @property
    def is_current(self) -> bool:
        """Whether nothing has happened that `follow` would have to catch up with."""
        unchanged = self._followed == (self._events, self._mounts.refresh())
        return unchanged and not self.needs_polling

    async def follow(self) -> bool:
        """Return whether it now watches something that it did not before."""
        before, current = set(self._keys), set[_Key]()
        self._followed, began = None, (self._events, self._mounts.refresh())
        self.needs_polling = self.hidden = self._can_hang = False
        self._steps = set()
        try:
            await self._walk(current)
        except (FileNotFoundError, NotADirectoryError):
            pass  # The step before is watched, and will report when that changes.
        except OSError:
            self.needs_polling = True
        self._inotify.remove(self, self._keys - current)
        self._keys, self._followed = current, began
        return not current <= before

    def require_visible(self) -> None:
        if self.hidden:
            raise HiddenError(self._watched)

    def close(self) -> None:
        self._mounts.followers.discard(self._on_mounts)
        self._inotify.remove(self, self._keys)
        self._keys = set()

    async def call(self, call: Callable[[], T]) -> T:
        """Make a short system call on the path, in a thread if one of its mounts can hang."""
        return await self._host.in_thread(self._watched, call) if self._can_hang else call()

    def on_event(self, mask: int) -> None:
        self._events += 1
        if self._content and mask & flags.MODIFY:
            self._hint(self._write_grace)
        elif self._content:  # What was created may be a link, which nobody will close.
            self._hint(WRITE_GRACE if mask & flags.CREATE and not mask & flags.ISDIR else 0.0)
        elif not mask & (flags.MODIFY | flags.CLOSE_WRITE):  # Another watcher asked for those.
            self._hint(0.0)

    def _on_mounts(self, points: set[str]) -> None:
        in_tree = self.is_tree and any(is_within(point, self._end) for point in points)
        if in_tree or not points.isdisjoint(self._steps):
            self._events += 1
            self._hint(0.0)

    async def _walk(self, keys: set[_Key]) -> None:
        folder, ahead, links = '/', _steps(self._path), 0
        while ahead and links <= _MAX_LINKS:
            name = ahead.pop()
            if name == '..':
                folder = os.path.dirname(folder)
                continue
            writes = flags.CLOSE_WRITE if self._content and not ahead else 0
            await self._watch(keys, folder, name, _ENTRIES | flags.ONLYDIR | writes)
            here = os.path.join(folder, name)
            if here != '/dev' or not ahead:  # The way to /dev/shm is open.
                self.hidden |= self._sandbox.hides(here, of=self._watched)
            self.needs_polling |= here in _SILENT
            self._can_hang |= self._mounts.can_hang(here)
            self._steps.add(here)
            try:
                target = await self.call(functools.partial(os.readlink, here))
            except OSError as error:
                if error.errno != errno.EINVAL:  # That only says that it is no link.
                    raise
                folder = here
            else:
                links += 1
                ahead += _steps(target)
                folder = '/' if target.startswith('/') else folder
        self._end = folder
        if self._content and not ahead:
            await self._watch(keys, folder, '', flags.MODIFY)
        if self._entries and not ahead:
            await self._watch(keys, folder, _ANY_NAME, _ENTRIES | flags.ONLYDIR)

    async def _watch(self, keys: set[_Key], path: str, name: str, mask: int) -> None:
        try:
            add = functools.partial(self._inotify.open().add_watch, path, mask | flags.MASK_ADD)
            wd, removals = 0, -1
            # While a thread adds a descriptor, another watcher may remove that very one.
            while removals != self._inotify.removals:
                removals = self._inotify.removals
                wd = await self.call(add)
        except (FileNotFoundError, NotADirectoryError):
            raise
        except OSError as error:
            self.needs_polling = True
            self._inotify.warn(error)
        else:
            self._inotify.watchers.setdefault(wd, {}).setdefault(name, set()).add(self)
            for each in (keys, self._keys):  # The walk may be cancelled before it ends.
                each.add((wd, name))


class Inotify:
    """The shared instance. It is opened on first use, and again later if none was left."""

    def __init__(self) -> None:
        self._instance: INotify | None = None
        self._warned = False
        self.watchers: dict[int, dict[str, set[PathWatcher]]] = {}
        self.removals = 0

    def open(self) -> INotify:
        if self._instance is None:
            self._instance = INotify()
            asyncio.get_running_loop().add_reader(self._instance.fileno(), self._dispatch)
        return self._instance

    def remove(self, watcher: PathWatcher, keys: set[_Key]) -> None:
        for wd, name in keys:
            names = self.watchers[wd]
            names[name].remove(watcher)
            if not names[name]:
                del names[name]
            if not names:
                del self.watchers[wd]
                self.removals += 1
                with contextlib.suppress(OSError):  # It went with its folder.
                    self.open().rm_watch(wd)

    def warn(self, error: OSError) -> None:
        if not self._warned and error.errno != errno.EACCES:
            self._warned = True
            logger.warning('cannot use inotify, so polling files instead: %s', error)

    def close(self) -> None:
        if self._instance:
            asyncio.get_running_loop().remove_reader(self._instance.fileno())
            self._instance.close()

    def _dispatch(self) -> None:
        for wd, mask, _, name in self.open().read(timeout=0):
            names = self.watchers.get(wd, {})
            if mask & flags.Q_OVERFLOW:
                groups = [group for names in self.watchers.values() for group in names.values()]
            elif mask & (flags.IGNORED | flags.UNMOUNT):
                groups = list(names.values())
            else:
                groups = [names.get(name, set()), names.get(_ANY_NAME, set())]
            for watcher in set[PathWatcher]().union(*groups):
                watcher.on_event(mask)


def _steps(path: str) -> list[str]:
    """Return the names in a path, the last one first."""
    return [name for name in reversed(path.split('/')) if name not in ('', '.')]
