"""Picks fields such as ``members[].name`` out of JSON, and keeps their structure."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from .._json import Json
from .._reading import MAX_DATA_BYTES

# More cannot fit in a reading, and sorting a megabyte of them would hold the loop for seconds.
_MAX_VALUES = MAX_DATA_BYTES // 2

_EACH = '[]'
_FIELD = r'(?:[^.\[\]]+|\[\])(?:\[\])*(?:\.[^.\[\]]+(?:\[\])*)*'


def is_field(text: str) -> bool:
    return re.fullmatch(_FIELD, text) is not None


def pick(document: Json, fields: Iterable[str]) -> dict[str, Any]:
    """Return only those fields, with ``None`` for any that is missing.

    A list that is entered with ``[]`` is sorted, so that its order is no change. Its items stay
    whole, so that two members swapping roles is one. A list at the top comes under ``items``.

    Raises:
        ValueError: if there are too many values for a reading.
    """
    paths = [re.findall(r'\[\]|[^.\[\]]+', field) for field in fields]
    if any(path[0] == _EACH for path in paths):
        return {'items': _pick(document, paths, itertools.count())}
    return _pick(document if isinstance(document, dict) else {}, paths, itertools.count())


def _pick(value: Json, paths: list[list[str]], count: Iterator[int]) -> Any:
    if next(count) > _MAX_VALUES:
        raise ValueError('too many values')
    if [] in paths:
        return value
    steps: dict[str, list[list[str]]] = {}
    for first, *rest in paths:
        steps.setdefault(first, []).append(rest)
    each = steps.pop(_EACH, None)
    if isinstance(value, list) and each:
        items = [_pick(item, each, count) for item in value]
        return sorted(items, key=lambda item: json.dumps(item, sort_keys=True))
    if isinstance(value, dict) and steps:
        return {key: _pick(value.get(key), rest, count) for key, rest in steps.items()}
    return None
