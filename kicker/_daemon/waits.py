"""Answers a hook or a command that waits for a watch."""

from __future__ import annotations

import asyncio

from .. import _reading
from .._protocol.messages import WaitAnswer, WaitRequest
from .._reading import Reading
from .watch_set import WatchSet

_NOT_RUN = Reading('unknown', 'the daemon does not run this watch')
# How often a sender may ask about a watch that only a hook can bring to life.
_IDLE_GAP = 0.1


async def serve(watches: WatchSet, request: WaitRequest) -> WaitAnswer:
    entry, seen = watches.entries.get(request['watch']), request['seen']
    if entry and request['definition'] not in (None, entry.digest):
        entry = None
    if not (entry and entry.running):
        await asyncio.sleep(min(request['limit'], _IDLE_GAP) if seen else 0)
        return {'reading': _reading.to_json(entry.reading if entry else _NOT_RUN)}
    if seen is None or _reading.from_json(seen) == entry.reading:
        # The first probe ignores the threshold, which would pass off an old reading as new.
        probed = asyncio.ensure_future(
            entry.running.next_report(request['waited'], request['period'])
            if seen
            else entry.running.check()
        )
        await asyncio.wait([probed], timeout=request['limit'])
        is_late = probed.cancel()
        if watches.entries.get(request['watch']) is not entry or (is_late and seen is None):
            return {'reading': None}
    return {'reading': _reading.to_json(entry.reading)}
