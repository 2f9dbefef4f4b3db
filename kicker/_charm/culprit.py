"""Finds the line of the charm's own code at which an exception was raised."""

from __future__ import annotations

import sysconfig
import traceback
from pathlib import PurePath

from .._text import one_line

_LIBRARY = PurePath(__file__).parent.parent
_MAX_PLACE = 80


def find_culprit(error: BaseException) -> str:
    """Return a place such as `src/charm.py:42`, or nothing if the charm raised nothing."""
    frames = [
        (PurePath(frame.f_code.co_filename), line)
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    outside = [(path, line) for path, line in frames if not path.is_relative_to(_LIBRARY)]
    # If the callable is an installed package's, that is the best there is to name.
    places = [(path, line) for path, line in outside if not _is_installed(path)] or outside[:1]
    if not places:
        return ''
    path, line = places[-1]
    starts = [index for index, part in enumerate(path.parts) if part in ('src', 'lib')]
    shown = '/'.join(path.parts[starts[-1] :]) if starts else path.name
    return f'{one_line(shown)[-_MAX_PLACE:]}:{line}'


def _is_installed(path: PurePath) -> bool:
    return (
        path.suffix != '.py'  # Such as <frozen os>.
        or path.is_relative_to(sysconfig.get_path('stdlib'))
        or not {'site-packages', 'dist-packages', 'venv'}.isdisjoint(path.parts)
    )
