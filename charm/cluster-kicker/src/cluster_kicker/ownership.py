"""Record which unit owns this machine's k8s snap.

No lock is needed, since Juju runs one hook at a time on a machine.
"""

from __future__ import annotations

import json
import pathlib
from typing import NamedTuple

from . import machine

RECORD = pathlib.Path('/var/lib/cluster-kicker.json')
AGENTS = pathlib.Path('/var/lib/juju/agents')


class Owner(NamedTuple):
    unit: str = ''
    installed_snap: bool = False
    """Whether the charm put the snap here, and so may remove it."""

    @property
    def exists(self) -> bool:
        """Whether the unit still exists. One removed without a `remove` hook leaves its record."""
        return bool(self.unit) and (AGENTS / f'unit-{self.unit.replace("/", "-")}').exists()


def read() -> Owner:
    try:
        record = json.loads(RECORD.read_text())
        return Owner(record['unit'], record['installed-snap'])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return Owner()


def write(owner: Owner) -> None:
    record = {'unit': owner.unit, 'installed-snap': owner.installed_snap}
    machine.write_file(RECORD, json.dumps(record))


def release() -> None:
    RECORD.unlink(missing_ok=True)
