"""Watches as text: a YAML mapping from a name to one kind and that kind's options.

Each kind's table of options says how to read them, so a new kind needs nothing here.
"""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable
from typing import Any

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from .._names import MAX_PER_UNIT, check_name
from .base import OptionType, Watch
from .document import WatchTextError, as_json, entries, error_at, is_empty, load, scalar
from .durations import parse_duration
from .kinds import KINDS
from .specs import kind_class

_EXAMPLE = 'db: {service: postgresql.service}'
_FLAGS = {'true': True, 'yes': True, 'on': True, 'false': False, 'no': False, 'off': False}
# What other tools call these.
_SYNONYMS = {'interval': 'period', 'retries': 'threshold', 'url': 'http', 'exec': 'command'}

_Entries = dict[str, tuple[Node, Node]]


def parse_watches(text: str | bytes) -> dict[str, Watch]:
    """Return the watches that the text defines, in its order. An empty text defines none.

    Raises:
        WatchTextError: for anything wrong with the text.
    """
    root = load(text)
    if root is None:
        return {}
    if not isinstance(root, MappingNode):
        raise error_at(root, f'expected names and their watches, like "{_EXAMPLE}"')
    watches: dict[str, Watch] = {}
    for name, (key, node) in entries(root, 'name').items():
        try:
            check_name(name)
        except ValueError as error:
            raise error_at(key, str(error)) from None
        if len(watches) == MAX_PER_UNIT:
            raise error_at(key, f'there are more than {MAX_PER_UNIT} watches: remove some')
        if not isinstance(node, MappingNode):
            if isinstance(node, ScalarNode):
                scalar(node, name)  # Names any invisible character that broke a mapping.
            raise error_at(key, f'{name} needs a kind, indented below it or like "{_EXAMPLE}"')
        watches[name] = _watch(name, key, node)
    return watches


def _watch(name: str, key: Node, node: MappingNode) -> Watch:
    given = entries(node, 'key', _normalise)
    kind = _kind(name, key, given)
    cls = kind_class(kind)
    subject = next(iter(cls._options))
    known = list(cls.__init__.__kwdefaults__ or ())  # The subject is among them if it is optional.
    options: dict[str, Any] = {}
    extras: dict[str, Any] = {}
    for option, (option_key, value) in given.items():
        if option == kind:
            if subject not in known or not _is_placeholder(value):
                options[subject] = _value(f'{name}: {kind}', cls._options[subject], value)
        elif option in known:
            options[option] = _value(f'{name}: {option}', cls._options[option], value)
        elif not cls._takes_any_option or ':' in option or _is_typo(option, known):
            raise _unknown(name, option_key, known, f'{kind} takes')
        elif option == 'options' and isinstance(value, MappingNode):
            extras |= as_json(value)
        else:
            extras[option_key.value] = as_json(value)
    try:
        return cls._from_options(options | ({'options': extras} if extras else {}))
    except (TypeError, ValueError) as error:
        blamed = given.get(getattr(error, 'option', kind), given[kind])[0]
        raise error_at(blamed, f'{name}: {getattr(error, "problem", error)}') from None


def _normalise(key: str) -> str:
    """Take ``HTTP`` for ``http``, and ``KubeNode`` or ``kube_node`` for ``kube-node``."""
    letters = re.sub(r'[-_ ]', '', key.lower())
    return next((kind for kind in KINDS if kind.replace('-', '') == letters), key.lower())


def _kind(name: str, key: Node, given: _Entries) -> str:
    kinds = [option for option in given if option in KINDS]
    if len(kinds) == 1:
        return kinds[0]
    if kinds:
        first, second = kinds[:2]
        guess = _guess(second, kind_class(first)._options)
        fix = f'did you mean {guess}?' if guess else 'give each its own name'
        raise error_at(given[second][0], f'{name} has two kinds, {first} and {second}: {fix}')
    for option, (option_key, _) in given.items():
        if ':' in option or _guess(option, KINDS):
            raise _unknown(name, option_key, KINDS, 'the kinds are')
    raise error_at(key, f'{name} has no kind: add one of {", ".join(sorted(KINDS))}')


def _guess(word: str, known: Iterable[str]) -> str | None:
    word = _SYNONYMS.get(word.lower(), word.lower())
    return next(iter(difflib.get_close_matches(word, list(known), n=1, cutoff=0.65)), None)


def _is_typo(word: str, known: list[str]) -> bool:
    return bool(difflib.get_close_matches(word, known, cutoff=0.8))


def _unknown(name: str, key: Node, known: Iterable[str], lead: str) -> WatchTextError:
    word, *joined = re.split(r'[:=]', key.value, maxsplit=1)  # The rest may be a password.
    if joined:
        return error_at(key, f'{name}: write "{word}: ...", with a colon and then a space')
    guess = _guess(word, known)
    fix = f'did you mean {guess}?' if guess else f'{lead} {", ".join(sorted(known))}'
    return error_at(key, f'{name}: unknown key {word!r}: {fix}')


def _is_placeholder(node: Node) -> bool:
    """Whether this only fills the place after a kind that needs no subject."""
    return (
        is_empty(node) or not node.value or str(node.value).lower() in ('true', 'yes', 'default')
    )


def _value(what: str, wanted: OptionType, node: Node) -> Any:
    if is_empty(node):
        raise error_at(node, f'{what} has no value: give it one')
    if wanted == 'json':
        if not isinstance(node, MappingNode):
            raise error_at(node, f'{what} must be a mapping, like {{status: green}}')
        return as_json(node)
    if wanted == 'mapping':
        if not isinstance(node, MappingNode):
            raise error_at(node, f'{what} must be a mapping, like {{Accept: text/plain}}')
        return {key: scalar(value, what) for key, (_, value) in entries(node, 'key').items()}
    if wanted not in ('texts', 'numbers'):
        return _scalar(what, wanted, node)
    item = 'number' if wanted == 'numbers' else 'text'
    if isinstance(node, SequenceNode):
        return [_scalar(what, item, value) for value in node.value]
    if ' ' in scalar(node, what):
        raise error_at(node, f'{what} has several words: make it a list, like [one, two]')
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
    return text
