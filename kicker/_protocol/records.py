"""What the daemon keeps in its state files."""

from __future__ import annotations

from typing import TypedDict

from .._json import ReadingJson, Stamp
from .messages import NoticeJson, WithJitter


class StoredTimer(WithJitter):
    after: float
    """Seconds from the time of saving."""
    every: float | None


StoredPause = TypedDict('StoredPause', {'for': float | None})


class _WithKeptDown(TypedDict, total=False):
    kept_down: dict[str, float]
    """Services that the charm has stopped, each with the seconds for which that still counts."""


class StoredState(_WithKeptDown):
    saved: Stamp
    timers: dict[str, StoredTimer]
    fired: list[str]
    notices: dict[str, NoticeJson]
    pause: StoredPause | None
    obeyed: list[str]
    """The ids of the latest batches that were applied."""


class StoredUserNotices(TypedDict):
    notices: dict[str, NoticeJson]
    taken: dict[str, list[str]]
    """The ids of each user's latest notices."""


class StoredBaseline(TypedDict):
    definition: int
    reading: ReadingJson
    earlier_ready: ReadingJson | None


class StoredBaselines(TypedDict):
    watches: dict[str, StoredBaseline]
