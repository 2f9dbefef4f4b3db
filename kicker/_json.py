"""The type of parsed JSON."""

from typing import TypeAlias

Json: TypeAlias = 'dict[str, Json] | list[Json] | str | float | bool | None'
