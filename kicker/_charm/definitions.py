"""What a Kicker was given. Some of its watches may be known only once the handlers have run."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeGuard

from .._names import MAX_PER_UNIT, check_name
from .._protocol import settings
from .._reading import Reading
from .._text import MAX_LINE, describe, one_line
from .._watches.base import Watch
from .._watches.specs import to_spec

if TYPE_CHECKING:
    import ops

    from .._json import ReadingJson
    from .._protocol.messages import Snapshot
    from .events import KickerEvents

_NUMBER = r'0x[0-9a-f]+|\b[0-9a-f]{4,}\b|\d+'
_CUT_END = r'\w*…( \([^()]*\))?$'  # With the place that follows it.

Definition = Watch | Callable[[], Watch | None] | None
Watches = Mapping[str, Definition] | Callable[[], Mapping[str, Definition] | None] | None


class Undefined(NamedTuple):
    """Stands where the charm could not say what to watch."""

    reason: str
    error: Exception | None = None

    @property
    def reading(self) -> Reading:
        return Reading('unknown', self.reason)

    def resembles(self, reason: str) -> bool:
        """Say whether the two differ only in what may be times, addresses and identifiers."""
        ours, theirs = (
            re.sub(_NUMBER, '', re.sub(_CUT_END, '…', r)) for r in (self.reason, reason)
        )
        # Where a long one is cut depends on the width of its numbers.
        return ours == theirs or any(
            one.endswith('…') and other.startswith(one[:-1])
            for one, other in ((ours, theirs), (theirs, ours))
        )


NOT_CONFIGURED = Undefined(settings.NOT_CONFIGURED)

Resolved = Watch | Undefined


def spec_of(resolved: Resolved) -> settings.Spec:
    if isinstance(resolved, Undefined):
        return settings.undefined(resolved.reason)
    return to_spec(resolved)


def current_reading(
    snapshot: Snapshot, name: str, fixed: Resolved | None, stored: Callable[[], settings.Settings]
) -> ReadingJson | None:
    """Return a watch's reading, unless it is of something that the charm no longer watches."""
    probed = snapshot['definitions'].get(name)
    if (
        fixed is not None
        and probed is not None
        and probed != settings.digest(wanted := spec_of(fixed))
    ):
        from .._watches.subject import subject_of  # A definition seldom changes.

        spec = stored().watches.get(name, {})
        if (settings.digest(spec), settings.digest(subject_of(spec))) != (
            probed,
            settings.digest(subject_of(wanted)),
        ):
            return None
    return snapshot['readings'].get(name)


class Definitions:
    def __init__(self, watches: Watches) -> None:
        self._late = watches if callable(watches) else None
        self._given = {} if watches is None or callable(watches) else _checked(watches)
        self.failure: Undefined | None = None
        """Why the whole mapping was missing when it was last resolved."""

    @property
    def names(self) -> Collection[str] | None:
        """None if a callable decides."""
        return None if self._late else self._given.keys()

    def fixed(self, name: str) -> Resolved | None:
        """Return a definition that needs no call to be known."""
        if self._late or callable(definition := self._given[name]):
            return None
        return _resolve(name, definition)

    def current(self) -> Mapping[str, Definition] | Undefined:
        """Call the mapping, if it is a callable, but none of its watches."""
        if not self._late:
            return self._given
        try:
            given = self._late()
            return NOT_CONFIGURED if given is None else _with_valid_names(given)
        except Exception as error:
            return _failed(error)

    def resolve(
        self, expected: Callable[[], Iterable[str]], *, only: str | None = None
    ) -> dict[str, Resolved]:
        """Make the calls. If the mapping itself fails, each `expected` name reads the cause."""
        if isinstance(given := self.current(), Undefined):
            self.failure = given
            return dict.fromkeys(expected(), given)
        self.failure = None
        return {name: _resolve(name, given[name]) for name in given if only in (None, name)}


class Registration:
    """What the coordinator knows of one Kicker."""

    def __init__(
        self,
        owner: ops.Object,
        on: KickerEvents,
        *,
        key: str,
        definitions: Definitions,
        update_status: bool,
        handler_timeout: float,
        notices_from: Sequence[str],
    ) -> None:
        self._owner = owner  # Kept alive here, since ops refers to its objects weakly.
        self.on = on
        self.key = key
        self.definitions = definitions
        self.update_status = update_status
        self.handler_timeout = handler_timeout
        self.notices_from = notices_from


def _checked(watches: Mapping[str, Definition]) -> dict[str, Definition]:
    given = _with_valid_names(watches)
    for name, definition in given.items():
        if not _is_late(definition):
            _require_watch(name, definition)
    return given


def _with_valid_names(watches: Mapping[str, Definition]) -> dict[str, Definition]:
    if not isinstance(watches, Mapping):
        raise TypeError(f'cannot take a {type(watches).__name__} as watches: pass a mapping')
    if len(watches) > MAX_PER_UNIT:
        raise ValueError(f'cannot run {len(watches)} watches: a unit may have {MAX_PER_UNIT}')
    return {check_name(name): definition for name, definition in watches.items()}


def _is_late(definition: Definition) -> TypeGuard[Callable[[], Watch | None]]:
    return callable(definition) and not isinstance(definition, type)


def _resolve(name: str, definition: Definition) -> Resolved:
    try:
        watch = _require_watch(name, definition() if _is_late(definition) else definition)
    except Exception as error:
        return _failed(error)
    return NOT_CONFIGURED if watch is None else watch


def _require_watch(name: str, value: object) -> Watch | None:
    if value is None or isinstance(value, Watch):
        return value
    found = (
        f'the class {value.__name__}' if isinstance(value, type) else f'a {type(value).__name__}'
    )
    raise TypeError(f'cannot watch {name!r}: it is {found}, not a watch such as kicker.File(path)')


def _failed(error: Exception) -> Undefined:
    from .culprit import find_culprit

    place = f' ({culprit})' if (culprit := find_culprit(error)) else ''
    cause = one_line(f'cannot be defined: {describe(error)}', MAX_LINE - len(place))
    return Undefined(one_line(cause + place), error)
