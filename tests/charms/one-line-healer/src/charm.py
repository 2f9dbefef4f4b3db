#!/usr/bin/env python3
import pathlib
import subprocess

import ops

import kicker

SERVICE = '[Service]\nExecStart=sleep infinity\n[Install]\nWantedBy=multi-user.target\n'


def systemctl(verb):
    subprocess.run(['systemctl', verb, 'web'], check=True)


class OneLineHealer(ops.CharmBase):
    def __init__(self, framework):
        super().__init__(framework)
        kicks = kicker.Kicker(self, {'workload': kicker.Workload()}, update_status=True)
        framework.observe(self.on.install, self._on_install)
        framework.observe(self.on.start, self._on_start)
        framework.observe(self.on.config_changed, self._on_config_changed)
        framework.observe(self.on['stop'].action, self._stop)
        framework.observe(kicks.on.notice, self._stop)
        framework.observe(self.on.update_status, self._on_update_status)

    def _on_install(self, _):
        pathlib.Path('/etc/systemd/system/web.service').write_text(SERVICE)
        if self.config['enable']:
            systemctl('enable')

    def _on_start(self, event):
        if self.config['defer-start']:
            self.unit.status = ops.WaitingStatus('start is deferred')
            event.defer()
        else:
            self.unit.status = ops.WaitingStatus('web is not started yet')

    def _on_config_changed(self, event):
        if self.config['stop']:
            self._stop(event)

    def _stop(self, _):
        systemctl('stop')
        self.unit.status = ops.MaintenanceStatus('web is stopped')

    def _on_update_status(self, _):
        systemctl('start')
        self.unit.status = ops.ActiveStatus('web is up')


if __name__ == '__main__':
    ops.main(OneLineHealer)
