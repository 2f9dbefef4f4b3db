"""What a watch says about its source."""

from __future__ import annotations

import dataclasses
import datetime
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, get_args

from ._text import one_line

if TYPE_CHECKING:
    from ._json import Json, ReadingJson

State = Literal['ready', 'not-ready', 'unknown']

# Holds the names of 2,000 Kubernetes nodes.
MAX_DATA_BYTES = 64 * 1024
# ops pickles an event's data, which fails at about twice this.
_MAX_DATA_DEPTH = 256


@dataclasses.dataclass(frozen=True)
class Reading:
    """The state of one source.

    Any difference in ``state``, ``reason`` or ``data`` is a change and causes a kick, so they
    should hold nothing volatile, such as times or counters.

    Raises:
        ValueError: if the state is none of the three, or the data is not JSON, is over 64 KiB or
            is over 256 levels deep.
    """

    state: State
    """``unknown`` means that the source could not be asked."""

    reason: str = ''
    """One printable line, fit for a status message."""

    data: Mapping[str, Any] = dataclasses.field(default_factory=dict[str, Any], hash=False)
    """A little JSON data, which depends on the kind of watch."""

    since: datetime.datetime | None = dataclasses.field(default=None, compare=False, kw_only=True)
    """When this reading was first taken, in UTC; ``None`` if it did not come from a probe."""

    def __post_init__(self) -> None:
        if self.state not in get_args(State):
            raise ValueError(
                f'cannot make a reading: state {self.state!r} is not ready, not-ready or unknown'
            )
        object.__setattr__(self, 'reason', one_line(self.reason))
        object.__setattr__(self, 'data', as_json(self.data, 'cannot make a reading'))

    @property
    def ready(self) -> bool:
        """Whether the state is ``ready``."""
        return self.state == 'ready'

    def __bool__(self) -> bool:
        """Be true only when ready, so that ``if kicker['db']:`` means what it seems to."""
        return self.ready


def to_json(reading: Reading) -> ReadingJson:
    since = reading.since.isoformat(timespec='milliseconds') if reading.since else None
    return {'state': reading.state, 'reason': reading.reason, 'data': reading.data, 'since': since}


def from_json(fields: ReadingJson) -> Reading:
    since = datetime.datetime.fromisoformat(fields['since']) if fields['since'] else None
    try:
        return Reading(fields['state'], fields['reason'], fields['data'], since=since)
    except ValueError as error:  # During a refresh, the daemon may have other limits.
        return Reading('unknown', str(error), since=since)


def as_json(
    data: Mapping[str, Any], failure: str, max_bytes: int = MAX_DATA_BYTES
) -> dict[str, Any]:
    """Copy the data as a hook will see it, so that it compares the same on both sides."""
    if not data:
        return {}
    too_deep = f'{failure}: its data is over {_MAX_DATA_DEPTH} levels deep'
    try:
        text = json.dumps(dict(data), allow_nan=False, separators=(',', ':'))
        copy = json.loads(text)
    except (TypeError, ValueError) as error:
        raise ValueError(f'{failure}: its data is not JSON: {error}') from None
    except RecursionError:
        raise ValueError(too_deep) from None
    if len(text) > max_bytes:
        raise ValueError(f'{failure}: its data is over {max_bytes // 1024} KiB')
    if _depth(copy) > _MAX_DATA_DEPTH:
        raise ValueError(too_deep)
    return copy


def _depth(data: Json) -> int:
    depth, level = 0, [data]
    while level := [each for each in level if isinstance(each, dict | list)]:
        depth += 1
        level = [v for each in level for v in (each.values() if isinstance(each, dict) else each)]
    return depth


UNREAD = Reading('unknown', 'not probed yet')
UNFINISHED = Reading('unknown', 'no probe has ended yet')  # Since a wait began.
