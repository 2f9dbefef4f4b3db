"""Record which unit owns this machine's k8s snap.

No lock is needed, since Juju runs one hook at a time on a machine.
"""

from __future__ import annotations

import json
import pathlib
from typing import NamedTuple

from . import host

RECORD = pathlib.Path('/var/lib/cluster-kicker.json')
AGENTS = pathlib.Path('/var/lib/juju/agents')


class Owner(NamedTuple):
    unit: str = ''
    installed_snap: bool = False
    """Whether the charm put the snap here, and so may remove it."""

    def excludes(self, unit: str) -> bool:
        """Whether another unit owns the snap. One removed with no hook leaves a stale record."""
        agent = AGENTS / f'unit-{self.unit.replace("/", "-")}'
        return self.unit not in ('', unit) and agent.exists()


def read() -> Owner:
    try:
        record = json.loads(RECORD.read_text())
        return Owner(record['unit'], record['installed-snap'])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return Owner()


def write(owner: Owner) -> None:
    record = {'unit': owner.unit, 'installed-snap': owner.installed_snap}
    host.write_file(RECORD, json.dumps(record))


def release() -> None:
    RECORD.unlink(missing_ok=True)
