"""What the `kicker` command says of one unit's daemon."""

from __future__ import annotations

import dataclasses
import json
import re
from typing import Any

from tests.integration.cluster import Cluster


@dataclasses.dataclass
class Daemon:
    cluster: Cluster
    unit: str

    @property
    def service(self) -> str:
        return f'kicker-{self.unit.replace("/", "-")}'

    def command(self, arguments: str) -> str:
        """Return what it prints. Its exit status only describes delivery."""
        return self.cluster.sh(self.unit, f'kicker --unit {self.unit} {arguments} || true')

    def status(self) -> dict[str, Any]:
        return json.loads(self.command('status --format json'))

    def restart(self) -> None:
        self.cluster.sh(self.unit, f'systemctl restart {self.service}')

    def expect_reading(self, pattern: str) -> None:
        self.cluster.eventually(f'the reading {pattern!r}', lambda: _reads(self.status(), pattern))

    def expect_wait(self, words: str) -> None:
        """Wait until `kicker status` gives these words as why no kick is sent."""
        self.cluster.eventually(f'{words!r}', lambda: words in self.command('status'))

    def expect_rest(self, pattern: str = '') -> None:
        """Wait until the workload reads so, and no kick is owed, under way or planned.

        From then on only a new change can cause a kick, so what has not happened never will.
        """

        def rests() -> bool:
            status = self.status()
            is_done = status['verdict']['state'] == 'up-to-date' and not status['timers']
            return is_done and _reads(status, pattern)

        self.cluster.eventually(f'{self.unit} to rest at {pattern!r}', rests)


def _reads(status: dict[str, Any], pattern: str) -> bool:
    reading = status['watches'].get('workload', {'state': 'unknown'})
    return reading['state'] != 'unknown' and bool(re.search(pattern, reading['reason']))
