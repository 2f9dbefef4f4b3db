"""Watches as plain JSON, to be stored and sent to the daemon.

A spec is ``kind`` and the arguments of that kind's constructor. Released versions have stored
specs on disk, so keys are only ever added, with defaults. A spec may hold credentials: to show a
watch, use its ``repr``.
"""

from __future__ import annotations

import importlib
import json
from collections.abc import Mapping
from typing import Any

from .._kinds import KINDS, definition_module
from .base import Watch

# Options that format 1 began without. They are stored only when set, so that a watch without them
# keeps its spec, and its reading, across a refresh from an older release or back to one.
_ADDED_OPTIONS = frozenset(
    {'stable', 'wake_on', 'user', 'env', 'cwd', 'ignore', 'connect'}
    | {'expect', 'contains', 'follow_redirects', 'server_name', 'glob', 'by_containers'}
)


def kind_class(kind: str) -> type[Watch]:
    name, _ = KINDS[kind]
    return getattr(importlib.import_module(definition_module(kind)), name)


def to_spec(watch: Watch) -> dict[str, Any]:
    """Return the watch as JSON data, the same for equal watches."""
    defaults = watch._defaults()
    options = {
        name: value
        for name, value in vars(watch).items()
        if name not in _ADDED_OPTIONS or value != defaults.get(name)
    }
    return json.loads(json.dumps({'kind': watch._kind, **options}, sort_keys=True))


def from_spec(spec: Mapping[str, Any]) -> Watch:
    """Return the watch that a spec stands for.

    Raises:
        ValueError: if anything in it is unknown or invalid.
    """
    if not isinstance(spec, Mapping):
        raise ValueError(f'cannot read a watch from a {type(spec).__name__}')
    options = dict(spec)
    kind = options.pop('kind', None)
    if not isinstance(kind, str) or kind not in KINDS:
        raise ValueError(f'cannot read a watch of the unknown kind {kind!r}')
    try:
        return kind_class(kind)._from_options(options)
    except TypeError as error:
        raise ValueError(f'cannot read a watch of the kind {kind!r}: {error}') from None
