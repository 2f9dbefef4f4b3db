#!/usr/bin/env python3
import ops

import kicker


class Lamp(ops.CharmBase):
    def __init__(self, framework):
        super().__init__(framework)
        self.kicker = kicker.Kicker(self, {'switch': kicker.File('/srv/switch')})
        framework.observe(self.on.collect_unit_status, self._on_collect_status)

    def _on_collect_status(self, event):
        switch = self.kicker['switch']
        event.add_status(ops.ActiveStatus() if switch else ops.WaitingStatus(switch.reason))


if __name__ == '__main__':
    ops.main(Lamp)
