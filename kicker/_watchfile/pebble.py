"""A check in the form of Pebble's layer specification, rewritten as the entries of a watch."""

from __future__ import annotations

import re
import shlex
from typing import Any

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from .document import Entries, entries, error_at, is_empty, scalar
from .keys import combine, unknown_key
from .values import read_value

# The keys inside each type of check. The first is required.
TYPES = {
    'http': ('url', 'headers'),
    'tcp': ('port', 'host'),
    'exec': ('command', 'environment', 'user', 'user-id', 'working-dir'),
}

_OPTION_NAMES = {'environment': 'env', 'user-id': 'user', 'working-dir': 'cwd'}
_NO_GROUP = "remove it, since a command runs with its user's own groups"
_UNSUPPORTED = {
    'group': _NO_GROUP,
    'group-id': _NO_GROUP,
    'service-context': "copy the service's environment, user and working-dir here",
}
# These values change nothing about a reading.
_WITHOUT_EFFECT = {
    'override': ('merge', 'replace'),
    'level': ('alive', 'ready'),
    'startup': ('enabled',),
}
_PERIOD, _TIMEOUT, _THRESHOLD = 10.0, 3.0, 3
_QUOTE_ESCAPE_OR_COMMENT = r"""(?s)'[^']*'|"(?:\\.|[^"\\])*"|\\.|(?<!\S)(?<!\\ )#[^\n]*"""


def is_check(kind: str, value: Node) -> bool:
    return kind in TYPES and isinstance(value, MappingNode)


def translate(name: str, check_type: str, given: Entries) -> tuple[str, Entries]:
    """Return the kind of watch that does this check, and its entries."""
    inner = _inside(name, check_type, given[check_type])
    if check_type == 'http':
        kind, subject = 'http', inner.pop('url')
    elif check_type == 'tcp':
        kind, subject = 'tcp', _address(name, inner.pop('port'), inner.pop('host', None))
    else:
        kind, subject = 'command', _argv(name, *inner.pop('command'))
    if 'user-id' in inner:
        read_value(f'{name}: user-id', 'number', inner['user-id'][1])
        if 'user' in inner:  # Pebble insists that they are the same user.
            del inner['user-id']
    options = {_OPTION_NAMES.get(option, option): entry for option, entry in inner.items()}
    return kind, combine(name, _beside(name, check_type, given), {kind: subject, **options})


def defaults(kind: str, options: dict[str, Any]) -> dict[str, Any]:
    """Return Pebble's defaults, so that a pasted check passes and fails as it did there."""
    timeout = min(_TIMEOUT, options.get('period', _PERIOD))
    common = {'period': _PERIOD, 'timeout': timeout, 'threshold': _THRESHOLD}
    return common | ({'follow_redirects': True} if kind == 'http' else {})


def _inside(name: str, check_type: str, entry: tuple[Node, Node]) -> Entries:
    type_key, node = entry
    assert isinstance(node, MappingNode)
    known, inner = TYPES[check_type], Entries()
    for option, (key, value) in entries(node, 'key', _hyphenate).items():
        if check_type == 'exec' and option in _UNSUPPORTED:
            raise error_at(key, f'{name}: {option} is not supported: {_UNSUPPORTED[option]}')
        if option not in known:
            lead = f'other options go beside {check_type}, which itself takes'
            raise unknown_key(name, (key, value), known, lead)
        if not _is_unset(value):
            inner[option] = key, value
    if known[0] not in inner:
        raise error_at(type_key, f'{name}: {check_type} has no {known[0]}: give it one')
    return inner


def _beside(name: str, check_type: str, given: Entries) -> Entries:
    for option, allowed in _WITHOUT_EFFECT.items():
        if option not in given or _is_unset(given[option][1]):
            continue
        key, value = given[option]
        word = scalar(value, f'{name}: {option}').lower()
        if (option, word) == ('startup', 'disabled'):
            fix = 'a watch always runs, so remove this line or the whole check'
            raise error_at(key, f'{name}: "startup: disabled" is not supported: {fix}')
        if word not in allowed:
            raise error_at(key, f'{name}: {option} must be {" or ".join(allowed)}')
    return {k: entry for k, entry in given.items() if k not in (check_type, *_WITHOUT_EFFECT)}


def _address(
    name: str, port: tuple[Node, Node], host: tuple[Node, Node] | None
) -> tuple[Node, Node]:
    number = read_value(f'{name}: port', 'number', port[1])
    if not 0 < number < 65536:
        raise error_at(port[0], f'{name}: port must be from 1 to 65535')
    text = scalar(host[1], f'{name}: host') if host else 'localhost'
    if text.count(':') > 1 and not text.startswith('['):
        text = f'[{text}]'
    key, value = host or port
    return key, _text_node(f'{text}:{number}', value)


def _argv(name: str, key: Node, value: Node) -> tuple[Node, Node]:
    if isinstance(value, SequenceNode):
        return key, value
    line = scalar(value, f'{name}: command')
    try:
        words = shlex.split(re.sub(_QUOTE_ESCAPE_OR_COMMENT, _for_shlex, line))
    except ValueError:
        problem = 'has a quote that is never closed, or ends with a backslash'
        raise error_at(key, f'{name}: command {problem}') from None
    if not words:
        raise error_at(key, f'{name}: command is empty')
    if re.match(r'\w+=', words[0]):
        raise error_at(key, f'{name}: command starts with a variable: move it to environment')
    items = [_text_node(word, value) for word in words]
    return key, SequenceNode('tag:yaml.org,2002:seq', items, value.start_mark, value.end_mark)


def _for_shlex(match: re.Match[str]) -> str:
    r"""Drop a comment, a line continuation, and the backslash of ``"\$x"``, as a shell does.

    `shlex` keeps the last two, and its own comments begin even in the middle of a URL.
    """
    if match[0].startswith('#'):
        return ''
    return match[0] if match[0][0] == "'" else re.sub(r'\\\n|\\([$`])|(\\.)', r'\1\2', match[0])


def _text_node(text: str, at: Node) -> Node:
    return ScalarNode('tag:yaml.org,2002:str', text, at.start_mark, at.end_mark, style="'")


def _is_unset(node: Node) -> bool:
    return is_empty(node) or not node.value


def _hyphenate(key: str) -> str:
    return key.lower().replace('_', '-')
