"""What every definition of a watch has in common."""

from __future__ import annotations

import datetime
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NoReturn

from .unit_names import full_name

if TYPE_CHECKING:
    from urllib.parse import SplitResult


# Below this, polling alone would keep a core busy.
MIN_PERIOD = 0.01
# A week. Far above real use, and far below what epoll can wait for.
MAX_SECONDS = 7 * 24 * 3600.0
# Each costs a D-Bus match rule, or an inotify watch for every folder on its way.
_MAX_WAKE_ON = 32

Seconds = float | datetime.timedelta
OptionType = Literal[
    'text', 'texts', 'number', 'numbers', 'decimal', 'flag', 'seconds', 'mapping', 'json'
]


def options(**own: OptionType) -> Mapping[str, OptionType]:
    """Return a kind's table of options, for watch files. The first is the subject."""
    own.update(period='seconds', timeout='seconds', threshold='number', jitter='seconds')
    own.update(stable='seconds', wake_on='texts')
    return own


def is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | dict)


class Watch:
    """The definition of something to watch: immutable, comparable, and free of I/O."""

    period: float
    """Seconds from one probe to the next. A pushed change does not wait for it."""

    timeout: float
    """Seconds after which a probe has failed."""

    threshold: int
    """How many probes in a row must fail before a ready watch stops being ready."""

    jitter: float
    """The kick for a change of this watch waits a random time of up to this many seconds."""

    stable: float
    """Seconds for which the source must have passed before the watch is ready."""

    wake_on: tuple[str, ...]
    """Units and absolute paths. A change of one starts a probe at once, and more for a while."""

    # A kind's constructor keeps each validated argument under its name, the subject first.
    # `_kind` is its name in specs and watch files.
    _kind: ClassVar[str] = ''
    _options: ClassVar[Mapping[str, OptionType]]
    _runs_code: ClassVar[bool] = False
    _needs_charm_code: ClassVar[bool] = False
    _openings: ClassVar[tuple[str, ...]] = ()  # In the sandbox, besides those of its paths.

    def __init__(
        self,
        period: Seconds,
        timeout: Seconds,
        threshold: int,
        jitter: Seconds,
        stable: Seconds = 0.0,
        wake_on: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        if not self._kind:
            raise TypeError('cannot define a new kind of watch: use kicker.Custom for a probe')
        self.period = self._seconds('period', period, MIN_PERIOD)
        self.timeout = self._seconds('timeout', timeout, 0.001)
        self.threshold = self._count('threshold', threshold, 1)
        self.stable = self._seconds('stable', stable, 0)
        self.wake_on = self._wake_on(wake_on)
        self.jitter = self._seconds('jitter', jitter, 0)

    def __setattr__(self, name: str, value: object) -> None:
        if 'jitter' in vars(self):  # The last one that a constructor sets.
            raise AttributeError(f'cannot set {name}: a watch is immutable')
        vars(self)[name] = value

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f'cannot delete {name}: a watch is immutable')

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Watch):
            return NotImplemented
        return self._kind == other._kind and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self._kind, next(iter(vars(self).values()))))

    def __repr__(self) -> str:
        """Show what differs from the defaults, and no credentials."""
        defaults = self._defaults()
        shown = [
            f'{name}={value!r}' if position or name in defaults else repr(value)
            for position, (name, value) in enumerate(self._shown().items())
            if name not in defaults or value != defaults[name]
        ]
        return f'{type(self).__name__}({", ".join(shown)})'

    def _paths(self) -> list[str]:
        """Return the paths that may lie anywhere, even where the sandbox must open for them."""
        return [name for name in self.wake_on if name.startswith('/')]

    def _shown(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return dict(cls.__init__.__kwdefaults__ or {})

    @classmethod
    def _from_options(cls, options: dict[str, Any]) -> Watch:
        return cls(**options)

    def _invalid(
        self, problem: str, kind: type[Exception] = ValueError, at: str = ''
    ) -> Exception:
        """Return an error that also holds its parts, so that a watch file can name the line."""
        error = kind(f'cannot define {type(self).__name__}: {problem}')
        vars(error).update(problem=problem, option=at)
        return error

    def _bad(self, name: str, problem: str, kind: type[Exception] = ValueError) -> Exception:
        return self._invalid(f'{name} {problem}', kind, at=name)

    def _mistyped(self, name: str, wanted: str, value: object) -> Exception:
        return self._bad(name, f'must be {wanted}, not {type(value).__name__}', TypeError)

    def _seconds(self, name: str, value: object, least: float) -> float:
        if isinstance(value, datetime.timedelta):
            value = value.total_seconds()
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise self._mistyped(name, 'a number of seconds', value)
        if not least <= value <= MAX_SECONDS:
            raise self._bad(name, f'must be between {least:g} s and a week, not {value}')
        return float(value)

    def _count(self, name: str, value: object, least: int) -> int:
        if isinstance(value, bool) or not isinstance(value, int):
            raise self._mistyped(name, 'a whole number', value)
        if value < least:
            raise self._bad(name, f'must be at least {least}, not {value}')
        return value

    def _flag(self, name: str, value: object) -> bool:
        if not isinstance(value, bool):
            raise self._mistyped(name, 'true or false', value)
        return value

    def _text(self, name: str, value: object) -> str:
        if not isinstance(value, str):
            raise self._mistyped(name, 'a string', value)
        if not value:
            raise self._bad(name, 'is empty')
        if '\0' in value:
            raise self._bad(name, 'holds a NUL character')
        return value

    def _texts(self, name: str, values: Iterable[object]) -> tuple[str, ...]:
        if not is_list(values):
            raise self._mistyped(name, 'a list of strings', values)
        return tuple(self._text(f'each of {name}', value) for value in values)

    def _path(self, name: str, value: str | os.PathLike[str]) -> str:
        path = self._text(name, os.fspath(value) if isinstance(value, os.PathLike) else value)
        if not path.startswith('/'):
            raise self._bad(name, f'must be an absolute path, not {path!r}')
        return path

    def _wake_on(self, values: Iterable[str | os.PathLike[str]]) -> tuple[str, ...]:
        if not is_list(values):
            raise self._mistyped('wake_on', 'a list of units and paths', values)
        names = [os.fspath(each) if isinstance(each, os.PathLike) else each for each in values]
        if len(names) > _MAX_WAKE_ON:
            raise self._bad('wake_on', f'may hold {_MAX_WAKE_ON} names, not {len(names)}')
        texts = self._texts('wake_on', names)
        try:
            return tuple(sorted({text if text[0] == '/' else full_name(text) for text in texts}))
        except ValueError as error:
            raise self._bad('wake_on', f'takes units and absolute paths, and {error}') from None

    def _url(self, name: str, value: object) -> SplitResult:
        """Split a URL. No error shows it, since it may hold a password."""
        from urllib.parse import urlsplit

        text = self._text(name, value)
        if not text.isprintable() or ' ' in text:
            raise self._bad(name, 'holds a space or a control character')
        if not text.lower().startswith(('http://', 'https://')):
            raise self._bad(name, 'must start with http:// or https://')
        try:
            url = urlsplit(text)
            valid = url.hostname and url.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise self._bad(name, 'needs a host, and any port must be from 1 to 65535')
        return urlsplit(text)
