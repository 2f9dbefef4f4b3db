"""What a kick's dispatch prints, and the daemon reads back from `juju-exec`."""

from __future__ import annotations

import json
import zlib
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from .messages import Snapshot

# ops finds the event of a dispatch by this name on `charm.on`.
EVENT = 'kicker_kick'
DISPATCH_PATH = f'hooks/{EVENT}'

# `kick.sh` knows these too.
ACKNOWLEDGED = 'kicker-acknowledged: '
FAILED = 'kicker-failed: '
HELD = 'kicker-held: '
FLAG = 'kicker-flag: '

# Why a principal's kicks are held, when waiting will not help.
NO_HOOK = 'the charm has neither dispatch nor hooks/update-status'


class UnitStatus(NamedTuple):
    """The workload status that a kick left."""

    name: str
    message_digest: int
    """Enough to tell a change, where the message may be long or hold anything."""

    @classmethod
    def of(cls, name: str, message: str) -> UnitStatus:
        return cls(name, zlib.crc32(ascii(message).encode()))


def acknowledgement(snapshot: Snapshot, status: UnitStatus | None = None) -> str:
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
