#!/usr/bin/env python3
"""Takes the place of charm.py in the revision that does not have the library."""

import time

import dispatch_log
import ops


class Subject(ops.CharmBase):
    def __init__(self, framework: ops.Framework) -> None:
        super().__init__(framework)
        framework.observe(self.on.collect_unit_status, self._on_collect_status)

    def _on_collect_status(self, event: ops.CollectStatusEvent) -> None:
        event.add_status(ops.ActiveStatus('without the library'))
        dispatch_log.write(ended=time.time(), nonce=self.config['nonce'])


if __name__ == '__main__':
    ops.main(Subject)
