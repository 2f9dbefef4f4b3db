"""Watches as plain JSON, to be stored and sent to the daemon.

A spec is ``kind`` and the options that differ from their defaults. Baselines are kept by its
digest, or by that of its subject, so a new option drops none. Nor does a new default, for a watch
that does not name the option.

A spec may hold credentials: to show a watch, use its ``repr``.
"""

from __future__ import annotations

import importlib
import json
from collections.abc import Mapping
from typing import Any

from .._kinds import KINDS, definition_module
from .base import Watch


def kind_class(kind: str) -> type[Watch]:
    name, _ = KINDS[kind]
    return getattr(importlib.import_module(definition_module(kind)), name)


def to_spec(watch: Watch) -> dict[str, Any]:
    """Return the watch as JSON data, the same for equal watches."""
    defaults = watch._defaults()
    options = {
        name: value
        for name, value in vars(watch).items()
        if name not in defaults or value != defaults[name]
    }
    return json.loads(json.dumps({'kind': watch._kind, **options}, sort_keys=True))


def normalised(spec: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return a stored spec as `to_spec` gives it. One that is not valid stays as it is."""
    try:
        return to_spec(from_spec(spec))
    except ValueError:
        return spec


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
