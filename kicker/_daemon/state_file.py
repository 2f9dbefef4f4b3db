"""A file of the daemon's state, which is written only when its content has changed."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from .. import _files
from .._text import describe

logger = logging.getLogger(__name__)


class StateFile:
    def __init__(
        self,
        path: Path,
        what: str,
        *,
        restore: Callable[[Any], None],
        content: Callable[[], Mapping[str, object]],
        version: Callable[[], object],
    ) -> None:
        """Load the file. `version` returns a value that changes whenever `content` does."""
        self._path, self._what, self._content, self._version = path, what, content, version
        self._failing = False
        try:
            if stored := _files.load(path):
                restore(stored)
        except _files.DAMAGE as error:
            set_aside(path, error)
        self._saved = version()

    def save(self) -> bool:
        """Say whether the file is up to date. On a full disk its content is kept in memory."""
        try:
            if (version := self._version()) != self._saved:
                _files.save(self._path, self._content())
                self._saved = version
        except OSError as error:
            if not self._failing:
                logger.error('Cannot save %s, which a restart would lose: %s', self._what, error)
            self._failing = True
        else:
            self._failing = False
        return not self._failing


def set_aside(path: Path, error: Exception) -> None:
    aside = path.with_name(f'unreadable-{path.name}')
    logger.error('Going on without %s, which is kept as %s: %s', path, aside, describe(error))
    with contextlib.suppress(OSError):
        path.replace(aside)
