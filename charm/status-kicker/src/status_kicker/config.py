"""The charm's options, checked."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import kicker
from kicker.subordinate import MAX_WATCHES, WatchTextError, parse_duration, parse_watches

from . import presets

DEFAULTS = {'watches': '', 'preset': '', 'recheck': False, 'every': ''}

_PRESETS = presets.NAMES


class ConfigError(Exception):
    """An option has a bad value. The message names it, and how to fix it."""


@dataclasses.dataclass(frozen=True)
class Config:
    given: Mapping[str, kicker.Watch]
    presets: tuple[str, ...]
    recheck: bool
    every: float | None

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> Config:
        chosen = _presets(options['preset'])
        watches, every = _watches(options['watches']), _every(options['every'])
        return cls(watches, chosen, options['recheck'], every)


def _presets(text: str) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(text.lower().replace(',', ' ').split()))
    for name in names:
        if name not in _PRESETS:
            known = ', '.join(f'"{each}"' for each in _PRESETS)
            raise ConfigError(f'bad preset {name!r}: choose from {known}')
    if len(kubernetes := [name for name in names if name in presets.NAMES]) > 1:
        both = ' and '.join(kubernetes)
        raise ConfigError(f'bad preset: {both} are each a Kubernetes of its own; keep one')
    return names


def _watches(text: str) -> dict[str, kicker.Watch]:
    try:
        watches = parse_watches(text)
    except WatchTextError as error:
        raise ConfigError(f'bad watches, line {error.line}: {error.problem}') from None
    if len(watches) > (most := MAX_WATCHES - presets.ROOM):
        raise ConfigError(f'bad watches: there are more than {most}; remove some')
    return watches


def _every(text: str) -> float | None:
    if not text.strip():
        return None
    try:
        seconds = parse_duration(text)
    except ValueError:
        seconds = 0.0
    if seconds < 1:
        raise ConfigError(f'bad every {text!r}: set it to 1s or more, such as "10m", or to ""')
    return seconds
