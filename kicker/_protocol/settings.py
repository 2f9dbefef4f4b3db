"""What the charm wants of its daemon."""

from __future__ import annotations

import json
import zlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from .. import _files
from .._paths import Paths

if TYPE_CHECKING:
    from .messages import PrincipalOptions, SettingsJson

Spec = Mapping[str, Any]

# Above the 90 s that the slowest common calls (k8sd, snapd) allow themselves, with room to spare.
DEFAULT_HANDLER_TIMEOUT = 300.0

# The reason of a watch that the charm gave as None.
NOT_CONFIGURED = 'not configured'


class Settings(NamedTuple):
    watches: Mapping[str, Spec] = {}
    """By qualified name."""

    handler_timeout: float = DEFAULT_HANDLER_TIMEOUT

    principal: PrincipalOptions | None = None
    """Only a subordinate has these."""

    notices_from: Mapping[str, Sequence[str]] = {}
    """The users that each Kicker lists, by its key. Empty if none lists any."""

    failed_mappings: Mapping[str, str] = {}
    """Why each Kicker's callable raised, by its key. The next dispatch then logs no traceback."""

    metrics: bool = False
    """Whether to serve them."""

    paced: Sequence[str] | None = None
    """The watches of the Kickers that have `update_status=True`, if any Kicker has."""

    @classmethod
    def from_json(cls, fields: SettingsJson) -> Settings:
        given = cast('Mapping[str, Any]', fields)
        return cls(**{name: given[name] for name in cls._fields if name in given})

    @classmethod
    def load(cls, paths: Paths) -> Settings:
        """Return the stored settings, or empty ones: every dispatch brings them anew."""
        return cls.from_json(cast('SettingsJson', _files.load_if_readable(paths.settings) or {}))

    def to_json(self) -> SettingsJson:
        """Leave out what is at its default."""
        fields = {n: v for n, v in self._asdict().items() if v != self._field_defaults[n]}
        return cast('SettingsJson', fields)

    def save(self, paths: Paths) -> None:
        if as_text(_files.load_if_readable(paths.settings)) != as_text(self.to_json()):
            _files.save(paths.settings, self.to_json())


def undefined(reason: str) -> Spec:
    """Return the spec of a watch that the charm could not define. It always reads unknown."""
    return {'kind': 'undefined', 'reason': reason}


def as_text(value: Mapping[str, Any] | None) -> str:
    """Return a form to compare by, since Python takes 1 and True for equal."""
    return json.dumps(value, sort_keys=True)


def digest(spec: Spec) -> int:
    """Tell definitions apart without passing their credentials around."""
    return zlib.crc32(as_text(spec).encode())
