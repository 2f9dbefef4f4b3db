"""A service such as chrony is the machine's own, except under the charm that is named after it."""

from __future__ import annotations

import contextlib
import re

import ops

import kicker


class PrincipalCharm(ops.Object):
    _stored = ops.StoredState()

    def __init__(self, charm: ops.CharmBase, unit: str) -> None:
        super().__init__(charm, 'principal-charm')
        self._stored.set_default(name='')
        agent = charm.charm_dir.absolute().parent.parent / f'unit-{unit.replace("/", "-")}'
        # The last name stands while a refresh replaces the file.
        with contextlib.suppress(OSError):
            metadata = (agent / 'charm/metadata.yaml').read_text(errors='replace')
            if name := re.search(r'^"?name"?: *["\']?([a-z0-9-]+)', metadata, re.MULTILINE):
                self._stored.name = name[1]

    def included_in(self, workload: kicker.Workload) -> kicker.Workload:
        if not (name := str(self._stored.name)):
            return workload
        with contextlib.suppress(ValueError):  # The option may have taken all the room.
            return kicker.Workload(include=[*workload.include, name], ignore=workload.ignore)
        return workload
