"""Command lines in Juju's dialect, declared by the signatures of the functions that they call.

After its first parameter, a function's positional parameters are the command's arguments and its
keyword-only ones are its flags. The default gives a flag's type: a bool is a switch (which also
takes `=true` or `=False`), a tuple may be repeated, an int is a number, and the rest are text.
"""

from __future__ import annotations

import dataclasses
import inspect
import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import yaml

from . import UsageError

_Function = TypeVar('_Function', bound=Callable[..., Any])


@dataclasses.dataclass(frozen=True)
class _Command:
    function: Callable[..., Any]
    signature: inspect.Signature
    aliases: dict[str, str]
    flags_first: bool


@dataclasses.dataclass(frozen=True)
class Call:
    """A parsed command line."""

    function: Callable[..., Any]
    args: list[str]
    flags: dict[str, Any]
    """Every flag's value, including the flags common to all commands."""

    async def run(self, subject: object) -> str:
        """Call the function on `subject`, and return its result as `--format` asks."""
        own = {name: self.flags[name] for name in self.function.__kwdefaults__ or ()}
        result = self.function(subject, *self.args, **own)
        if inspect.isawaitable(result):
            result = await result
        return render(result, self.flags['format'])


class Commands:
    def __init__(self, **common_flags: Any) -> None:
        self._common_flags = {'format': 'smart', **common_flags}
        self._commands: dict[str, _Command] = {}

    @property
    def names(self) -> list[str]:
        return sorted(self._commands)

    def add(
        self, name: str, *, flags_first: bool = False, **aliases: str
    ) -> Callable[[_Function], _Function]:
        """Register a command. With `flags_first`, its first argument ends its flags."""

        def register(function: _Function) -> _Function:
            signature = inspect.signature(function)
            all_aliases = {'m': 'model', **aliases}
            self._commands[name] = _Command(function, signature, all_aliases, flags_first)
            return function

        return register

    def parse(self, argv: Sequence[str]) -> Call:
        name, words = argv[0], iter(argv[1:])
        if name not in self._commands:
            raise UsageError(f'the test bed has no "{name}"; it has: {", ".join(self.names)}')
        command = self._commands[name]
        flags = {**self._common_flags, **(command.function.__kwdefaults__ or {})}
        args: list[str] = []
        for word in words:
            if word == '--':
                args.extend(words)
            elif word == '-' or not word.startswith('-'):
                args.extend([word, *words] if command.flags_first else [word])
            else:
                spelling, value = _split_flag(word)
                flag = spelling.lstrip('-').replace('-', '_')
                flag = command.aliases.get(flag, flag)
                if flag not in flags:
                    raise UsageError(f'the test bed\'s "{name}" has no option {spelling}')
                if value is None:
                    value = 'true' if isinstance(flags[flag], bool) else next(words, None)
                flags[flag] = _convert(spelling, value, flags[flag])
        try:
            command.signature.bind(None, *args)
        except TypeError as error:
            raise UsageError(f'{name}: {error}') from None
        return Call(command.function, args, flags)


def _split_flag(word: str) -> tuple[str, str | None]:
    spelling, equals, value = word.partition('=')
    if not word.startswith('--') and len(spelling) > 2:
        return word[:2], word[2:]  # As in -n3.
    return spelling, value if equals else None


def _convert(spelling: str, text: str | None, previous: Any) -> Any:
    if text is None:
        raise UsageError(f'option needs an argument: {spelling}')
    try:
        if isinstance(previous, bool):
            return {'true': True, 'false': False}[text.lower()]
        if isinstance(previous, int):
            return int(text)
    except (KeyError, ValueError):
        raise UsageError(f'invalid value "{text}" for option {spelling}') from None
    return (*previous, text) if isinstance(previous, tuple) else text


def key_values(words: Iterable[str]) -> dict[str, str]:
    pairs = {}
    for word in words:
        key, equals, value = word.partition('=')
        if not key or not equals:
            raise UsageError(f'expected "key=value", got "{word}"')
        pairs[key] = value
    return pairs


def set_dotted(tree: dict[str, Any], dotted_key: str, value: Any) -> None:
    """Store `a.b` as `{'a': {'b': value}}`, as actions' parameters and results do."""
    *parents, leaf = dotted_key.split('.')
    for parent in parents:
        if not isinstance(tree.get(parent), dict):
            tree[parent] = {}
        tree = tree[parent]
    tree[leaf] = value


class Null:
    """A result that prints as `null` in JSON, where None prints nothing at all."""


def render(result: Any, style: str) -> str:
    if result is None:
        return ''
    if style == 'json':
        return json.dumps(None if result is Null else result, separators=(',', ':')) + '\n'
    if style not in ('yaml', 'smart', 'tabular'):
        raise UsageError(f'invalid value "{style}" for option --format')
    if result is Null:
        return ''
    if style == 'yaml' or isinstance(result, dict):
        return yaml.safe_dump(json.loads(json.dumps(result)), sort_keys=False)
    lines = result if isinstance(result, list) else [result]
    return ''.join(f'{line}\n' for line in lines if line != '')
