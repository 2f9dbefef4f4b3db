"""Watches as text: a YAML mapping from a name to one kind and that kind's options.

Each kind's table of options says how to read them, so a new kind needs nothing here.
"""

from __future__ import annotations

from typing import Any

from yaml import MappingNode, Node, ScalarNode

from .._kinds import KINDS
from .._names import MAX_PER_UNIT, check_name
from .._watches.base import Watch
from .._watches.specs import kind_class
from . import custom, keys, pebble
from .document import Entries, entries, error_at, is_empty, load, scalar
from .keys import guess, unknown_key
from .layout import watch_entries
from .values import read_value

_EXAMPLE = 'db: {service: postgresql.service}'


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
    for name, (key, node) in watch_entries(root).items():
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
    given = entries(node, 'key', keys.normalise)
    kind = _kind(name, key, given)
    if kind == 'custom':
        given, arguments = custom.separate(name, given)
        return _build(name, kind, given, _options(name, kind, given) | {'options': arguments})
    if not pebble.is_check(kind, given[kind][1]):
        return _build(name, kind, given, _options(name, kind, given))
    kind, given = pebble.translate(name, kind, given)
    options = _options(name, kind, given)
    return _build(name, kind, given, pebble.defaults(kind, options) | options)


def _kind(name: str, key: Node, given: Entries) -> str:
    kinds = [k for k, (_, value) in given.items() if k in KINDS or pebble.is_check(k, value)]
    if kinds:
        return _one_kind(name, kinds, given)
    for option, entry in given.items():
        if ':' in option or guess(option, KINDS):
            raise unknown_key(name, entry, KINDS, 'the kinds are')
    if 'override' in given:
        raise error_at(key, f'{name} checks nothing: add one of {", ".join(pebble.TYPES)}')
    raise error_at(key, f'{name} has no kind: add one of {", ".join(sorted(KINDS))}')


def _one_kind(name: str, kinds: list[str], given: Entries) -> str:
    if len(kinds) == 1:
        return kinds[0]
    first, second = kinds[:2]
    meant = guess(second, kind_class(first)._options) if first in KINDS else None
    if (first, second) == ('http', 'certificate'):
        meant = 'cert'
    fix = f'did you mean {meant}?' if meant else 'give each its own name'
    if 'custom' in kinds:
        fix = f'give each its own name, or {custom.AS_ARGUMENT}'
    raise error_at(given[second][0], f'{name} has two kinds, {first} and {second}: {fix}')


def _options(name: str, kind: str, given: Entries) -> dict[str, Any]:
    cls = kind_class(kind)
    subject = next(iter(cls._options))
    known = list(cls._defaults())  # The subject is among them if it is optional.
    options: dict[str, Any] = {}
    for option, (key, value) in given.items():
        what = f'{name}: {key.value}'
        if option == kind:
            if subject in known and str(value.value).lower() in ('false', 'no', 'off'):
                raise error_at(value, f'{what} cannot be switched off: remove the watch')
            if subject not in known or not _is_placeholder(value):
                if subject in known and subject in given:
                    raise error_at(value, f'{what} and {subject} both say what to watch: keep one')
                options[subject] = read_value(what, cls._options[subject], value)
        elif option in known:
            options[option] = read_value(what, cls._options[option], value)
        else:
            raise unknown_key(name, (key, value), known, f'{kind} takes')
    return options


def _build(name: str, kind: str, given: Entries, options: dict[str, Any]) -> Watch:
    try:
        return kind_class(kind)._from_options(options)
    except (TypeError, ValueError) as error:
        option, problem = getattr(error, 'option', ''), str(getattr(error, 'problem', error))
        option = kind if option == 'argv' else option
        problem = problem.replace('argv', kind, 1) if problem.startswith('argv ') else problem
        key = given.get(option, given[kind])[0]
        if option in given and problem.startswith(f'{option} '):
            problem = key.value + problem.removeprefix(option)  # As the file spells it.
        raise error_at(key, f'{name}: {problem}') from None


def _is_placeholder(node: Node) -> bool:
    """Whether this only fills the place after a kind that needs no subject."""
    return (
        is_empty(node) or not node.value or str(node.value).lower() in ('true', 'yes', 'default')
    )
