"""The charm's options, checked."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Collection, Mapping
from typing import Any

import kicker
from kicker.subordinate import (
    MAX_WATCHES,
    MODES,
    Mode,
    WatchTextError,
    parse_duration,
    parse_watches,
)

from . import presets

DEFAULTS = {
    'mode': 'kick',
    'watches': '',
    'preset': '',
    'include': '',
    'ignore': '',
    'also': '',
    'recheck': False,
    'every': '',
    'strict': True,
    'hook-timeout': '5m',
}

_HOOK_TIMEOUT = 300.0
_ROOM_FOR_PRESETS = 4
_MAX_ALSO = 16
_AUTO, _NONE = 'auto', 'none'
_PRESETS = (_AUTO, _NONE, *presets.NAMES)


class ConfigError(Exception):
    """An option has a bad value. The message names it, and how to fix it."""


@dataclasses.dataclass(frozen=True)
class Config:
    mode: Mode
    given: Mapping[str, kicker.Watch]
    presets: tuple[str, ...]
    recheck: bool
    every: float | None
    workload: kicker.Workload | None
    strict: bool
    hook_timeout: float
    also: tuple[str, ...]

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> Config:
        chosen, watches = _presets(options['preset']), _watches(options['watches'])
        recheck, every = options['recheck'], _duration('every', options['every'])
        workload = kicker.Workload(
            include=_services('include', options['include'], chosen),
            ignore=_services('ignore', options['ignore'], chosen),
        )
        timeout = _duration('hook-timeout', options['hook-timeout']) or _HOOK_TIMEOUT
        found = None if _NONE in chosen else workload
        mode, also = parse_mode(options['mode']), _applications(options['also'])
        return cls(mode, watches, chosen, recheck, every, found, options['strict'], timeout, also)


def parse_mode(text: str) -> Mode:
    for mode in MODES:
        if mode == (text.strip().lower() or DEFAULTS['mode']):
            return mode
    raise ConfigError(f'bad mode {text!r}: choose "kick", "repair" or "report"')


def _presets(text: str) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(text.lower().replace(',', ' ').split()))
    for name in names:
        if name not in _PRESETS:
            known = ', '.join(f'"{each}"' for each in _PRESETS)
            raise ConfigError(f'bad preset {name!r}: choose from {known}')
    if _AUTO in names and _NONE in names:
        raise ConfigError(f'bad preset: {_AUTO} finds services and {_NONE} does not; keep one')
    if len(kubernetes := [name for name in names if name in presets.NAMES]) > 1:
        both = ' and '.join(kubernetes)
        raise ConfigError(f'bad preset: {both} are each a Kubernetes of its own; keep one')
    return names


def _watches(text: str) -> dict[str, kicker.Watch]:
    try:
        watches = parse_watches(text)
    except WatchTextError as error:
        raise ConfigError(f'bad watches, line {error.line}: {error.problem}') from None
    if len(watches) > (most := MAX_WATCHES - _ROOM_FOR_PRESETS):
        raise ConfigError(f'bad watches: there are more than {most}; remove some')
    return watches


def _services(option: str, text: str, chosen: Collection[str]) -> tuple[str, ...]:
    try:
        patterns = kicker.Workload(ignore=_words(text)).ignore
    except ValueError as error:
        raise ConfigError(f'bad {option}: {str(error).rpartition(": ")[2]}') from None
    if patterns and _NONE in chosen:
        raise ConfigError(f'bad {option}: it has no use with preset={_NONE}; unset one of them')
    return patterns


def _applications(text: str) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(_words(text.lower())))
    if len(names) > _MAX_ALSO:
        raise ConfigError(f'bad also: there are more than {_MAX_ALSO}; remove some')
    for name in names:
        if not re.fullmatch(r'[a-z][a-z0-9]*(-[a-z0-9]+)*', name):
            raise ConfigError(f'bad also {name!r}: name an application, such as "nrpe"')
    return names


def _words(text: str) -> list[str]:
    return re.findall(r'[^\s,\ufeff]+', text)


def _duration(name: str, text: str) -> float | None:
    if not text.strip():
        return None
    try:
        seconds = parse_duration(text)
    except ValueError:
        seconds = 0.0
    if seconds < 1:
        raise ConfigError(f'bad {name} {text!r}: set it to 1s or more, such as "10m", or to ""')
    return seconds
