"""Decides whether an accept queue stands still. No I/O.

Its length proves nothing, since a busy server's queue may always be full. The proof is that all
the clients that were in it some seconds ago still are.
"""

from __future__ import annotations

import math

from ...network.sock_diag import Clients

# Most clients are accepted before a second look at the length, which costs far less than a list.
SECOND_LOOK = 0.25
STUCK_AFTER = 3.0
# For a worker that a client holds, and for clients that cannot be told apart.
STUCK_UNPROVEN_AFTER = 30.0
_RECHECK = 1.0


class Queue:
    """A queue that has had clients in it at each look, and has never been seen to shorten."""

    def __init__(self, now: float, *, is_stuck: bool = False) -> None:
        self.is_stuck = is_stuck
        self.list_at = now + SECOND_LOOK
        """When `take` should be given a list of the clients."""
        self.length = 0
        self._clients: Clients | None = None
        self._still_since = self._proven_since = math.inf
        self._was_still = False

    def take(self, clients: Clients, now: float) -> None:
        before, self._clients, self.list_at = self._clients, clients, now + _RECHECK
        if before is None or _has_moved(before, clients):
            self.is_stuck = self.is_stuck and before is None
            self._still_since, self._proven_since, self._was_still = now, now, False
            return
        if clients.is_held_by_client or not before.waiting & clients.waiting:
            self._proven_since = now
        stuck_at = min(self._proven_since + STUCK_AFTER, self._still_since + STUCK_UNPROVEN_AFTER)
        # Between just two lists, the whole machine may have been paused.
        self.is_stuck |= self._was_still and now >= stuck_at
        self._was_still = True


def _has_moved(before: Clients, after: Clients) -> bool:
    if before.accepted is not None and after.accepted and after.accepted - before.accepted:
        return True
    # A client that resets is no longer listed, but keeps its place.
    return len(before.waiting - after.waiting) > max(0, after.departed - before.departed)
