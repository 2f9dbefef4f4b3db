"""Finds what was meant for a shell in a command's arguments. No message quotes a user's text."""

from __future__ import annotations

import re
from collections.abc import Sequence

USE_A_SHELL = "run one, as in ['sh', '-c', 'a || b']"

_SHELL = r'(.*/)?((ba|da|z|k)?sh|su|runuser)'
_CONTROL = r'(\|\||&&|\|&?|;;?|&)'
_REDIRECT = r'(\d?>[>|]?|&>>?|\d?<{1,3})'
# Any word may be a generated password, which can hold these characters anywhere. So an operator
# counts only alone, before a space and a command, or before a descriptor or an ordinary path.
_SYNTAX = (
    rf'{_CONTROL}(\s+[a-z/\[{{].*)?|{_REDIRECT}'
    rf'|{_REDIRECT}(&[\d-]|\s*/[a-z]{{3,}}([/.][\w./-]+)?)([\s;].*)?'
)
# Programs that run the rest of their arguments, and those of their options that take a value.
_WRAPPER = r'sudo|doas|runuser|setpriv|env|timeout|nice|ionice|nohup|setsid|stdbuf|sshpass'
_WRAPPER_OPTION = r'-[a-zA-Z]*[Cfgpu]|--(user|group|chdir|signal|re[ug]id)'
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
    for index in range(1, len(argv)):
        if _is_syntax(argv, index) and not _is_taken(argv, index):
            return (
                f'has an operator or a redirection as word {index + 1}, and no shell reads it: '
                f'{USE_A_SHELL}. To pass it as text, quote it there'
            )
    return None


def program_index(argv: Sequence[str]) -> int:
    """Return where the program stands that does the work, after any wrapper such as `sudo`."""
    for index, word in enumerate(argv):
        belongs_to_wrapper = index and (
            re.match(r'[-\d]|\w+=', word) or re.fullmatch(_WRAPPER_OPTION, argv[index - 1])
        )
        if not belongs_to_wrapper and not re.fullmatch(_WRAPPER, word.rpartition('/')[2]):
            return index
    return 0


def is_script(argv: Sequence[str], index: int) -> bool:
    """Whether a shell reads this word."""
    follows_option = index and re.fullmatch(r'-[a-z]*c', argv[index - 1])
    return bool(follows_option) and any(re.fullmatch(_SHELL, word) for word in argv[:index])


def _is_syntax(argv: Sequence[str], index: int) -> bool:
    word = argv[index]
    if not any(character in word for character in '|&;<>'):
        return False
    # Most operators need a command or a file after them, so `cut -d '|' -f 1` can hold none.
    has_operand = index + 1 < len(argv) and not argv[index + 1].startswith('-')
    if word in ('|', ';', '<', '>') and argv[index - 1].startswith('-') and not has_operand:
        return False
    return bool(re.fullmatch(_SYNTAX, word, re.DOTALL))


def _is_taken(argv: Sequence[str], index: int) -> bool:
    """Whether the word means something to the program."""
    word, position = argv[index], program_index(argv[:index])
    program, between = argv[position].rpartition('/')[2], argv[position + 1 : index]
    if len(word) == 1 and word in _OWN_OPERATORS.get(program, ''):
        return '/dev/null' not in argv[index + 1 : index + 2] or program == 'find'
    if re.fullmatch(_GREP, program):  # Its pattern.
        return argv[index - 1] == '-e' or all(each.startswith('-') for each in between)
    return program == 'ssh' or is_script(argv, index)
