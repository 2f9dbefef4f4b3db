#!/usr/bin/env python3
import pathlib
import socket
import subprocess

import ops

import kicker

SERVICE = r"""
[Service]
ExecStart=sh -c 'until [ -e /run/warm ]; do sleep 0.1; done; \
  exec python3 -m http.server -b 127.0.0.1'
[Install]
WantedBy=multi-user.target
"""


class OneLine(ops.CharmBase):
    def __init__(self, framework):
        super().__init__(framework)
        kicker.Kicker(self, {'workload': kicker.Workload()}, update_status=True)
        framework.observe(self.on.install, self._on_install)
        framework.observe(self.on.update_status, self._on_update_status)

    def _on_install(self, _):
        pathlib.Path('/etc/systemd/system/web.service').write_text(SERVICE)
        subprocess.run(['systemctl', 'enable', '--now', 'web'], check=True)

    def _on_update_status(self, _):
        try:
            socket.create_connection(('127.0.0.1', 8000), timeout=2).close()
        except OSError:
            self.unit.status = ops.WaitingStatus('the server does not answer')
        else:
            self.unit.status = ops.ActiveStatus('serving')


if __name__ == '__main__':
    ops.main(OneLine)
