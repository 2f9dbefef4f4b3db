"""Types of JSON that several layers share. A hook imports them only under `TYPE_CHECKING`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias, TypedDict

Json: TypeAlias = 'dict[str, Json] | list[Json] | str | float | bool | None'


class ReadingJson(TypedDict):
    state: Literal['ready', 'not-ready', 'unknown']
    reason: str
    data: Mapping[str, Any]
    since: str | None


class Stamp(TypedDict):
    """A moment, which can be compared with one in another process or boot."""

    boot: str
    uptime: float
    wall: float
