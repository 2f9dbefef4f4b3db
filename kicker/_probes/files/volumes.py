"""Remembers the mounts that a path was on, since an unmount leaves a folder that looks fine."""

from __future__ import annotations

import os

from ..base import Host
from ..notes import Note
from . import disk_notes
from .host_mounts import holding
from .mounts import Mount, is_within


class Volumes:
    """Those of the path as it is written, and of where its links lead."""

    def __init__(self, host: Host, path: str, *, expects: bool) -> None:
        self._path = disk_notes.normal(path)
        self._note = Note(host, *disk_notes.of_volumes(path))
        # Each mount point, and whether it was on another device than the root.
        self._known: dict[str, bool] = dict(self._note.saved)
        self._expects = expects
        self.lost: list[str] = []

    async def update(self, real_path: str | None, mounts: list[Mount]) -> None:
        """Learn from a look at the path, which gives None if it leads nowhere."""
        if not self._expects:  # The note may be another watch's.
            return
        paths = {self._path, real_path or self._path}
        holders = [mount for path in paths if (mount := holding(path, mounts))]
        root = holding('/', mounts)

        def is_apart(mount: Mount) -> bool:
            return root is None or mount.device != root.device

        def is_mounted(point: str) -> bool:
            # After a boot without its volume, a bind mount shows the empty folder underneath.
            there = [m for m in (*holders, holding(point, mounts)) if m and m.type != 'autofs']
            was_apart = self._known[point]
            return any(is_within(m.point, point) and is_apart(m) >= was_apart for m in there)

        if real_path:  # A link may have been turned to another place.
            self._known = {
                point: apart
                for point, apart in self._known.items()
                if any(is_within(path, point) for path in paths)
            }
        self.lost = sorted(point for point in self._known if not is_mounted(point))
        if real_path and not self.lost:
            volumes = (m for m in holders if m.point != '/' and m.type != 'autofs')
            self._known = {mount.point: is_apart(mount) for mount in volumes}
        await self._note.save(dict(self._known))

    def forget(self, name: str) -> bool:
        """Take a mount point that is lost, or the path."""
        name = os.path.normpath(name)
        gone = [point for point in self.lost if name in (point, self._path)]
        for point in gone:
            self.lost.remove(point)
            del self._known[point]
        return bool(gone)
