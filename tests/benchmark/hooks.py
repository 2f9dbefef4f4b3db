"""What the library adds to hooks, and how punctual its timers are."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterator
from statistics import median

from tests.benchmark.lab import Lab, unit_of
from tests.benchmark.race import Contender
from tests.benchmark.results import Row, in_ms
from tests.integration.cluster import Cluster

_AS_HOOK = 'JUJU_DISPATCH_PATH=hooks/update-status JUJU_HOOK_NAME=update-status'
_INSTALLS = 3
_TIMER = 0.5


@dataclasses.dataclass(eq=False)
class Hook:
    """On each turn an application runs `update-status`, with nothing changed."""

    lab: Lab
    app: str
    seconds: list[float] = dataclasses.field(default_factory=list)

    def take_turn(self) -> None:
        self.seconds.append(self.lab.call('run', unit_of(self.app), f'{_AS_HOOK} ./dispatch')[0])

    def processes(self) -> int:
        script = f'{_AS_HOOK} venv/bin/python /opt/bench/spawns.py'
        return int(self.lab.call('run', unit_of(self.app), script)[1])


class Hooks:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._bare = [f'hook-bare{number}' for number in range(_INSTALLS)]
        self._kicked = [f'hook-kicked{number}' for number in range(_INSTALLS)]
        for bare, kicked in zip(self._bare, self._kicked, strict=True):
            lab.deploy_bare(bare)
            lab.deploy_kicked(kicked, 'file', lab.fillers(2))
        self._hooks = Hook(lab, self._kicked[0]), Hook(lab, self._bare[0])
        self.contenders: list[Contender] = [*self._hooks]

    def rows(self) -> Iterator[Row]:
        kicked, bare = self._hooks
        ours, floor = in_ms(kicked.seconds), in_ms(bare.seconds)
        yield Row('An ordinary hook, p50', median(ours), 'ms', None, f'{len(ours)} hooks', ours)
        yield Row('  without the library', median(floor), 'ms', samples=floor)
        # The two take their turns in the same round, so slow minutes cancel out.
        added = [one - other for one, other in zip(ours, floor, strict=True)]
        note = f'{median(added) / median(floor):.1%}'
        yield Row('  the library adds', median(added), 'ms', 12, note, added)
        yield Row('  processes that it adds', kicked.processes() - bare.processes(), at_most=0)
        ours = [_install_seconds(self._lab.cluster, app) for app in self._kicked]
        floor = [_install_seconds(self._lab.cluster, app) for app in self._bare]
        note = f'to {median(floor):.2f} s; {_INSTALLS} installs'
        yield Row('What it adds to install', median(ours) - median(floor), 's', 1.5, note)


class Timers:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._late: list[float] = []
        lab.deploy_kicked('timed', 'file')

    def run(self, times: int) -> None:
        for _ in range(times):
            script = f'TIMER={_TIMER} {_AS_HOOK} ./dispatch'
            due, kicked = self._lab.call('set_timer', unit_of('timed'), script)
            self._late.append(kicked - due)

    def rows(self) -> Iterator[Row]:
        late = in_ms(self._late)
        note = f'{len(late)} timers; p50 {median(late):.1f} ms'
        yield Row('Timer due to juju-exec, worst', max(map(abs, late)), 'ms', 100, note, late)


def _install_seconds(cluster: Cluster, app: str) -> float:
    """The hook ends only once the daemon is ready."""
    steps = itertools.pairwise(entry for entry in cluster.history(unit_of(app)) if entry.by_agent)
    return next(then.at - now.at for now, then in steps if now.message == 'running install hook')
