"""Reads fields such as ``members[].name`` or ``status."app.db"`` from JSON."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from .._reading import MAX_DATA_BYTES

if TYPE_CHECKING:
    from .._json import Json

# More cannot fit in a reading, and sorting a megabyte of them would hold the loop for seconds.
_MAX_VALUES = MAX_DATA_BYTES // 2

# Compiled only when needed, since a hook imports this.
_KEY = r'"(?:[^"\\]|\\.)*"|[^.\[\]"][^.\[\]]*'
_FIELD = rf'(?:{_KEY}|\[\])(?:\[\])*(?:\.(?:{_KEY})(?:\[\])*)*'
# Real keys hold these signs too: Catalina:type=Server, hits{code=200}, List<T>, base64 padding.
_COMPARISON = r'[^:{(=]+=+[^=].*|.+[=!]=[^=].*|[^:{(]*[\w ][<>] *-?\d+'
_SINGLE_QUOTED = r"(?:^|\.)'[^'.]*\.[^']*'(?:$|[.\[])"

Path = tuple[str | None, ...]
"""Keys, with ``None`` for each item of a list."""


class _Quoted(str):
    """A key that is never joined to its neighbours."""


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
            steps.append(_Quoted(json.loads(step)))
        elif re.fullmatch(_COMPARISON, step):
            raise ValueError('a comparison')
        else:
            steps.append(None if step == '[]' else step)
            bare += f'.{step}'
    if re.search(_SINGLE_QUOTED, bare):
        raise ValueError('single quotes')
    return tuple(steps)


def first_key(value: dict[str, Json], path: Path) -> tuple[str, Path]:
    """Return the key by which the path enters an object, and the rest of the path.

    An unquoted ``app.db`` is one key if the object has that, and has no ``db`` inside ``app``.
    """
    key, rest = str(path[0]), path[1:]
    inner = value.get(key)
    if not rest or rest[0] is None or (isinstance(inner, dict) and rest[0] in inner):
        return key, rest
    for joined, after in _splits(path):
        if joined in value and _leads_somewhere(value[joined], after):
            return joined, after
    return key, rest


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
    if next(count) > _MAX_VALUES:
        raise ValueError('too many values')
    if () in paths:
        return value
    if isinstance(value, list) and (each := [path[1:] for path in paths if path[0] is None]):
        items = [_pick(item, each, count) for item in value]
        return sorted(items, key=lambda item: json.dumps(item, sort_keys=True))
    if not isinstance(value, dict):
        return None
    steps: dict[str, list[Path]] = {}
    for key, rest in (first_key(value, path) for path in paths if path[0] is not None):
        steps.setdefault(key, []).append(rest)
    return {key: _pick(value.get(key), rest, count) for key, rest in steps.items()} or None


def _splits(path: Path) -> Iterator[tuple[str, Path]]:
    """Yield each key that the path's first steps could spell, shortest first, with the rest."""
    key = str(path[0])
    yield key, path[1:]
    for end, step in enumerate(path[1:], 2):
        if step is None or isinstance(step, _Quoted) or isinstance(path[0], _Quoted):
            return
        key += f'.{step}'
        yield key, path[end:]


def _leads_somewhere(value: Json, path: Path) -> bool:
    if not path:
        return True
    if path[0] is None:
        return isinstance(value, list)
    return isinstance(value, dict) and any(
        key in value and _leads_somewhere(value[key], rest) for key, rest in _splits(path)
    )
