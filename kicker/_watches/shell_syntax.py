"""Finds what was meant for a shell in a command's arguments. No message quotes a user's text."""

from __future__ import annotations

import re
from collections.abc import Sequence

USE_A_SHELL = "run one, as in ['sh', '-c', 'a || b']"

# The group is the operator, without any file's name.
_OPERATOR = (
    r'(\|\||&&|\|&?|;;?|&|(?:\d?>[>|]?|&>>?|\d?<{1,3})(?:&[\d-]?)?)'
    r'((?<=[<>])[\w.~$/-]*[a-zA-Z][\w.~$/{}-]*)?'
)
# Programs that take operators themselves. `ssh` passes them to a shell.
_OWN_OPERATORS = {'test': '<>', '[': '<>', 'expr': '<>|&', 'find': ';'}
_GREP = r'[efpz]?grep|rg'
# A program in one of these has no folder after it.
_PROGRAM_AND_MORE = r'(/usr(/local)?|/snap)?/s?bin/[^/]*\s'


def fault_of_program(program: str) -> str | None:
    """Say why this is not one program, if it is not."""
    if re.fullmatch(r'[\w./\[+-]+', program):
        return None
    if re.match(r'\w+=', program):
        return 'starts with a variable: move it to env'
    folders, _, name = program.rpartition('/')
    is_a_line = (
        re.search(r'[\s&]', name)
        or re.search(r'[|;<>\n]|&&|\s(--?\w|[/$"]|\S*[=:])', program)
        or (re.search(r'\s', folders) and not program.startswith('/'))
        or re.match(_PROGRAM_AND_MORE, program)
    )
    if not is_a_line:
        return None
    return (
        'starts with a whole command line, and no shell splits it: list each word, as in '
        f"['pg_isready', '-q'], or {USE_A_SHELL}. If that is one path, put 'env' before it"
    )


def fault_of_arguments(argv: Sequence[str]) -> str | None:
    """Say which operator or redirection would reach the program as text, if any."""
    for index, word in enumerate(argv):
        if index and (operator := _operator_at(argv, index)) and not _is_taken(argv, index):
            where = f'as word {index + 1}' if word == operator else f'in word {index + 1}'
            return (
                f'has "{operator}" {where}, and no shell reads it: {USE_A_SHELL}. '
                'To pass it as text, quote it there'
            )
    return None


def _operator_at(argv: Sequence[str], index: int) -> str | None:
    word = argv[index]
    if not any(character in word for character in '|&;<>'):
        return None
    may_be_a_value = argv[index - 1].startswith('-')
    # Most operators need a command or a file after them, so `cut -d '|' -f 1` can hold none.
    has_operand = index + 1 < len(argv) and not argv[index + 1].startswith('-')
    if not (match := re.fullmatch(_OPERATOR, word)):
        ends_a_command = re.fullmatch(r'[^\s;=]+;', word) and has_operand
        return ';' if ends_a_command and not may_be_a_value else None
    operator, file = match.groups()
    if file:  # It may be a password.
        return operator if not may_be_a_value or re.search(r'[./]', file) else None
    return None if operator in '|;<>' and may_be_a_value and not has_operand else operator


def _is_taken(argv: Sequence[str], index: int) -> bool:
    """Whether the word means something to a program before it, which `sudo` or such may run."""
    word = argv[index]
    for position in range(index):
        program, between = argv[position].rpartition('/')[2], argv[position + 1 : index]
        if program == 'ssh':
            return True
        if len(word) == 1 and word in _OWN_OPERATORS.get(program, ''):
            return '/dev/null' not in argv[index + 1 : index + 2] or program == 'find'
        if re.fullmatch(_GREP, program):  # Its pattern.
            return argv[index - 1] == '-e' or all(each.startswith('-') for each in between)
    return False
