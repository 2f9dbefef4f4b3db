"""Play the demo, and draw what it prints in steps 3 and 4 as the README's picture."""

from __future__ import annotations

import contextlib
import os
import pty
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from xml.sax.saxutils import escape

from tests.testbed.host import CHECKOUT

PICTURE = CHECKOUT / 'docs/demo.svg'

_FIRST_STEP, _NEXT_STEP = '3. ', '5. '
_PAINT = re.compile(r'\033\[(\d+)m')
_CLASSES = {'1': 'bold', '2': 'dim', '31': 'red', '32': 'green', '33': 'yellow', '36': 'cyan'}

# In pixels. Monospace fonts are 0.6 of their size wide.
_WIDTH, _MARGIN, _LINE, _FONT = 900, 18, 19, 13
_CHARACTER = 0.605 * _FONT
_COLUMNS = int((_WIDTH - 2 * _MARGIN) / _CHARACTER)

_STYLE = f"""
text {{ font: {_FONT}px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace;
  fill: #e6edf3; white-space: pre }}
.bold {{ font-weight: bold }} .dim {{ fill: #9198a1 }} .red {{ fill: #ff7b72 }}
.green {{ fill: #56d364 }} .yellow {{ fill: #e3b341 }} .cyan {{ fill: #56d4dd }}
"""


def play() -> Iterator[str]:
    """Run the demo on a terminal, so that it uses colour, and pass on its lines."""
    ours, theirs = pty.openpty()
    environ = {**os.environ, 'NO_COLOR': ''}
    with subprocess.Popen(
        [sys.executable, '-m', 'tests.demo'], stdout=theirs, env=environ
    ) as demo:
        os.close(theirs)
        with open(ours) as terminal, contextlib.suppress(OSError):  # A closed pty raises EIO.
            for line in terminal:
                print(line, end='', flush=True)
                yield line.rstrip('\n')
    if demo.returncode:
        sys.exit(f'cannot draw the demo: it exited with {demo.returncode}')


def excerpt(lines: Sequence[str]) -> list[str]:
    """Keep the opening, which says what is being shown, and the steps in which things break."""

    def step(start: str) -> int:
        return next(n for n, line in enumerate(lines) if _PAINT.sub('', line).startswith(start))

    opening = [line for line in lines[: step('1. ')] if line]
    return ['$ make demo', *opening, '\033[2m…', *lines[step(_FIRST_STEP) : step(_NEXT_STEP) - 1]]


def draw(lines: Sequence[str]) -> str:
    height = len(lines) * _LINE + 2 * _MARGIN
    texts = [
        f'<text y="{_MARGIN + _FONT + number * _LINE}">{"".join(_spans(line))}</text>'
        for number, line in enumerate(lines)
        if line
    ]
    return '\n'.join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}"'
            f' viewBox="0 0 {_WIDTH} {height}" role="img" xml:space="preserve">',
            '<title>Services stop and start, and the status of each unit follows</title>',
            f'<style>{_STYLE}</style>',
            '<rect width="100%" height="100%" rx="8" fill="#0d1117"/>',
            *texts,
            '</svg>\n',
        ]
    )


def _spans(line: str) -> Iterator[str]:
    """Position each run of one colour by its column, so that the table aligns in any font."""
    first, *rest = _PAINT.split(line)
    column = 0
    for code, text in [('0', first), *zip(rest[::2], rest[1::2], strict=True)]:
        room = _COLUMNS - column
        if text.strip() and room > 0:
            shown = text if len(text) <= room else text[: room - 1] + '…'
            painted = f' class="{_CLASSES[code]}"' if code in _CLASSES else ''
            x = _MARGIN + column * _CHARACTER
            yield f'<tspan x="{x:.0f}"{painted}>{escape(shown.rstrip())}</tspan>'
        column += len(text)


if __name__ == '__main__':
    PICTURE.write_text(draw(excerpt(list(play()))))
    print(f'wrote {PICTURE}')
