"""What a command's output must not repeat of its arguments.

No list can tell which option of which program takes a password, so every argument counts as one.
The exceptions are the few forms that `_PUBLIC` lists, and a script's commands and messages.
"""

from __future__ import annotations

import itertools
import re
import shlex
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

_PUBLIC = re.compile(
    r'-[a-zA-Z]|--[a-z]+(-[a-z]+)*|localhost|\d+(\.\d+){3}|::1|\W{0,3}'
    r'|/(bin|dev|etc|home|lib|mnt|opt|proc|root|run|sbin|snap|srv|sys|tmp|usr|var)(/[\w.-]*)*'
)
# A program may repeat an argument in part. Each group is a part that can be a whole password.
_PARTS = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        r'^-[a-zA-Z](?!=)(.+)',  # -pX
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
_SHELL = re.compile(r'(.*/)?((ba|da|z|k)?sh|su|runuser)')


def secrets_in(argv: Sequence[str]) -> set[str]:
    """Return the arguments, and each part of one that a program might take for a password."""
    found: set[str] = set()
    words = set(_words(argv))
    for _ in range(_MAX_DEPTH):
        found |= words
        words = {part for word in words for part in _parts(word)} - found
    return {word for word in found | words if not _PUBLIC.fullmatch(word)}


def _words(argv: Sequence[str]) -> Iterator[str]:
    has_shell = False
    for before, word in itertools.pairwise(argv):
        has_shell = has_shell or bool(_SHELL.fullmatch(before))
        is_script = has_shell and re.fullmatch(r'-[a-z]*c', before)
        yield from _words_of_script(word) if is_script else [word]


def _words_of_script(script: str) -> Iterator[str]:
    lexer = shlex.shlex(script, posix=True, punctuation_chars=';&|()<>\n')
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = ' \t', True, ''
    try:
        tokens = [*lexer, ';']
    except ValueError:
        yield script
        return
    command: list[str] = []
    for token in tokens:
        if not re.fullmatch(r'[;&|()\n]+', token):
            command.append(token)
        elif command:
            yield from _words_of_command(command)
            command = []


def _words_of_command(command: list[str]) -> Iterator[str]:
    while command and (re.match(r'\w+=', command[0]) or command[0] in ('{', 'then', 'else')):
        if '=' in (word := command.pop(0)):
            yield word
    if command[:1] == ['exit']:
        return
    if command[:1] in (['echo'], ['printf']) and command[-2:] == ['>&', '2']:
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
