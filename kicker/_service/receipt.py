"""Tells, without starting a process, whether the installed service is the one that is wanted."""

from __future__ import annotations

import contextlib
import marshal
import os
import sys
import zlib
from pathlib import Path
from typing import Any, NamedTuple

from .. import _files, _phase
from .._paths import Paths

_PACKAGE = os.path.dirname(os.path.dirname(__file__))

_File = tuple[str, int, int]  # Its path within a folder, size and time of change.


class Needs(NamedTuple):
    """What the watches ask of the service."""

    runs_code: bool = False
    """Whether there is a second service, for programs."""
    charm_code: bool = False
    openings: tuple[str, ...] = ()
    """What the sandbox must not hide, by the watches' kinds and the text of their paths."""
    links: tuple[tuple[str, str], ...] = ()
    """Paths whose links the daemon found to need an opening, each with that opening."""
    permits: tuple[str, ...] = ()
    """The programs that may run. They change with no restart, so no receipt holds any."""

    @classmethod
    def from_json(cls, fields: list[Any]) -> Needs:
        runs_code, charm_code, openings, links, _ = cls(*fields)
        return cls(runs_code, charm_code, tuple(openings), tuple((a, b) for a, b in links))


class Receipt(NamedTuple):
    """Written last, so that an install that was cut short is done again.

    It tells what the install meant to leave, so damage done meanwhile is repaired too.
    """

    needs: Needs
    code: int
    copied: list[str]
    unit_file: int
    has_command: bool

    @classmethod
    def load(cls, paths: Paths) -> Receipt | None:
        fields: Any = _files.load_if_readable(paths.receipt)
        try:
            return cls(Needs.from_json(fields.pop('needs')), **fields)
        except _files.DAMAGE:
            return None

    def save(self, paths: Paths) -> None:
        _files.save(paths.receipt, self._asdict())


def is_current(paths: Paths, charm_folder: Path, needs: Needs, *, any_code: bool = False) -> bool:
    """With `any_code`, a whole copy will do even if the charm's files have changed since."""
    receipt, library = Receipt.load(paths), _files_under(_PACKAGE)
    return (
        receipt is not None
        and receipt.needs == needs
        and (any_code or receipt.code == _fingerprint(library, charm_folder, needs))
        and receipt.unit_file == _checksum(_unit_files(paths, needs))
        and receipt.has_command == paths.command.exists()
        and paths.boot_link.is_symlink()
        and _is_whole(paths.code, library, receipt.copied)
    )


def _unit_files(paths: Paths, needs: Needs) -> list[Path]:
    return [paths.unit_file, paths.programs_unit_file] if needs.runs_code else [paths.unit_file]


def fingerprint(charm_folder: Path, needs: Needs) -> int:
    """Describe the charm's code as it is now."""
    return _fingerprint(_files_under(_PACKAGE), charm_folder, needs)


def python() -> str:
    """Return the machine's interpreter behind the link in the charm's venv."""
    return os.path.realpath(sys.executable)


def _fingerprint(library: list[_File], charm_folder: Path, needs: Needs) -> int:
    folders = [charm_folder / 'src', charm_folder / 'lib'] if needs.charm_code else []
    files = library + [file for folder in folders for file in _files_under(str(folder))]
    facts = (python(), str(charm_folder), _phase.charm_url(charm_folder), sorted(files))
    # Version 2 is the last whose bytes depend on the values alone.
    return zlib.crc32(marshal.dumps(facts, 2))


def _checksum(files: list[Path]) -> int | None:
    try:
        return zlib.crc32(b''.join(map(Path.read_bytes, files)))
    except OSError:
        return None


def _is_whole(copy: Path, library: list[_File], copied: list[str]) -> bool:
    """Check every file: a daemon starts without the modules that its watches import later."""
    wanted = {(name, size) for name, size, _ in library}
    found = {(name, size) for name, size, _ in _files_under(str(copy / 'kicker'))}
    return wanted <= found and all((copy / name).exists() for name in copied)


def _files_under(folder: str, prefix: str = '') -> list[_File]:
    files: list[_File] = []
    with contextlib.suppress(OSError):
        # Every hook does this, and by descriptor the kernel need not resolve each whole path.
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for entry in list(os.scandir(descriptor)):
                try:
                    if entry.is_file():
                        status = entry.stat()
                        files.append((prefix + entry.name, status.st_size, status.st_mtime_ns))
                    elif entry.is_dir() and entry.name != '__pycache__':
                        files += _files_under(f'{folder}/{entry.name}', f'{prefix}{entry.name}/')
                except OSError:
                    continue  # A link that loops, or a file that has just gone.
        finally:
            os.close(descriptor)
    return files
