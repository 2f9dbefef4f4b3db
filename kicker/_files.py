"""Files that are replaced atomically and carry a format version."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._json import Json

FORMAT = 1


class UnreadableError(Exception):
    """A file exists, but is damaged or in a format that this version does not know."""


# What loading a damaged file, and then using its fields, can raise.
DAMAGE = (UnreadableError, LookupError, TypeError, ValueError, AttributeError)


def replace(path: Path, content: str | bytes, *, mode: int = 0o600) -> None:
    """Put the content in place whole, or leave what was there."""
    draft = path.with_name(f'.{path.name}.draft')
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), 'wb') as file:
            os.fchmod(file.fileno(), mode)
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError:
        draft.unlink(missing_ok=True)
        raise
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def save(path: Path, content: Mapping[str, object]) -> None:
    """Store JSON that only its owner can read."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    replace(path, json.dumps({'format': FORMAT, **content}))


def load(path: Path) -> dict[str, Any] | None:
    """Return what `save` stored, or None if there is no such file."""
    try:
        content: Json = json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise UnreadableError(f'cannot read {path}: {error}') from error
    fields = content if isinstance(content, dict) else {}
    if (found := fields.pop('format', None)) != FORMAT:
        raise UnreadableError(f'cannot read {path}: its format is {found!r}, not {FORMAT}')
    return fields


def load_if_readable(path: Path) -> dict[str, Any] | None:
    """Like `load`, for files that their reader can make again."""
    try:
        return load(path)
    except UnreadableError:
        return None


def identity(path: Path) -> tuple[int, int] | None:
    """Return something that differs once the file is replaced, or None if it is absent."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns
