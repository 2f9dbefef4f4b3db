"""From a change to `juju-exec` and to the status, beside the bare listener and the bare kick."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import median

from tests.benchmark.lab import Lab, Source, switch_service
from tests.benchmark.race import Switch
from tests.benchmark.results import Row, percentile
from tests.integration import subordinate

SOURCES: dict[Source, str] = {'file': 'inotify', 'service': 'D-Bus'}
SIZES = (5, 50, 200)


class Latency:
    def __init__(self, lab: Lab) -> None:
        self._bare = {source: Switch(lab, f'bare-{source}', source) for source in SOURCES}
        self._kicked = {source: Switch(lab, f'kicked-{source}', source) for source in SOURCES}
        self._principal = Switch(lab, 'principal', 'service')
        for source in SOURCES:
            lab.deploy_bare(self._bare[source].app, source)
            lab.deploy_kicked(self._kicked[source].app, source)
        lab.deploy_bare(self._principal.app)
        # Finding services would have it kick for the other contenders' switches too.
        watches = f'switch: {{service: {switch_service("principal")}}}'
        subordinate.deploy(lab.cluster, preset='none', watches=watches)
        lab.cluster.juju.integrate(subordinate.KICKER, self._principal.app)
        lab.cluster.expect({subordinate.KICKER: ('blocked', switch_service('principal'))})
        self.contenders = [*self._bare.values(), *self._kicked.values(), self._principal]

    def rows(self) -> Iterator[Row]:
        for source, event in SOURCES.items():
            ours, bare = self._kicked[source].change_to_kick(), self._bare[source].change_to_kick()
            figure = f'{event} change to juju-exec'
            for percent in (50, 99):
                value, floor = percentile(ours, percent), percentile(bare, percent)
                goal = min(floor + 2, 20)
                yield Row(f'{figure}, p{percent}', value, 'ms', goal, _count(ours), ours)
                yield Row('  the bare listener', floor, 'ms', samples=bare)
        bare = [time for switch in self._bare.values() for time in switch.kick_to_status()]
        ours = [time for switch in self._kicked.values() for time in switch.change_to_status()]
        yield from against_bare_kick('Change to status', ours, bare, at_most=1.15)
        theirs = self._principal.change_to_status()
        yield from against_bare_kick(
            'Change to status, by status-kicker', theirs, bare, at_most=1.4
        )


class Scale:
    """The switch is one watch among many."""

    def __init__(self, lab: Lab) -> None:
        self.contenders = [Switch(lab, f'among{size}', 'file') for size in SIZES]
        for size, switch in zip(SIZES, self.contenders, strict=True):
            lab.deploy_kicked(switch.app, 'file', lab.fillers(size - 1))

    def rows(self) -> Iterator[Row]:
        # Flat means that the others differ from the first no more than it may from its baseline.
        for end, times, flat in (
            ('juju-exec', Switch.change_to_kick, lambda first: first + 2),
            ('status', Switch.change_to_status, lambda first: first * 1.15),
        ):
            goal = None
            for size, switch in zip(SIZES, self.contenders, strict=True):
                samples = times(switch)
                figure = f'Change to {end} with {size} watches, p50'
                yield Row(figure, median(samples), 'ms', goal, _count(samples), samples)
                goal = goal or flat(median(samples))


def against_bare_kick(
    figure: str, ours: list[float], bare: list[float], *, at_most: float | None = None
) -> Iterator[Row]:
    yield Row(f'{figure}, p50', median(ours), 'ms', note=_count(ours), samples=ours)
    note = f'which takes {median(bare):.0f} ms'
    yield Row('  against the bare kick', median(ours) / median(bare), 'times', at_most, note)


def _count(samples: list[float]) -> str:
    return f'{len(samples)} changes'
