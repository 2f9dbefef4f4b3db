"""The values in a watch file, each read as the type that its option takes."""

from __future__ import annotations

import re
from typing import Any

from yaml import MappingNode, Node, SequenceNode

from .._watches.base import OptionType
from .._watches.durations import parse_duration
from .document import as_json, entries, error_at, is_empty, scalar

_FLAGS = {'true': True, 'yes': True, 'on': True, 'false': False, 'no': False, 'off': False}


def read_value(what: str, wanted: OptionType, node: Node) -> Any:
    if is_empty(node):
        raise error_at(node, f'{what} has no value: give it one')
    if wanted == 'json':
        if not isinstance(node, MappingNode):
            raise error_at(node, f'{what} must be a mapping, like {{status: green}}')
        return as_json(node)
    if wanted == 'mapping':
        if not isinstance(node, MappingNode):
            raise error_at(node, f'{what} must be a mapping, like {{name: value}}')
        return {key: scalar(value, what) for key, (_, value) in entries(node, 'key').items()}
    if wanted not in ('texts', 'numbers'):
        return _scalar(what, wanted, node)
    item = 'number' if wanted == 'numbers' else 'text'
    if isinstance(node, SequenceNode):
        return [_scalar(what, item, value) for value in node.value]
    if ' ' in scalar(node, what):
        is_script = what.lower().endswith(': command') and re.search(r'[|&;<>]', node.value)
        like = '[sh, -c, "a || b"], since no shell reads it' if is_script else '[one, two]'
        raise error_at(node, f'{what} has several words: make it a list, like {like}')
    return [_scalar(what, item, node)]


def _scalar(what: str, wanted: OptionType, node: Node) -> Any:
    text = scalar(node, what)
    if wanted == 'seconds':
        try:
            return parse_duration(text)
        except ValueError as error:
            raise error_at(node, f'{what}: {error}') from None
    if wanted == 'flag':
        if text.lower() not in _FLAGS:
            raise error_at(node, f'{what} must be true or false, not {text!r}')
        return _FLAGS[text.lower()]
    if wanted == 'number':
        if not re.fullmatch(r'[+-]?[0-9]{1,12}(\.0*)?', text.strip()):
            raise error_at(node, f'{what} must be a whole number, not {text!r}')
        return int(float(text))
    if wanted == 'decimal':
        if not re.fullmatch(r'[+-]?([0-9]{1,12}(\.[0-9]*)?|\.[0-9]+)', text.strip()):
            raise error_at(node, f'{what} must be a number, like 30 or 0.5, not {text!r}')
        return float(text)
    return text
