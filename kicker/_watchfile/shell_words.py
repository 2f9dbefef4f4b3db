r"""A command line, split into words by a POSIX shell's rules for quotes and comments.

`shlex` differs: it keeps the backslash in ``"\$x"`` and before a new line, and either knows no
comments or starts one in the middle of a URL.
"""

from __future__ import annotations

import re

_PART = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^ \t\n'"\\]+""", re.DOTALL)
_GAP = re.compile(r'(?:[ \t\n]|\\\n|#[^\n]*)*')


def split_words(line: str) -> list[str]:
    """Return the words, with nothing expanded.

    Raises:
        ValueError: if the line is unfinished. The message does not quote it.
    """
    words: list[str] = []
    position = _skip_gap(line, 0)
    while position < len(line):
        parts: list[str] = []
        while part := _PART.match(line, position):
            parts.append(_unquote(part[0]))
            position = part.end()
        if not parts:
            raise ValueError('has a quote that is never closed, or ends with a backslash')
        words.append(''.join(parts))
        position = _skip_gap(line, position)
    return words


def _skip_gap(line: str, position: int) -> int:
    gap = _GAP.match(line, position)
    assert gap
    return gap.end()


def _unquote(part: str) -> str:
    if part[0] == "'":
        return part[1:-1]
    if part[0] == '"':
        return re.sub(r'\\(?:([$`"\\])|\n)', r'\1', part[1:-1])
    return part[1].strip('\n') if part[0] == '\\' else part
