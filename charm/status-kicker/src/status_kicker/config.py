"""The charm's options, checked."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping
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
    'ignore': '',
    'recheck': False,
    'every': '',
    'strict': False,
    'hook-timeout': '5m',
}

_HOOK_TIMEOUT = 300.0
_ROOM_FOR_PRESETS = 4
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

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> Config:
        chosen, watches = _presets(options['preset']), _watches(options['watches'])
        recheck, every = options['recheck'], _duration('every', options['every'])
        workload = _workload(options['ignore'])
        if workload.ignore and _NONE in chosen:
            raise ConfigError(f'bad ignore: it has no use with preset={_NONE}; unset one of them')
        timeout = _duration('hook-timeout', options['hook-timeout']) or _HOOK_TIMEOUT
        found = None if _NONE in chosen else workload
        mode = parse_mode(options['mode'])
        return cls(mode, watches, chosen, recheck, every, found, options['strict'], timeout)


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


def _workload(ignore: str) -> kicker.Workload:
    try:
        return kicker.Workload(ignore=re.findall(r'[^\s,\ufeff]+', ignore))
    except ValueError as error:
        raise ConfigError(f'bad ignore: {str(error).rpartition(": ")[2]}') from None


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
