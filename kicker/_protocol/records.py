"""What the daemon keeps in `state.json`."""

from __future__ import annotations

from typing import TypedDict

from .._json import Stamp
from .messages import NoticeJson


class StoredTimer(TypedDict):
    after: float
    """Seconds from the time of saving."""
    every: float | None


StoredPause = TypedDict('StoredPause', {'for': float | None})


class StoredState(TypedDict):
    saved: Stamp
    timers: dict[str, StoredTimer]
    fired: list[str]
    notices: dict[str, NoticeJson]
    pause: StoredPause | None
    obeyed: list[str]
    """The ids of the latest batches that were applied."""
