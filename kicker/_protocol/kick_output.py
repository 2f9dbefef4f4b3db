"""What a kick's dispatch prints, and the daemon reads back from `juju-exec`."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .messages import Snapshot

# ops finds the event of a dispatch by this name on `charm.on`.
EVENT = 'kicker_kick'
DISPATCH_PATH = f'hooks/{EVENT}'

# The kick's shell knows these too.
BEGAN = 'kicker-began: '
ACKNOWLEDGED = 'kicker-acknowledged: '
FAILED = 'kicker-failed: '
HELD = 'kicker-held: '
REFUSED = 'kicker-refused: '
FLAG = 'kicker-flag: '
DEFERRED = 'kicker-deferred: '
DEFERRED_ONLY = 'kicker-deferred-only'

HOOK_ERROR = 'the unit is in hook error'

# Why a principal's kicks are held, when waiting will not help.
NO_HOOK = 'the charm has neither dispatch nor hooks/update-status'


def acknowledgement(snapshot: Snapshot, status: str | None = None) -> str:
    notices = {key: notice['times'] for key, notice in snapshot['notices'].items()}
    fields = {'generation': snapshot['generation'], 'notices': notices}
    return ACKNOWLEDGED + json.dumps({**fields, 'status': status} if status else fields)


def flags(output: str) -> frozenset[str]:
    lines = output.split('\n')
    return frozenset(line.removeprefix(FLAG) for line in lines if line.startswith(FLAG))


def find(prefix: str, output: str) -> str | None:
    """Return the rest of the last line that starts with the prefix."""
    for line in reversed(output.split('\n')):
        if line.startswith(prefix):
            return line.removeprefix(prefix)
    return None
