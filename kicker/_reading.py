"""What a watch says about its source."""

from __future__ import annotations

import dataclasses
import datetime
import json
from collections.abc import Mapping
from typing import Any, Literal, get_args

from ._text import one_line

State = Literal['ready', 'not-ready', 'unknown']

# Holds the names of 2,000 Kubernetes nodes.
MAX_DATA_BYTES = 64 * 1024
# Far from Python's own limit, which would fail a hook or the daemon as they passed the data on.
_MAX_DATA_DEPTH = 100


@dataclasses.dataclass(frozen=True)
class Reading:
    """The state of one source.

    Any difference in ``state``, ``reason`` or ``data`` is a change and earns a kick, so they
    should hold nothing volatile, such as times or counters.

    Raises:
        ValueError: if the state is none of the three, or the data is not JSON, is over 64 KiB or
            is over 100 levels deep.
    """

    state: State
    """``unknown`` means that the source could not be asked."""

    reason: str = ''
    """One printable line, fit for a status message."""

    data: Mapping[str, Any] = dataclasses.field(default_factory=dict, hash=False)
    """A little JSON data, which depends on the kind of watch."""

    since: datetime.datetime | None = dataclasses.field(default=None, compare=False, kw_only=True)
    """When this reading was first taken, in UTC; ``None`` if no probe stands behind it."""

    def __post_init__(self) -> None:
        if self.state not in get_args(State):
            raise ValueError(
                f'cannot make a reading: state {self.state!r} is not ready, not-ready or unknown'
            )
        object.__setattr__(self, 'reason', one_line(self.reason))
        object.__setattr__(self, 'data', _as_json(self.data))

    @property
    def ready(self) -> bool:
        """Whether the state is ``ready``."""
        return self.state == 'ready'

    def __bool__(self) -> bool:
        """Be true only when ready, so that ``if kicker['db']:`` means what it seems to."""
        return self.ready


def to_json(reading: Reading) -> dict[str, Any]:
    since = reading.since.isoformat(timespec='milliseconds') if reading.since else None
    return {'state': reading.state, 'reason': reading.reason, 'data': reading.data, 'since': since}


def from_json(fields: Mapping[str, Any]) -> Reading:
    since = datetime.datetime.fromisoformat(fields['since']) if fields['since'] else None
    return Reading(fields['state'], fields['reason'], fields['data'], since=since)


def _as_json(data: Mapping[str, Any]) -> dict[str, Any]:
    """Copy the data as a hook will see it, so that it compares the same on both sides."""
    if not data:
        return {}
    data = dict(data)
    if _is_deeper(data, _MAX_DATA_DEPTH):
        raise ValueError(f'cannot make a reading: its data is over {_MAX_DATA_DEPTH} levels deep')
    try:
        text = json.dumps(data, allow_nan=False, separators=(',', ':'))
    except (TypeError, ValueError) as error:
        raise ValueError(f'cannot make a reading: its data is not JSON: {error}') from None
    if len(text) > MAX_DATA_BYTES:
        raise ValueError(f'cannot make a reading: its data is over {MAX_DATA_BYTES // 1024} KiB')
    return json.loads(text)


def _is_deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list | tuple):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(item, levels - 1) for item in items)


UNREAD = Reading('unknown', 'not probed yet')
