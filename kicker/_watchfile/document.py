"""YAML that people typed, read with each value's line and with no guess at its type."""

# pyright: reportUnknownMemberType=false, reportUnknownArgumentType=false
# pyright: reportUnknownVariableType=false

from __future__ import annotations

import io
import json
import re
import unicodedata
from collections.abc import Callable
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode
from yaml.parser import ParserError
from yaml.scanner import ScannerError

from .._text import one_line

MAX_BYTES = 1024 * 1024
# Aliases can make a small text stand for a huge one. The daemon takes no more than this.
_MAX_EXPANDED_BYTES = 8 * MAX_BYTES
_BYTES_PER_NODE = 32
_MAX_MERGE_DEPTH = 8

_JSON_WORD = re.compile(r'true|false|-?(0|[1-9][0-9]{0,30})(\.[0-9]+)?', re.IGNORECASE | re.ASCII)
_QUOTE_IT = 'put quotes round a value that holds any of [ ] { } , : # * & ! % @ ? `'
_QUOTED = re.compile(r'"(\\.|[^"\\])*"' r"|'[^']*'", re.DOTALL)
# YAML has uses of its own for these, so they do not get as far as `Command`.
_OPERATOR_IN_COMMAND = r'\bcommand: *\[[^\]"\']*, *([|>]|&[&>, \]])'
_WORD_PROCESSOR_QUOTES = tuple('\u2018\u2019\u201c\u201d\u201e')

Entries = dict[str, tuple[Node, Node]]


class WatchTextError(ValueError):
    """Watches could not be read from text. The message has the line, the problem and the fix.

    It never quotes the line, which may hold a password.
    """

    def __init__(self, line: int, problem: str) -> None:
        self.line = line
        self.problem = one_line(problem, 400)
        super().__init__(f'cannot read watches: line {line}: {self.problem}')


def error_at(node: Any, problem: str) -> WatchTextError:
    """Blame the line on which a node or an event begins."""
    return WatchTextError(node.start_mark.line + 1, problem)


class _Decoder(yaml.reader.Reader):
    """PyYAML's own decoding. The loader checks the characters, where their lines are known."""

    def check_printable(self, data: str) -> None:
        pass


