#!/usr/bin/env python3
import subprocess

import ops

QUERY = ['psql', '--no-psqlrc', '--command', 'SELECT 1']


class PlainPostgresql(ops.CharmBase):
    def __init__(self, framework):
        super().__init__(framework)
        framework.observe(self.on.start, self._on_update_status)
        framework.observe(self.on.update_status, self._on_update_status)

    def _on_update_status(self, _):
        if subprocess.run(QUERY, user='postgres', cwd='/', capture_output=True).returncode:
            status = ops.BlockedStatus('postgresql is down')
        else:
            status = ops.ActiveStatus('postgresql is up')
        # Like many charms, it reads its status first, and sets none when nothing has changed.
        if self.unit.status != status:
            self.unit.status = status


if __name__ == '__main__':
    ops.main(PlainPostgresql)
