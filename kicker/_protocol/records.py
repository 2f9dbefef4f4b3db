"""What the daemon keeps in its state file.

- `schedule`: a `StoredSchedule`.
- `notices`: a `NoticeJson` for each undelivered notice, by a name that includes its sender.
- `timer_data`: the data of each armed timer that has any, as JSON text, since 1 equals True.
- `tick_data`: the same for each undelivered tick.
- `batches`: `true` for the id of each batch that was applied lately.
- `notice_ids`: `true` for each of the users' latest notices, as the user, a space and the id.
- `baselines`: a `StoredBaseline` for each watch that has one.
- `own_stops`: for each service that a charm has stopped, the other watches that failed with it.
- `metrics`: the `port`, if the usual one was taken.
"""

from __future__ import annotations

from typing import Any, TypeAlias, TypedDict

from .._json import ReadingJson, Stamp

Sections: TypeAlias = dict[str, dict[str, Any]]


class StoredTimer(TypedDict):
    after: float
    every: float | None
    jitter: float


class StoredSchedule(TypedDict):
    """Its times are seconds from `saved`."""

    saved: Stamp
    timers: dict[str, StoredTimer]
    fired: list[str]
    pause: dict[str, float | None]
    """Empty, or else `for`, which is None until kicks are resumed."""
    kept_down: dict[str, float]
    """Services that the charm has stopped, each with the time until which that counts."""


class _WithSubject(TypedDict, total=False):
    subject: int | None
    """The digest of `subject_of` the spec."""


class StoredBaseline(_WithSubject):
    definition: int
    """The digest of the watch's spec. For a negative one, see `format_1.is_digest_of`."""
    reading: ReadingJson
    earlier_ready: ReadingJson | None
