"""What an `HTTP` watch says of a JSON answer: fields such as ``members[].role``, and values."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from .._secrets import MASK, secret_values
from .base import is_list

# Compiled only when needed, since a hook imports this.
_KEY = r'"(?:[^"\\]|\\.)*"|[^.\[\]"][^.\[\]]*'
_FIELD = rf'(?:{_KEY}|\[\])(?:\[\])*(?:\.(?:{_KEY})(?:\[\])*)*'
# Real keys hold these signs too: Catalina:type=Server, hits{code=200}, List<T>, base64 padding.
_COMPARISON = r'[^:{(=]+=+[^=].*|.+[=!]=[^=].*|[^:{(]*[\w ][<>] *-?\d+'
_SINGLE_QUOTED = r"(?:^|\.)'[^'.]*\.[^']*'(?:$|[.\[])"

_ENCODER = json.JSONEncoder(ensure_ascii=False)

Path = tuple[str | None, ...]
"""Keys, with ``None`` for each item of a list."""


class Allowed(tuple[str | float | bool | None, ...]):
    """The values that one field may have. As in JSON, 1.0 is 1 and true is not."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple) and json.dumps(self) == json.dumps(other, default=repr)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple[Any, ...].__hash__


def parse(field: str) -> Path:
    """Split a field into its steps.

    Raises:
        ValueError: if it is not a field.
    """
    if not re.fullmatch(_FIELD, field):
        raise ValueError('not a field')
    steps: list[str | None] = []
    bare = ''
    for step in re.findall(rf'\[\]|{_KEY}', field):
        if step.startswith('"'):
            steps.append(json.loads(step))
        elif re.fullmatch(_COMPARISON, step):
            raise ValueError('a comparison')
        else:
            steps.append(None if step == '[]' else step)
            bare += f'.{step}'
    if re.search(_SINGLE_QUOTED, bare):
        raise ValueError('single quotes')
    return tuple(steps)


def is_secret(field: str) -> bool:
    return any(secret_values({key: MASK for key in parse(field) if key}))


def allowed(given: Any) -> Allowed:
    """Return one value or a list of them, in a form that is the same for equal values.

    Raises:
        TypeError, ValueError: with the end of a sentence about the field.
    """
    values: list[Any] = [given]
    if is_list(given) and not isinstance(given, Mapping):
        values = list(given)
    if not values:
        raise ValueError('allows no value: give at least one')
    for value in values:
        if isinstance(value, Mapping):
            raise TypeError('takes no mapping: name the inner field, like status.db')
        if not isinstance(value, str | int | float | None):
            kinds = 'strings, numbers, booleans or null'
            raise TypeError(f'takes {kinds}, not {type(value).__name__}')
        if isinstance(value, float) and not math.isfinite(value):
            raise ValueError(f'cannot be {value}, which is not JSON')
    return Allowed(json.loads(text) for text in sorted(set(map(as_text, values))))


def as_text(value: str | float | bool | None) -> str:
    """Return JSON text that is the same for equal values."""
    return _ENCODER.encode(
        int(value) if isinstance(value, float) and value.is_integer() else value
    )
