"""For sources that cannot push: probe again when a nearby file or unit changes."""

from __future__ import annotations

from collections.abc import Sequence

from ..loop import NO_TIMER
from ..probe import Host
from .inotify import Inotify, Trail
from .systemd import Systemd, Units

# systemd says that a unit is stopping before its process has noticed.
_SECOND_LOOK = 0.1


class Hints:
    """Call `follow` at the start of each read."""

    def __init__(
        self, host: Host, *, paths: Sequence[str], units: Sequence[str], content: bool = False
    ) -> None:
        self._host = host
        self._trails = [Trail(host.shared(Inotify), p, host.hint, content=content) for p in paths]
        self._second_look = NO_TIMER
        self._units = Units(host.shared(Systemd), self._on_unit_change, lambda: None)
        if units:
            self._units.read(units, lambda: None)

    def follow(self) -> bool:
        """Return whether any of the paths may have changed since the last call."""
        return sum(trail.follow() for trail in self._trails) > 0

    def close(self) -> None:
        self._second_look.cancel()
        self._units.close()
        for trail in self._trails:
            trail.close()

    def _on_unit_change(self) -> None:
        self._host.hint()
        self._second_look.cancel()
        self._second_look = self._host.loop.after(_SECOND_LOOK, self._host.hint)
