"""Looks up host names, and tells a silent DNS server from a silent workload."""

from __future__ import annotations

import functools
import socket
from typing import Any

from ..base import Caller, ProbeError, cause

# A lookup that hangs ends in EAI_AGAIN, during some probes and not others. Both must read alike.
_NO_ANSWER = 'temporary failure in name resolution'


class NameLookupError(ProbeError):
    """There is no address, so the server was not asked."""

    def __init__(self, name: str, why: str = _NO_ANSWER) -> None:
        super().__init__(f'cannot look up {name}: {why}')


class Resolver:
    """Makes one watch's lookups."""

    def __init__(self, host: Caller) -> None:
        self._host = host
        self.unanswered: list[str] = []
        """The names that this probe waits for, or waited for when it was cancelled."""
        self.running: set[str] = set()
        """The names that hold a thread, which may be from an earlier probe."""

    def begin_probe(self) -> None:
        self.unanswered = []

    async def addresses(self, name: str, port: int) -> list[tuple[int, Any]]:
        """Return each family and socket address. An IP address needs no thread."""
        look_up = functools.partial(socket.getaddrinfo, name, port, type=socket.SOCK_STREAM)

        def in_thread() -> list[Any]:
            self.running.add(name)
            try:
                return look_up()
            finally:
                self.running.discard(name)

        unanswered = self.unanswered
        unanswered.append(name)
        try:
            try:
                found = look_up(flags=socket.AI_NUMERICHOST)
            except socket.gaierror:
                found = await self._host.in_thread(name, in_thread)
        except (OSError, UnicodeError) as error:
            unanswered.remove(name)
            raise NameLookupError(name, _why(error)) from None
        unanswered.remove(name)
        return [(family, address) for family, *_, address in found]

    def blame(self, error: Exception) -> Exception:
        """Return the error, unless it is a timeout that came while a lookup was unanswered."""
        if isinstance(error, TimeoutError) and self.unanswered:
            return NameLookupError(self.unanswered[0])
        return error


def _why(error: OSError | UnicodeError) -> str:
    if isinstance(error, UnicodeError):
        return 'not a valid host name'
    return _NO_ANSWER if error.errno == socket.EAI_AGAIN else cause(error)
