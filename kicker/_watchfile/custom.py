"""A ``custom`` entry of a watch file, where the watch's options meet the function's arguments."""

from __future__ import annotations

import difflib
from typing import Any

from yaml import MappingNode, Node

from .._watches.kinds.custom import Custom
from .document import Entries, WatchTextError, as_json, entries, error_at
from .keys import combine, normalise, unknown_key
from .values import read_value

AS_ARGUMENT = 'put an argument of the function under "options:"'


def separate(name: str, given: Entries) -> tuple[Entries, dict[str, Any]]:
    """Return the watch's own entries, and the function's arguments."""
    known = list(Custom._defaults())
    own: Entries = {}
    arguments: dict[str, Any] = {}
    for option, (key, value) in given.items():
        if option in known:
            if error := _misfit(f'{name}: {key.value}', option, value):
                raise WatchTextError(error.line, f'{error.problem}, or {AS_ARGUMENT}')
            own[option] = key, value
        elif ':' in option or '=' in option:
            raise unknown_key(name, (key, value), known, 'custom takes')
        elif meant := _misspelt(option, value, known):
            problem = f'unknown key {key.value!r}: did you mean {meant}?'
            raise error_at(key, f'{name}: {problem} If not, {AS_ARGUMENT}')
        elif option == 'options' and isinstance(value, MappingNode):
            arguments |= as_json(value)
        elif option != 'custom':
            arguments[key.value] = as_json(value)
    return combine(name, own, _inside(name, given)), arguments


def _misspelt(word: str, value: Node, known: list[str]) -> str | None:
    """Return the option that was meant. The value must fit it too: ``periods: [a]`` is no typo."""
    # Ordinary words are as close to `stable` as its typos are: stale, table.
    close = difflib.get_close_matches(word, set(known) - {'stable'}, cutoff=0.8)
    return next((option for option in close if not _misfit(word, option, value)), None)


def _misfit(what: str, option: str, value: Node) -> WatchTextError | None:
    """Return why the option cannot take this value, if it cannot."""
    try:
        read_value(what, Custom._options[option], value)
    except WatchTextError as error:
        return error
    return None


def _inside(name: str, given: Entries) -> Entries:
    """Read ``custom: module:function``, or ``custom: {function: ..., stable: ...}``."""
    key, value = given['custom']
    if not isinstance(value, MappingNode):
        return {'custom': (key, value)}
    inner = entries(value, 'key', normalise)
    for option, entry in inner.items():
        if option not in Custom._options:
            lead = "the function's arguments go beside custom, which itself takes"
            raise unknown_key(name, entry, Custom._options, lead)
    if 'function' not in inner:
        raise error_at(key, f'{name}: custom needs a function, like {{function: "probes:check"}}')
    inner['custom'] = inner.pop('function')
    return inner
