"""One Workload watch's part of a note that all of them share.

Watches with different options learn different things. But a watch has no name that outlasts a
change of its options, so one that has no part yet begins with what the others have learnt.
"""

from __future__ import annotations

import asyncio
from typing import Any

from ...base import Host
from ...notes import Note


class _Shared:
    def __init__(self) -> None:
        self.notes: dict[bool, Note] = {}
        self.users: list[str] = []
        self.lock = asyncio.Lock()


class OwnNote:
    def __init__(self, host: Host, key: str, *, until_reboot: bool = False) -> None:
        self._shared, self._key = host.shared(_Shared), key
        if until_reboot not in self._shared.notes:
            self._shared.notes[until_reboot] = Note(host, 'vitals', until_reboot=until_reboot)
        self._note = self._shared.notes[until_reboot]
        self._shared.users.append(key)
        host.on_close(lambda: self._shared.users.remove(key))

    @property
    def saved(self) -> dict[str, Any]:
        return self._parts().get(self._key, {})

    def to_restore(self) -> list[dict[str, Any]]:
        parts = self._parts()
        return [parts[self._key]] if self._key in parts else list(parts.values())

    async def save(self, content: dict[str, Any]) -> None:
        async with self._shared.lock:
            parts = {key: part for key, part in self._parts().items() if key in self._shared.users}
            parts[self._key] = content
            await self._note.save({'watches': parts} if any(parts.values()) else {})

    def _parts(self) -> dict[str, dict[str, Any]]:
        """An earlier release kept one part, with no key."""
        saved = self._note.saved
        try:
            return {key: dict(part) for key, part in saved.get('watches', {'': saved}).items()}
        except (TypeError, ValueError, AttributeError):  # What was damaged is learnt again.
            return {}
