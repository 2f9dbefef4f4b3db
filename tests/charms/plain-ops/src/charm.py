#!/usr/bin/env python3
import shutil
import subprocess

import ops


class PlainOps(ops.CharmBase):
    def __init__(self, framework):
        super().__init__(framework)
        framework.observe(self.on.install, self._on_install)
        framework.observe(self.on.start, self._on_update_status)
        framework.observe(self.on.update_status, self._on_update_status)

    def _on_install(self, _):
        if not shutil.which('nginx'):
            subprocess.run(['apt-get', 'install', '--yes', 'nginx-light'], check=True)
        subprocess.run(['systemctl', 'enable', '--now', 'nginx'], check=True)

    def _on_update_status(self, _):
        if subprocess.run(['systemctl', 'is-active', '--quiet', 'nginx']).returncode:
            self.unit.status = ops.BlockedStatus('nginx is down')
        else:
            self.unit.status = ops.ActiveStatus('nginx is up')


if __name__ == '__main__':
    ops.main(PlainOps)
