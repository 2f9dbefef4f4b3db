#!/usr/bin/env python3
import pathlib
import subprocess
import time
import urllib.request

import ops
import tenacity

import kicker

PORT = 8123
URL = f'http://127.0.0.1:{PORT}/'
TIMES = pathlib.Path('/run/bench/waiting')


def answers():
    try:
        urllib.request.urlopen(URL, timeout=3).close()
    except OSError:
        return False
    return True


class Waiting(ops.CharmBase):
    def __init__(self, framework):
        super().__init__(framework)
        # Under the other ways, the watch would be the first to ask the server.
        is_watching = self.config['way'] in ('wait', 'defer')
        self.kicker = kicker.Kicker(self, {'web': kicker.HTTP(URL)} if is_watching else {})
        framework.observe(self.on.config_changed, self._on_config_changed)

    def _on_config_changed(self, event):
        way, delay = self.config['way'], self.config['delay']
        self.unit.status = ops.ActiveStatus()
        if way and not TIMES.exists():
            TIMES.mkdir(parents=True)
            server = ['python3', '/opt/bench/slow_server.py', str(PORT), str(delay), TIMES]
            subprocess.run(['systemd-run', '--quiet', '--unit=slow-server', *server], check=True)
        if way == 'wait':
            self.kicker.wait('web', timeout=60)
        elif way == 'tenacity':
            again = tenacity.retry_if_result(lambda result: not result)
            tenacity.Retrying(wait=tenacity.wait_fixed(1), retry=again)(answers)
        elif way == 'defer' and not self.kicker.check('web'):
            self.kicker.defer(event, until='web')
        elif way == 'plain-defer' and not answers():
            event.defer()
        if way and not event.deferred:
            (TIMES / 'went-on').write_text(str(time.time()))


if __name__ == '__main__':
    ops.main(Waiting)
