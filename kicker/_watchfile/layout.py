"""Which keys of a watch file are watches, and which hold anchors or parts of a Pebble layer."""

from __future__ import annotations

from collections.abc import Iterator

from yaml import MappingNode, Node

from .._kinds import KINDS
from .document import Entries, entries, error_at, has_anchor, is_empty
from .keys import normalise
from .pebble import is_check

_LAYER_TEXTS = ('summary', 'description')
_LAYER_SECTIONS = ('services', 'log-targets', 'pairing')


def watch_entries(root: MappingNode) -> Entries:
    """Return the entries that must each be a watch, in order."""
    found: Entries = {}
    for name, (key, node) in _candidates(entries(root, 'name')):
        if name in found:
            first = found[name][0].start_mark.line + 1
            problem = f'duplicate name {name!r}, first on line {first}'
            raise error_at(key, f'{problem}: rename or remove one')
        found[name] = key, node
    return found


def _candidates(top: Entries) -> Iterator[tuple[str, tuple[Node, Node]]]:
    is_layer = 'checks' in top and _is_section(top['checks'][1])
    if not is_layer and 'services' in top and _holds_pebble_services(top['services'][1]):
        raise error_at(top['services'][0], 'this Pebble layer has no checks: add some')
    for name, (key, node) in top.items():
        if name.lower().startswith('x-') and not _is_watch(key, node):
            continue
        if is_layer and name == 'checks':
            yield from (entries(node, 'name') if isinstance(node, MappingNode) else {}).items()
        elif not (is_layer and _is_rest_of_layer(name, node)):
            yield name, (key, node)


def _is_watch(name: Node, node: Node) -> bool:
    """Whether an ``x-`` entry has a kind. With an anchor too, nobody can tell what was meant."""
    for key, value in _keys(node):
        if key in KINDS or is_check(key, value):
            if has_anchor(name, node) or has_anchor(name, value):
                raise error_at(
                    name,
                    f'{name.value} has both an anchor and the kind {key}: for a watch, take x- '
                    'off its name; for an anchor, nest it, like x-shared: {env: &env {...}}',
                )
            return True
    return False


def _is_rest_of_layer(name: str, node: Node) -> bool:
    if name in _LAYER_TEXTS:
        return not isinstance(node, MappingNode)
    return name in _LAYER_SECTIONS and _is_section(node)


def _is_section(node: Node) -> bool:
    """Whether this maps names to definitions, and is not itself a watch.

    A check or a service may be named like a kind, as in ``checks: {http: {http: {url: ...}}}``.
    """
    if not isinstance(node, MappingNode):
        return is_empty(node)
    return not any(_is_kind(key, value) for key, value in _keys(node))


def _is_kind(key: str, value: Node) -> bool:
    return (key in KINDS or key == 'exec') and not _is_definition(key, value)


def _is_definition(name: str, node: Node) -> bool:
    marks = {'override', 'exec', *KINDS}
    if name == 'exec':
        marks.remove('command')  # `exec: {command: ...}` is the inside of one check.
    return any(key in marks for key, _ in _keys(node))


def _holds_pebble_services(node: Node) -> bool:
    overrides = (key == 'override' for _, service in _keys(node) for key, _ in _keys(service))
    return _is_section(node) and any(overrides)


def _keys(node: Node) -> list[tuple[str, Node]]:
    found = entries(node, 'key') if isinstance(node, MappingNode) else {}
    return [(normalise(key), value) for key, (_, value) in found.items()]
