"""Tells, without starting a process, whether the installed service is the one that is wanted."""

from __future__ import annotations

import os
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .. import _files, _phase
from .._paths import Paths

_PACKAGE = os.path.dirname(os.path.dirname(__file__))


class Needs(NamedTuple):
    """What the watches ask of the service."""

    runs_code: bool = False
    charm_code: bool = False


class Receipt(NamedTuple):
    """Written last, so that an install that was cut short is done again."""

    needs: Needs
    code: int
    unit_file: int
    has_command: bool

    @classmethod
    def take(cls, paths: Paths, charm_folder: Path, needs: Needs) -> Receipt:
        """Describe the charm's code, the daemon's copy of it and the unit file as they are now."""
        folders = [_PACKAGE, str(paths.code / 'kicker')]
        if needs.charm_code:
            folders += [str(charm_folder / 'src'), str(charm_folder / 'lib')]
        files = sorted(file for folder in folders for file in _files_under(folder))
        # A daemon starts without its dependencies, since only its watches import them.
        packages = sorted(file.parent.name for file in paths.code.glob('*/__init__.py'))
        facts = (python(), str(charm_folder), _phase.charm_url(charm_folder), files, packages)
        try:
            unit_file = zlib.crc32(paths.unit_file.read_bytes())
        except OSError:
            unit_file = -1
        return cls(needs, zlib.crc32(ascii(facts).encode()), unit_file, paths.command.exists())

    @classmethod
    def load(cls, paths: Paths) -> Receipt | None:
        fields: Any = _files.load_if_readable(paths.receipt)
        try:
            return cls(**{**fields, 'needs': Needs(*fields['needs'])})
        except (KeyError, TypeError):
            return None

    def save(self, paths: Paths) -> None:
        _files.save(paths.receipt, self._asdict())


def is_current(paths: Paths, charm_folder: Path, needs: Needs) -> bool:
    is_enabled = paths.boot_link.is_symlink()
    return is_enabled and Receipt.load(paths) == Receipt.take(paths, charm_folder, needs)


def python() -> str:
    """Return the machine's interpreter behind the link in the charm's venv."""
    return os.path.realpath(sys.executable)


def _files_under(folder: str) -> Iterator[tuple[str, int, int]]:
    try:
        entries = list(os.scandir(folder))
    except OSError:
        return
    for entry in entries:
        if entry.is_dir():
            if entry.name != '__pycache__':
                yield from _files_under(entry.path)
        elif entry.is_file():
            status = entry.stat()
            yield entry.name, status.st_size, status.st_mtime_ns
