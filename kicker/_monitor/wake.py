"""Follows the units and paths of a watch's `wake_on`."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence

from .._probes.base import Host
from .._probes.files.inotify import PathWatcher
from .._probes.systemd.named_units import NamedUnits

# Bounds the cost of a file that is written without pause.
_FOLLOW_GAP = 0.02


def follow(host: Host, names: Sequence[str], wake: Callable[[], None]) -> None:
    """Call `wake` whenever one of them changes, until the watch stops.

    Each also gives a hint once it is followed, since it may have changed after the first probe.
    """
    if units := [name for name in names if not name.startswith('/')]:
        host.spawn(_follow_units(host, units, wake))
    for path in (name for name in names if name.startswith('/')):
        host.spawn(_follow_path(host, path, wake))


async def _follow_units(host: Host, names: Sequence[str], wake: Callable[[], None]) -> None:
    states: dict[str, tuple[str, str]] | None = None

    def on_change() -> None:
        nonlocal states
        if not systemd.outage:
            units = [unit for name in names for unit in systemd.members(name)]
            before, states = states, {u.name: (u.active_state, u.sub_state) for u in units}
            if before is None:
                host.hint()
            elif states != before:
                wake()

    systemd = NamedUnits(host, on_change, lambda: systemd.refresh())
    await systemd.read(names)
    on_change()


async def _follow_path(host: Host, path: str, wake: Callable[[], None]) -> None:
    changed = asyncio.Event()
    watcher = PathWatcher(host, path, lambda _: changed.set(), content=True, entries=True)
    await watcher.follow()
    host.hint()
    while await changed.wait():
        changed.clear()
        wake()
        await watcher.follow()  # What changes meanwhile is seen by the eager probes.
        await asyncio.sleep(_FOLLOW_GAP)
