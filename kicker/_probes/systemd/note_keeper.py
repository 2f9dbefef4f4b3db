"""Keeps a note up to date, for code that signals call and that so cannot wait."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any

from ..base import Host
from ..notes import Note


class NoteKeeper:
    def __init__(self, host: Host, note: Note, content: Callable[[], dict[str, Any]]) -> None:
        self._host, self._note, self._content = host, note, content
        self._saving: asyncio.Task[None] | None = None

    def update(self) -> None:
        """After a write that failed, the next call tries again."""
        if (not self._saving or self._saving.done()) and self._content() != self._note.saved:
            self._saving = self._host.spawn(self._save())

    async def _save(self) -> None:
        saved = None
        while (content := self._content()) != saved:
            await self._note.save(saved := content)
