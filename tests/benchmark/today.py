"""What charms do without the library: a poller of their own, or a systemd timer."""

from __future__ import annotations

import time
from collections.abc import Iterator
from statistics import median

from tests.benchmark.lab import Lab, switch_file, unit_of
from tests.benchmark.race import Flip, Switch
from tests.benchmark.results import Row

PERIOD = 30
# Each change is seen before the next is made, and comes later in the period than the one before.
_SPACING = PERIOD + 1.0

_START_TIMER = f"""
systemd-run --quiet --unit=timer --on-active=1 --on-unit-active={PERIOD} \
  --timer-property=AccuracySec=1ms \
  /usr/bin/juju-exec -u timer/0 'JUJU_DISPATCH_PATH=hooks/update-status ./dispatch'
"""


class Today:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._switches = {
            f'a {PERIOD} s poller': Switch(lab, 'poller', 'file'),
            f'a {PERIOD} s systemd timer': Switch(lab, 'timer', 'file'),
        }
        self._changed_at = self._began = self._ended = 0.0
        lab.deploy_bare('poller', 'poller')
        lab.deploy_bare('timer')

    def start(self, seconds: float) -> None:
        self._lab.call('sh', _START_TIMER)
        self._began, self._ended = time.time(), time.time() + seconds

    def change_if_due(self) -> None:
        if self._changed_at + _SPACING <= time.time() <= self._ended - _SPACING:
            for switch in self._switches.values():
                on = len(switch.flips) % 2 == 0
                self._changed_at = self._lab.call('set_file', switch_file(switch.app), on)
                switch.flips.append(Flip(on, self._changed_at))

    def stop(self) -> None:
        self._lab.call('sh', 'systemctl stop timer.timer poller.service')

    def rows(self) -> Iterator[Row]:
        for name, switch in self._switches.items():
            times = [ms / 1000 for ms in switch.change_to_status()]
            history = self._lab.cluster.history(unit_of(switch.app), since=self._began)
            kicks = sum(entry.starts_kick for entry in history)
            note = f'worst {max(times):.1f} s; {len(times)} changes, {kicks} kicks'
            yield Row(f'Change to status, by {name}, p50', median(times), 's', None, note, times)
