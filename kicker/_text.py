"""Make text from workloads safe to show in a status, a log or a terminal."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from ._secrets import mask_known, redact, redact_settings

# Room for a cause and a path, yet short enough for a column of `juju status`.
MAX_LINE = 240
# As many as Pebble keeps of a failed check.
_MAX_LINES = 20

# Compiled only when needed, since every hook imports this.
_TERMINAL_ESCAPE = r'\x1b(\[[0-?]*[ -/]*[@-~]|[()][0-9AB]|\][^\x07\x1b]*(\x07|\x1b\\))'


def one_line(text: str | bytes, limit: int = MAX_LINE) -> str:
    """Return the text as one printable line of bounded length, without the secrets of URLs."""
    if isinstance(text, bytes):
        text = text.decode(errors='replace')
    text = text[: limit * 16]  # Megabytes of junk should not cost megabytes of work.
    if not text.isprintable():
        text = ' '.join(without_colours(text).split())
        text = ''.join(c if c.isprintable() else '\N{REPLACEMENT CHARACTER}' for c in text)
    text = redact(text).strip()
    return text if len(text) <= limit else text[: limit - 1] + '…'


def without_colours(text: str) -> str:
    """Drop terminal escapes. Do so before masking, since they may touch or split a secret."""
    return re.sub(_TERMINAL_ESCAPE, '', text)


def describe(error: BaseException, secrets: Iterable[str] = ()) -> str:
    """Name an exception and its message on one line, without secrets."""
    # An object's address would make each failure a change.
    message = re.sub(r' at 0x[0-9a-f]+', '', mask_known(without_colours(str(error)), secrets))
    # The name stays out of it, or what follows `InvalidToken:` would count as a secret.
    message = redact_settings(one_line(message, 4 * MAX_LINE))
    return one_line(f'{type(error).__name__}: {message}' if message else type(error).__name__)


def listed(items: Sequence[str], most: int = 3) -> str:
    """Join the first few items, and count the others."""
    more = f' and {len(items) - most} more' if len(items) > most else ''
    return ', '.join(items[:most]) + more


def last_lines(text: str, secrets: Iterable[str] = ()) -> str:
    """Return the end of a program's output, as a few printable lines without secrets."""
    lines = [line for line in text.splitlines() if line.strip()][-_MAX_LINES:]
    masked = mask_known(without_colours('\n'.join(lines)), secrets)
    return '\n'.join(
        _indent_of(line) + one_line(redact_settings(line.lstrip()[: 4 * MAX_LINE]))
        for line in masked.splitlines()
    )


def _indent_of(line: str) -> str:
    """A traceback needs its indents."""
    return ' ' * min(len(line) - len(line.lstrip(' ')), MAX_LINE // 2)
