#!/usr/bin/env python3
import json
import os
import time

import ops

import kicker


class Kicked(ops.CharmBase):
    def __init__(self, framework):
        super().__init__(framework)
        # Not from the config, since `config-get` would be a process that the bare charm lacks.
        with open(f'/run/bench/{self.app.name}/watches.json') as file:
            watches = {
                name: getattr(kicker, kind)(of, **dict(*options))
                for name, kind, of, *options in json.load(file)
            }
        self.kicker = kicker.Kicker(self, watches)
        framework.observe(self.on.collect_unit_status, self._on_collect_status)
        if after := os.environ.get('TIMER'):
            print(time.time() + float(after))
            self.kicker.schedule('timer', after=float(after))

    def _on_collect_status(self, event):
        event.add_status(ops.ActiveStatus('on' if self.kicker['switch'] else 'off'))


if __name__ == '__main__':
    ops.main(Kicked)
