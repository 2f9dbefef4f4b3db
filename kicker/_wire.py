"""What a kick's dispatch prints, and the daemon reads back from `juju-exec`."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

# ops finds the event of a dispatch by this name on `charm.on`.
EVENT = 'kicker_kick'
DISPATCH_PATH = f'hooks/{EVENT}'

# `kick.sh` knows these too.
ACKNOWLEDGED = 'kicker-acknowledged: '
FAILED = 'kicker-failed: '
HELD = 'kicker-held: '
REMARK = 'kicker-remark: '

# In a subordinate's snapshot, the reading of whether kicks reach its principal. No Kicker can
# have this key.
DELIVERY = '~/delivery'
NO_HOOK = 'the charm has neither dispatch nor hooks/update-status'


def acknowledgement(snapshot: Mapping[str, Any]) -> str:
    notices = {key: notice['times'] for key, notice in snapshot['notices'].items()}
    return ACKNOWLEDGED + json.dumps({'generation': snapshot['generation'], 'notices': notices})


def remarks(output: str) -> frozenset[str]:
    lines = output.split('\n')
    return frozenset(line.removeprefix(REMARK) for line in lines if line.startswith(REMARK))


def find(prefix: str, output: str) -> str | None:
    """Return the rest of the last line that starts with the prefix."""
    for line in reversed(output.split('\n')):
        if line.startswith(prefix):
            return line.removeprefix(prefix)
    return None
