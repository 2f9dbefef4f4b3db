"""Compares the fields of a JSON answer with the values that a watch allows."""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from .._secrets import MASK, secret_values
from .._text import one_line
from .base import is_list
from .fields import Path, first_key, parse

if TYPE_CHECKING:
    from .._json import Json

# A megabyte of tiny values, times every field, would hold the loop for seconds.
_MAX_STEPS = 100_000
# So that a reason has room for a URL and a few fields.
_SHOWN_VALUES = 3
_SHOWN_LENGTH = 48

_ENCODER = json.JSONEncoder(ensure_ascii=False)


class Allowed(tuple[str | float | bool | None, ...]):
    """The values that one field may have. As in JSON, 1.0 is 1 and true is not."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple) and json.dumps(self) == json.dumps(other, default=repr)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple[Any, ...].__hash__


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
    return Allowed(json.loads(text) for text in sorted(set(map(_text, values))))


def is_secret(field: str) -> bool:
    return any(secret_values({key: MASK for key in parse(field) if key}))


def mismatches(document: Json, expect: Mapping[str, Allowed]) -> list[str]:
    """Describe each field that fails, in words that do not depend on the order of any list.

    Raises:
        ValueError: if there are too many values to compare.
    """
    problems: list[str] = []
    count = itertools.count()
    for field, values in expect.items():
        wanted = [_text(value) for value in values]
        if wrong := set(_found(document, parse(field), count)).difference(wanted):
            secret = is_secret(field)
            problems.append(f'{field} is {_show(wrong, secret)}, expected {_show(wanted, secret)}')
    return problems


def _found(value: Json, path: Path, count: Iterator[int]) -> Iterator[str]:
    """Yield each value as JSON text, or words for what is there in its place."""
    if next(count) > _MAX_STEPS:
        raise ValueError('too many values')
    if not path:
        yield _text(value)
    elif path[0] is None and isinstance(value, list):
        if not value:  # A cluster with no members is not healthy.
            yield 'missing (empty list)'
        for item in value:
            yield from _found(item, path[1:], count)
    elif path[0] is not None and isinstance(value, dict):
        key, rest = first_key(value, path)
        yield from _found(value[key], rest, count) if key in value else ['missing']
    else:
        yield 'missing'


def _text(value: Json) -> str:
    if isinstance(value, dict | list):  # Not shown: it may hold secrets, or change its order.
        return 'an object' if isinstance(value, dict) else 'a list'
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return _ENCODER.encode(value)


def _show(texts: Iterable[str], secret: bool) -> str:
    # Only a string or a number can be a secret, and only they start with no letter.
    ordered = sorted({MASK if secret and not text[0].isalpha() else text for text in texts})
    shown = [one_line(text, _SHOWN_LENGTH) for text in ordered[:_SHOWN_VALUES]]
    return ' or '.join(shown + ['others'] * (len(ordered) > _SHOWN_VALUES))
