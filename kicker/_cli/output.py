"""Writes JSON, or text that is coloured only on a terminal."""

from __future__ import annotations

import contextlib
import io
import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TextIO

Style = Literal['good', 'warning', 'bad', 'heading']

_CODES: dict[Style, str] = {'good': '32', 'warning': '33', 'bad': '1;31', 'heading': '1'}
_STATE_STYLES: dict[str, Style] = {'ready': 'good', 'not-ready': 'bad'}
_COLOUR = re.compile(r'\x1b\[[0-9;]*m')


class Output:
    def __init__(self, stream: TextIO | None, *, as_json: bool, colour: bool) -> None:
        self._stream = stream
        self._as_json = as_json
        self._colour = colour

    @classmethod
    def of(cls, stream: TextIO | None, *, as_json: bool) -> Output:
        """`stream` is None when the caller closed it, as daemons do before their callbacks."""
        wanted = not os.environ.get('NO_COLOR') and os.environ.get('TERM') != 'dumb'
        output = cls(stream, as_json=as_json, colour=bool(wanted and stream and stream.isatty()))
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors='replace')
        return output

    def write(self, fields: Any, text: str) -> None:
        """Write one result in the form that was asked for. Empty text writes nothing."""
        line = json.dumps(fields) if self._as_json else text if self._colour else plain(text)
        if line and self._stream:
            print(line, file=self._stream, flush=True)

    def remark(self, text: str) -> None:
        """Write a line that is only for people."""
        if not self._as_json:
            self.write(None, text)


def print_error(message: str) -> None:
    with contextlib.suppress(OSError):
        if sys.stderr:
            print(f'kicker: {message}', file=sys.stderr, flush=True)


def paint(text: str, style: Style) -> str:
    """Colour text. `Output` takes the colour off again where it is not wanted."""
    return f'\x1b[{_CODES[style]}m{text}\x1b[0m'


def paint_state(state: str) -> str:
    return paint(state, _STATE_STYLES.get(state, 'warning'))


def plain(text: str) -> str:
    return _COLOUR.sub('', text)


def pad(text: str, width: int) -> str:
    return text + ' ' * (width - len(plain(text)))


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = [[paint(heading, 'heading') for heading in headings], *rows]
    widths = [max(len(plain(cell)) for cell in column) for column in zip(*cells, strict=True)]
    return '\n'.join('  '.join(map(pad, row, widths)).rstrip() for row in cells)


def count(number: int, noun: str) -> str:
    return f'{number} {noun}' if number == 1 else f'{number} {noun}s'
