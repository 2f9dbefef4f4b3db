"""Renders the systemd units."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import jinja2

from .._daemon.orphan import EXIT_STATUS
from .._openings import CLOSED_VARIABLE, OPENINGS, SANDBOX_VARIABLE, SUPERVISOR_VARIABLE
from .._paths import Paths
from .receipt import Needs
from .systemctl import START_TIMEOUT

_TEMPLATES = Path(__file__).parent.parent / '_templates'


def render(paths: Paths, *, charm_folder: Path, python: str, needs: Needs) -> str:
    """Return the daemon's unit."""
    opened = {*needs.openings, *(opening for _, opening in needs.links)}
    closed = sorted(OPENINGS - opened)
    variables = {SANDBOX_VARIABLE: '1', CLOSED_VARIABLE: ' '.join(closed)}
    return _render(
        'kicker.service.j2',
        paths,
        python=python,
        variables=variables | {SUPERVISOR_VARIABLE: str(paths.programs_socket)},
        charm_folder=charm_folder,
        runs_code=needs.runs_code,
        closed=closed,
        orphaned=EXIT_STATUS,
        start_timeout=START_TIMEOUT,
    )


def render_programs(paths: Paths, *, python: str, variables: Mapping[str, str]) -> str:
    """Return the unit that runs the daemon's programs."""
    return _render(
        'kicker-programs.service.j2',
        paths,
        python=python,
        variables=variables,
        supervisor=paths.code / 'kicker/_probes/programs/supervisor.py',
    )


def _render(template: str, paths: Paths, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(specifiers=_specifiers, path=_path, word=_word)
    return environment.get_template(template).render(
        unit=paths.unit, slug=paths.slug, code=paths.code, paths=paths, **values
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
