"""Reads the fields of a JSON answer, to keep them as data or compare them with `expect`."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ..._reading import MAX_DATA_BYTES
from ..._secrets import MASK
from ..._text import one_line
from ..._watches.fields import Allowed, Path, as_text, is_secret, parse

if TYPE_CHECKING:
    from ..._json import Json

# More cannot fit in a reading, and sorting a megabyte of them would hold the loop for seconds.
_MAX_PICKED = MAX_DATA_BYTES // 2
# A megabyte of tiny values, times every field, would hold the loop for seconds.
_MAX_STEPS = 100_000
# So that a reason has room for a URL and a few fields.
_SHOWN_VALUES = 3
_SHOWN_LENGTH = 48

_MISSING = 'missing'
_EMPTY = 'missing (empty list)'


def pick(document: Json, fields: Iterable[str]) -> dict[str, Any]:
    """Return only those fields, with ``None`` for any that is missing.

    A list that is entered with ``[]`` is sorted, so that its order is no change. Its items stay
    whole, so that two members swapping roles is one. A list at the top comes under ``items``.

    Raises:
        ValueError: if there are too many values for a reading.
    """
    if not (paths := [parse(field) for field in fields]):
        return {}
    if any(path[0] is None for path in paths):
        return {'items': _pick(document, paths, itertools.count())}
    return _pick(document if isinstance(document, dict) else {}, paths, itertools.count())


def _pick(value: Json, paths: list[Path], count: Iterator[int]) -> Any:
    if next(count) > _MAX_PICKED:
        raise ValueError('too many values')
    if () in paths:
        return value
    if isinstance(value, list) and (each := [path[1:] for path in paths if path[0] is None]):
        items = [_pick(item, each, count) for item in value]
        return sorted(items, key=lambda item: json.dumps(item, sort_keys=True))
    if not isinstance(value, dict):
        return None
    steps: dict[str, list[Path]] = {}
    for path in paths:
        if path[0] is not None:
            steps.setdefault(path[0], []).append(path[1:])
    return {key: _pick(value.get(key), rest, count) for key, rest in steps.items()} or None


def mismatches(document: Json, expect: Mapping[str, Allowed]) -> list[str]:
    """Describe each field that fails, in words that do not depend on the order of any list.

    Raises:
        ValueError: if there are too many values to compare.
    """
    problems: list[str] = []
    count = itertools.count()
    for field, values in expect.items():
        wanted = [as_text(value) for value in values]
        if wrong := set(_found(document, parse(field), count)).difference(wanted):
            secret = is_secret(field)
            problems.append(f'{field} is {_show(wrong, secret)}, expected {_show(wanted, secret)}')
    return problems


def quoting_advice(document: Json, fields: Iterable[str]) -> str | None:
    """Say how to write a field that is missing because a key with a dot in it has no quotes.

    Raises:
        ValueError: if there are too many values to look at.
    """

    def found(path: Path) -> set[str]:
        return set(_found(document, path, itertools.count()))

    for field in fields:
        path = parse(field)
        for first, last in itertools.combinations(range(len(path)), 2):
            steps = path[first : last + 1]
            if None in steps or (key := '.'.join(map(str, steps))) not in field:
                continue
            if found((*path[:first], key)) - {_MISSING, _EMPTY} and _MISSING in found(path):
                return f'write {field} as {field.replace(key, as_text(key), 1)}'
    return None


def _found(value: Json, path: Path, count: Iterator[int]) -> Iterator[str]:
    """Yield each value as JSON text, or words for what is there in its place."""
    if next(count) > _MAX_STEPS:
        raise ValueError('too many values')
    if not path:
        yield _describe(value)
    elif path[0] is None and isinstance(value, list):
        if not value:  # A cluster with no members is not healthy.
            yield _EMPTY
        for item in value:
            yield from _found(item, path[1:], count)
    elif path[0] is not None and isinstance(value, dict) and path[0] in value:
        yield from _found(value[path[0]], path[1:], count)
    else:
        yield _MISSING


def _describe(value: Json) -> str:
    if isinstance(value, dict | list):  # Not shown: it may hold secrets, or change its order.
        return 'an object' if isinstance(value, dict) else 'a list'
    return as_text(value)


def _show(texts: Iterable[str], secret: bool) -> str:
    # Only a string or a number can be a secret, and only they start with no letter.
    ordered = sorted({MASK if secret and not text[0].isalpha() else text for text in texts})
    shown = [one_line(text, _SHOWN_LENGTH) for text in ordered[:_SHOWN_VALUES]]
    return ' or '.join(shown + ['others'] * (len(ordered) > _SHOWN_VALUES))
