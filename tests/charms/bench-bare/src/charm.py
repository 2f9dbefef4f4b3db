#!/usr/bin/env python3
import os

import ops


class Bare(ops.CharmBase):
    def __init__(self, framework):
        super().__init__(framework)
        framework.observe(self.on.collect_unit_status, self._on_collect_status)

    def _on_collect_status(self, event):
        on = os.path.exists(f'/run/bench/{self.app.name}/switch')
        event.add_status(ops.ActiveStatus('on' if on else 'off'))


if __name__ == '__main__':
    ops.main(Bare)
