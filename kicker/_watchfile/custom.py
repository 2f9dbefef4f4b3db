"""A ``custom`` entry of a watch file, where the watch's options meet the function's arguments."""

from __future__ import annotations

import difflib
from typing import Any

from yaml import MappingNode

from .._watches.kinds.custom import Custom
from .document import Entries, as_json, entries, error_at
from .keys import combine, normalise, unknown_key

# The options of the first release. Never add to these: any other key beside `custom` is an
# argument of the function, in files that people already have.
_FIRST_OPTIONS = ('period', 'timeout', 'threshold', 'jitter')


def separate(name: str, given: Entries) -> tuple[Entries, dict[str, Any]]:
    """Return the watch's own entries, and the function's arguments."""
    own: Entries = {}
    arguments: dict[str, Any] = {}
    for option, (key, value) in given.items():
        if option in _FIRST_OPTIONS:
            own[option] = key, value
        elif ':' in option or difflib.get_close_matches(option, _FIRST_OPTIONS, cutoff=0.8):
            raise unknown_key(name, (key, value), _FIRST_OPTIONS, 'custom takes')
        elif option == 'options' and isinstance(value, MappingNode):
            arguments |= as_json(value)
        elif option != 'custom':
            arguments[key.value] = as_json(value)
    return combine(name, own, _inside(name, given)), arguments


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
