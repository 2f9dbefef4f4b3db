"""Works out which unit a command is for."""

from __future__ import annotations

import os
from argparse import Namespace
from pathlib import Path

from .._paths import Paths
from .errors import CommandError


def choose(options: Namespace) -> Paths:
    """Like `find`, for a command that needs root."""
    paths = find(options)
    if not is_readable(paths):
        raise CommandError(f"cannot read the files of {paths.unit}, which are root's; use sudo")
    return paths


def find(options: Namespace) -> Paths:
    """Return the unit that was named, or whose hook this is, or the machine's only one."""
    installed = Paths.installed(options.root)
    if not installed:
        raise CommandError(
            'cannot find a kicker service on this machine; '
            'a charm that creates a Kicker installs one in its first hook'
        )
    wanted = os.environ.get('JUJU_UNIT_NAME') or None if options.unit is None else options.unit
    matches = [paths for paths in installed if wanted is None or wanted in _names(paths)]
    choices = ' or '.join(f'--unit {paths.unit}' for paths in matches or installed)
    if not matches:
        raise CommandError(f'cannot find a kicker service for {wanted!r}; pass {choices}')
    if len(matches) > 1:
        raise CommandError(f'cannot tell which unit is meant; pass {choices}')
    return matches[0]


def is_readable(paths: Paths) -> bool:
    return os.access(paths.state_folder, os.R_OK | os.X_OK)


def hand_over(paths: Paths, package: str, options: Namespace, *arguments: str) -> None:
    """The machine's command may be another unit's. Run this unit's, if that has the package."""
    is_own = paths.code.resolve() in Path(__file__).resolve().parents
    if (paths.code / package).is_dir() and not is_own:
        shared = ['--unit', paths.unit, '--format', options.format]
        os.execvp('sh', ['sh', paths.code / 'kicker-command', *arguments, *shared])


def refuse_to_wait_in_hook() -> None:
    if os.environ.get('JUJU_CONTEXT_ID'):
        raise CommandError(
            'cannot wait for a kick inside a hook, an action or "juju exec", '
            'which holds the machine lock that the kick needs; leave out --wait'
        )


def _names(paths: Paths) -> set[str]:
    return {paths.unit, paths.unit.partition('/')[0], paths.slug}
