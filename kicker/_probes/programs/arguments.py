"""What a command's output must not repeat of its arguments.

No list can tell which option of which program takes a password, so every argument counts as one.
The exceptions are the forms that `_PUBLIC` lists, programs, the usual subcommands, ports, and a
script's messages.
"""

from __future__ import annotations

import itertools
import re
import shlex
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

from ..._watches.shell_syntax import is_script, program_index

_PUBLIC = re.compile(
    r'-[a-zA-Z]|--[a-z]+(-[a-z]+)*|::1|\W{0,3}|--port=\d{1,5}'
    r'|(\w+://)?(localhost|\d+(\.\d+){3}|\[::1\])(:\d{1,5})?/?'
    r'|/(bin|dev|etc|home|lib|mnt|opt|proc|root|run|sbin|snap|srv|sys|tmp|usr|var)(/[\w.-]*)*'
)
# A list, since nothing else tells `redis-cli ping` from `check-login letmein`.
_SUBCOMMAND = re.compile(
    r'(?i)((is|check|cluster|node|list|show)[_-])?'
    r'(active|alive|check|cluster|endpoint|failed|get|health|healthcheck|info|list|member|monitor'
    r'|nodes?|ping|query|ready|replication|role|running|server|show|stats?|status|version)'
)
# To others, such as mongosh and mysql, `-p` is a password.
_PORT_OPTION = re.compile(
    r'(psql|pg_\w+|(redis|valkey)-cli|nodetool|mosquitto_\w+|ssh) -p|(mysql|mariadb)\S* -P'
    r'|.* --port'
)
# A program may repeat an argument in part. Each group is a part that can be a whole password.
_PARTS = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        r'^-[a-zA-Z](?!=)(.+)',  # -pX
        r'^-[a-z]{1,3}p(.{4,})',  # -vpX
        r'^[^=]*=(.+)',  # --password=X, PGPASSWORD=X
        r'^[^:]*:(?!//)\s*(.+)',  # root:X, Authorization: X
        r'^[^%]*%(.+)',  # Samba's root%X
        r'(?:://|^)[^:/]*[:/](?!/)(.+)@',  # db://root:X@host, Oracle's root/X@host
        r'://([^:/]+)@',
        r'[?&;,]\s*[\w.-]+=([^&;,]+)',  # A query, or a connection string.
        r'^[\w.-]+=([^&;,]+)',
        r'"([^"]+)"',  # In code, such as db.auth("root", "X").
        r"'([^']+)'",
    )
]
_MAX_DEPTH = 4
# A pipe, a file, a descriptor or a substitution may take what is printed to another program.
_PASSED_ON = r'(?<!\|)\|(?!\|)|\)|>(?!& (?:[12]\b|-))'
_ALL_PASSED_ON = r'`|\bexec +1?<?>(?!&2)'


def secrets_in(argv: Sequence[str]) -> set[str]:
    """Return the arguments, and each part of one that a program might take for a password."""
    found: set[str] = set()
    words = set(_words(argv, is_outermost=True))
    for _ in range(_MAX_DEPTH):
        found |= words
        words = {part for word in words for part in _parts(word)} - found
    return {word for word in found | words if not _PUBLIC.fullmatch(word)}


def _words(argv: Sequence[str], *, is_outermost: bool = False) -> Iterator[str]:
    start = program_index(argv)
    for index in range(1, len(argv)):
        if is_script(argv, index):
            yield from _words_of_script(argv[index], is_outermost)
        elif index < start or not _is_plain(argv[start : index + 1]):
            yield argv[index]


def _is_plain(command: Sequence[str]) -> bool:
    """Whether the last word is the program, a subcommand or a port."""
    *before, word = command
    if not before:
        return bool(re.fullmatch(r'[\w./-]+', word))
    program, last = before[0].rpartition('/')[2], before[-1]
    if re.fullmatch(r'\d{1,5}', word):
        return bool(_PORT_OPTION.fullmatch(f'{program} {last}'))
    if program in ('echo', 'printf') or last.startswith('-') or not _SUBCOMMAND.fullmatch(word):
        return False
    # After any other operand, as in `AUTH user x`, it is no subcommand.
    return all(
        _SUBCOMMAND.fullmatch(each) or each.startswith('-') or left.startswith('-')
        for left, each in itertools.pairwise(before)
    )


def _words_of_script(script: str, is_outermost: bool) -> Iterator[str]:
    lexer = shlex.shlex(script, posix=True, punctuation_chars=';&|()<>\n')
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = ' \t', True, ''
    try:
        tokens = [*lexer, ';']
    except ValueError:
        yield script
        return
    command: list[str] = []
    for index, token in enumerate(tokens):
        if not re.fullmatch(r'[;&|()\n]+', token):
            command.append(token)
        elif command:
            rest = ' '.join([*command, *tokens[index:]])
            is_passed_on = re.search(_ALL_PASSED_ON, script) or re.search(_PASSED_ON, rest)
            yield from _words_of_command(command, is_shown=is_outermost and not is_passed_on)
            command = []


def _words_of_command(command: list[str], is_shown: bool) -> Iterator[str]:
    while command and (re.match(r'\w+=', command[0]) or command[0] in ('{', 'then', 'else')):
        if '=' in (word := command.pop(0)):
            yield word
    if command[:1] == ['exit']:
        return
    if command[:1] in (['echo'], ['printf']) and (is_shown or command[-2:] == ['>&', '2']):
        # It was written to be read, unless it runs a command of its own.
        yield from (word for word in command if '$(' in word or '`' in word)
        return
    before = ['', *command]
    after = [*command[1:], '']
    yield from _words(
        [
            word
            for left, word, right in zip(before, command, after, strict=False)
            if not (word in ('1', '2') and (left == '>&' or right.startswith('>')))  # As in 2>&1.
        ]
    )


def _parts(word: str) -> Iterator[str]:
    if _PUBLIC.fullmatch(word):
        return
    yield unquote(word)
    for pattern in _PARTS:
        yield from pattern.findall(word)
    if len(pieces := word.split()) > 1:
        yield from (piece.strip('\'";') for piece in pieces)
