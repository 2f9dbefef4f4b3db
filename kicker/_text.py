"""Make text from workloads safe to show in a status, a log or a terminal."""

from __future__ import annotations

import re

from ._secrets import redact

# Room for a cause and a path, yet short enough for a column of `juju status`.
MAX_LINE = 240

# Compiled only when needed, since every hook imports this.
_TERMINAL_ESCAPE = r'\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))'


def one_line(text: str | bytes, limit: int = MAX_LINE) -> str:
    """Return the text as one printable line of bounded length, without the secrets of URLs."""
    if isinstance(text, bytes):
        text = text.decode(errors='replace')
    text = text[: limit * 16]  # Megabytes of junk should not cost megabytes of work.
    if not text.isprintable():
        text = ' '.join(re.sub(_TERMINAL_ESCAPE, '', text).split())
        text = ''.join(c if c.isprintable() else '\N{REPLACEMENT CHARACTER}' for c in text)
    text = redact(text).strip()
    return text if len(text) <= limit else text[: limit - 1] + '…'


def describe(error: BaseException) -> str:
    """Name an exception and its message on one line."""
    return one_line(f'{type(error).__name__}: {error}' if str(error) else type(error).__name__)
