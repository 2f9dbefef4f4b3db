"""What the charm wants of its daemon."""

from __future__ import annotations

import json
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from . import _files
from ._paths import Paths

Spec = Mapping[str, Any]

# Above the 90 s that the slowest common calls (k8sd, snapd) allow themselves, with room to spare.
DEFAULT_HANDLER_TIMEOUT = 300.0


class Settings(NamedTuple):
    watches: Mapping[str, Spec] = {}
    """By qualified name."""

    handler_timeout: float = DEFAULT_HANDLER_TIMEOUT

    principal: Mapping[str, Any] | None = None
    """For a subordinate: `unit`, which the watches without a key wake, `recheck` and `every`."""

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Settings:
        return cls(**{name: fields[name] for name in cls._fields if name in fields})

    @classmethod
    def load(cls, paths: Paths) -> Settings:
        """Return the stored settings, or empty ones: every dispatch brings them anew."""
        return cls.from_json(_files.load_if_readable(paths.settings) or {})

    def save(self, paths: Paths) -> None:
        if _files.load_if_readable(paths.settings) != self._asdict():
            _files.save(paths.settings, self._asdict())


def undefined(reason: str) -> Spec:
    """Return the spec of a watch that the charm could not define. It always reads unknown."""
    return {'kind': 'undefined', 'reason': reason}


def digest(spec: Spec) -> int:
    """Tell definitions apart without passing their credentials around."""
    return zlib.crc32(json.dumps(spec, sort_keys=True).encode())
