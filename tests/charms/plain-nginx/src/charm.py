#!/usr/bin/env python3
import http.client

import ops


class PlainNginx(ops.CharmBase):
    def __init__(self, framework):
        super().__init__(framework)
        framework.observe(self.on.start, self._on_update_status)
        framework.observe(self.on.update_status, self._on_update_status)

    def _on_update_status(self, _):
        server = http.client.HTTPConnection('127.0.0.1', timeout=5)
        try:
            server.request('GET', '/')
            server.getresponse()
        except OSError:
            self.unit.status = ops.BlockedStatus('nginx is down')
        else:
            self.unit.status = ops.ActiveStatus('nginx is up')


if __name__ == '__main__':
    ops.main(PlainNginx)