class _Loader(yaml.SafeLoader):
    """Adds up the size that the text has with its aliases expanded."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._size = 0
        self._sizes: dict[Node, int] = {}

    def compose_node(self, parent: Node | None, index: int) -> Node | None:
        event, before = self.peek_event(), self._size
        node = super().compose_node(parent, index)
        assert node
        if not isinstance(event, yaml.AliasEvent):
            self._size += _BYTES_PER_NODE + len(node.value)
            self._sizes[node] = self._size - before
            return node
        if node not in self._sizes:
            raise error_at(event, 'this value contains itself: remove the alias')
        self._size += self._sizes[node]
        if self._size > _MAX_EXPANDED_BYTES:
            limit = f'{_MAX_EXPANDED_BYTES >> 20} MiB'
            raise error_at(event, f'the text is over {limit} with its aliases expanded: use fewer')
        return node


def load(source: str | bytes) -> Node | None:
    if len(source) > MAX_BYTES:
        raise WatchTextError(1, f'the text is over {MAX_BYTES >> 20} MiB: is it the right file?')
    text = (source if isinstance(source, str) else _decode(source)).lstrip('\ufeff')
    # YAML refuses a tab at the end of a line, where nobody can see it.
    text = ''.join(f'{line.rstrip()}\n' for line in io.StringIO(text, newline=None))
    try:
        found = [node for node in yaml.compose_all(text, _Loader) if not is_empty(node)]
    except yaml.MarkedYAMLError as error:
        raise _explain(error, text) from None
    except yaml.reader.ReaderError as error:
        line = text.count('\n', 0, error.position) + 1
        raise WatchTextError(line, 'there is a control character: remove it') from None
    except WatchTextError:
        raise
    except (RecursionError, ValueError, OverflowError):
        raise WatchTextError(1, 'the text is nested too deeply, or has a bad escape') from None
    if len(found) > 1:
        raise error_at(found[1], 'a second document begins: remove the --- above')
    return found[0] if found else None


def is_empty(node: Node) -> bool:
    return isinstance(node, ScalarNode) and node.tag.endswith(':null')


def is_bare(key: Node, value: Node) -> bool:
    """Whether a key has no colon. It may then be the end of a password with a comma in it."""
    end, start = key.end_mark, value.start_mark
    return is_empty(value) and ':' not in (end.buffer or '')[end.pointer : start.pointer]


def has_anchor(key: Node, value: Node) -> bool:
    """Whether a value under this key begins with ``&name``, and is no alias of an earlier one."""
    start = value.start_mark
    return start.index > key.start_mark.index and (start.buffer or '')[start.pointer] == '&'


def scalar(node: Node, what: str) -> str:
    """Return one value just as it was typed, so that ``no`` and ``1.10`` stay as they are."""
    if not isinstance(node, ScalarNode):
        raise error_at(node, f'{what} must be one value: {_QUOTE_IT}')
    if node.tag.startswith('!'):
        raise error_at(node, f'{what} starts with "!": put quotes round it')
    if node.style is None:
        if node.value.startswith(_WORD_PROCESSOR_QUOTES):
            raise error_at(node, f'{what} has curly quotes: use straight ones')
        if problem := _invisible(node.value):
            raise error_at(node, problem)
    return node.value


def entries(
    node: MappingNode, what: str, normalise: Callable[[str], str] = str, depth: int = 0
) -> Entries:
    """Return the key's node and the value's for each key, with any ``<<`` merged in."""
    merged: Entries = {}
    own: Entries = {}
    for key, value in node.value:
        name = normalise(scalar(key, f'a {what}'))
        if name in own:
            first = own[name][0].start_mark.line + 1
            shown = '' if is_bare(key, value) else f' {name!r}'
            problem = f'duplicate {what}{shown}, first on line {first}'
            raise error_at(key, f'{problem}: rename or remove one')
        own[name] = key, value
    if '<<' in own:
        key, value = own.pop('<<')
        if depth > _MAX_MERGE_DEPTH:
            raise error_at(key, '<< is nested too deeply: merge fewer mappings into each other')
        for source in value.value if isinstance(value, SequenceNode) else [value]:
            if not isinstance(source, MappingNode):
                raise error_at(key, '<< takes mappings, like <<: *defaults or <<: [*a, *b]')
            for name, entry in entries(source, what, normalise, depth + 1).items():
                merged.setdefault(name, entry)  # In YAML the earlier mapping wins.
    return merged | own


def as_json(node: Node, depth: int = 0) -> Any:
    """Return the node as JSON data. Only what JSON takes for a number or a constant is one."""
    if depth > 32:
        raise error_at(node, 'this value is nested too deeply')
    if isinstance(node, MappingNode):
        return {key: as_json(value, depth + 1) for key, (_, value) in entries(node, 'key').items()}
    if isinstance(node, SequenceNode):
        return [as_json(item, depth + 1) for item in node.value]
    text = scalar(node, 'a value')
    if is_empty(node):
        return None
    plain = isinstance(node, ScalarNode) and node.style is None
    return json.loads(text.lower()) if plain and _JSON_WORD.fullmatch(text) else text


def _decode(data: bytes) -> str:
    try:
        return _Decoder(data).buffer.removesuffix('\0')
    except yaml.reader.ReaderError as error:
        line = data.count(b'\n', 0, error.position) + 1
        raise WatchTextError(line, 'this is not UTF-8: save the file as UTF-8') from None


def _invisible(text: str) -> str | None:
    for character in dict.fromkeys(text):
        if character != ' ' and unicodedata.category(character) in ('Zs', 'Cf'):
            name = unicodedata.name(character, 'invisible character').lower()
            return f'there is a {name} (U+{ord(character):04X}): retype the line'
    return None


def _explain(error: yaml.MarkedYAMLError, text: str) -> WatchTextError:
    """Name the likely mistake, from where PyYAML stopped and where that construct began."""
    lines, stop = text.split('\n')[:-1], error.problem_mark or error.context_mark
    assert stop
    start = error.context_mark or stop
    line, began = (min(mark.line, len(lines) - 1) for mark in (stop, start))
    if '\t' in lines[line]:
        return WatchTextError(line + 1, 'there is a tab: use spaces')
    if lines[line].startswith('```'):
        return WatchTextError(line + 1, 'this is a Markdown fence: remove the lines with ```')
    # Some mistakes are noticed well after the line that has them.
    for suspect in (line, began, max(0, line - 1)):
        if invisible := _invisible(lines[suspect]):
            return WatchTextError(suspect + 1, invisible)
    if re.search(_OPERATOR_IN_COMMAND, lines[line]):
        fix = 'run one, as in [sh, -c, "a || b"]'
        return WatchTextError(line + 1, f'command has an operator, and no shell reads it: {fix}')
    opening, scanning = text[start.index : start.index + 1], isinstance(error, ScannerError)
    if scanning and opening == '"' and re.search(r'\\[xuU]?$', text[: stop.index][-2:]):
        return WatchTextError(line + 1, 'a backslash is in double quotes: use single quotes')
    if scanning and opening in ('"', "'") and not _QUOTED.match(text, start.index, stop.index):
        return WatchTextError(began + 1, 'a quote is never closed: close it')
    if scanning and stop.line > start.line:
        return WatchTextError(began + 1, 'expected "key: value", with a space after the colon')
    in_bracket = opening in ('[', '{')
    if start.index == stop.index:  # A value is missing, and PyYAML does not say from what.
        count = text[: stop.index].count
        in_bracket = count('[') + count('{') > count(']') + count('}')
    if in_bracket and isinstance(error, ParserError) and error.context_mark:
        fix = f'close it, put commas between its items, and {_QUOTE_IT}'
        return WatchTextError(began + 1, f'cannot find the end of a bracket: {fix}')
    return WatchTextError(line + 1, f'this is not YAML: check the indentation, and {_QUOTE_IT}')
