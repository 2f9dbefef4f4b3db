"""Renders the systemd unit."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import jinja2

from .._daemon.orphan import EXIT_STATUS
from .._openings import CLOSED_VARIABLE, OPENINGS, SANDBOX_VARIABLE
from .._paths import Paths
from .receipt import Needs
from .systemctl import START_TIMEOUT

_TEMPLATES = Path(__file__).parent.parent / '_templates'


def render(
    paths: Paths, *, charm_folder: Path, python: str, needs: Needs, variables: Mapping[str, str]
) -> str:
    opened = {*needs.openings, *(opening for _, opening in needs.links)}
    closed = [] if needs.runs_code else sorted(OPENINGS - opened)
    sandbox = {} if needs.runs_code else {SANDBOX_VARIABLE: '1', CLOSED_VARIABLE: ' '.join(closed)}
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(specifiers=_specifiers, path=_path, word=_word)
    return environment.get_template('kicker.service.j2').render(
        unit=paths.unit,
        slug=paths.slug,
        code=paths.code,
        charm_folder=charm_folder,
        python=python,
        runs_code=needs.runs_code,
        closed=closed,
        variables={**variables, **sandbox},
        orphaned=EXIT_STATUS,
        start_timeout=START_TIMEOUT,
    )


def _specifiers(value: object) -> str:
    """Escape a value that systemd takes whole."""
    text = str(value)
    if not text.isprintable():
        raise ValueError(f'cannot put {text!r} in a unit file')
    return text.replace('%', '%%')


def _path(value: object) -> str:
    """Quote one item of a list."""
    return '"{}"'.format(_specifiers(value).replace('\\', '\\\\').replace('"', '\\"'))


def _word(value: object) -> str:
    """Quote one word of a command line."""
    return _path(value).replace('$', '$$')
