"""For sources that cannot push: probe again when a related file or unit changes."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence

from ..base import Host
from ..files.inotify import PathWatcher
from ..systemd.named_units import NamedUnits

# systemd says that a unit is stopping before its process has noticed.
_SECOND_HINT = 0.1


class Hints:
    def __init__(
        self, host: Host, *, paths: Sequence[str], units: Sequence[str], content: bool = False
    ) -> None:
        def on_unit_change() -> None:
            host.hint()
            asyncio.get_running_loop().call_later(_SECOND_HINT, host.hint)

        self._watchers = [PathWatcher(host, path, host.hint, content=content) for path in paths]
        systemd = NamedUnits(host, on_unit_change, lambda: None, are_guesses=True)
        host.spawn(systemd.read(units))

    async def follow(self) -> None:
        """Call this at the start of each read."""
        for watcher in self._watchers:
            await watcher.follow()
