"""Mix workload changes with faults at random, and check `juju status` after each burst.

The first part of a run hits a charm that uses the library. The second hits status-kicker, beside
principals that restart their services, are slow, and raise.

A burst counts as stale unless, within two minutes of its last fault's end, the status is correct
and the units are idle. status-kicker's own is correct if it is blocked for what a fault took down,
and otherwise active. Recovery is the time from that end until the status is correct and stays so.

A burst counts as harmful if a kick started or stopped a service, left a "restarting" status, or
took more than its share of the machine lock. A seed repeats the steps, though not their timing.
"""

from __future__ import annotations

import argparse
import collections
import math
import queue
import random
import statistics
import sys
import threading
from collections.abc import Callable, Iterator, Sequence

import jubilant

from tests.testbed.host import BedError
from tests.testbed.machines import Lxd

from . import plan, revisions
from .principals.faults import REPERTOIRE
from .principals.runner import PrincipalRunner
from .principals.units import charms
from .runner import BurstRunner, LibraryRunner, Outcome
from .unit import Unit, add_machine

_MAX_MACHINES = 4  # A burst mostly waits, so this many keep two cores busy.
_FAULTS_PER_MACHINE = 10  # With fewer, deploying would take longer than the faults.


def main() -> int:
    options = _parse_arguments()
    Lxd.attach()  # These faults are not for anyone's real machines.

    def library_runner(juju: jubilant.Juju, number: int) -> BurstRunner:
        revisions.without_library()  # Pack before the machines run side by side.
        return LibraryRunner(Unit(juju, f'subject{number}', *add_machine(juju)))

    def principal_runner(juju: jubilant.Juju, _: int) -> BurstRunner:
        charms()
        return PrincipalRunner(juju, *add_machine(juju), options.mode)

    outcomes = []
    for title, count, repertoire, new_runner in [
        ('the library', options.faults, plan.LIBRARY, library_runner),
        ('status-kicker', options.principal_faults, REPERTOIRE, principal_runner),
    ]:
        if bursts := plan.bursts(options.seed, count, repertoire):
            enough = min(_MAX_MACHINES, math.ceil(count / _FAULTS_PER_MACHINE))
            machines = options.machines or enough
            size = f'{len(bursts)} bursts on {machines} machines'
            print(f'seed {options.seed}, {title}: {size}', flush=True)
            outcomes += _run_part(bursts, machines, new_runner, options.seed)
    return _sum_up(outcomes, options)


def _parse_arguments() -> argparse.Namespace:
    def at_least(least: int) -> Callable[[str], int]:
        def number(text: str) -> int:
            if int(text) < least:
                raise argparse.ArgumentTypeError(f'cannot use {text}: expected {least} or more')
            return int(text)

        return number

    parser = argparse.ArgumentParser(prog='python -m tests.chaos', description=__doc__)
    parser.add_argument('--faults', type=at_least(0), default=500, help='for the library')
    parser.add_argument(
        '--principal-faults',
        type=at_least(0),
        help='for status-kicker; default: a fifth',
    )
    parser.add_argument('--seed', type=int, default=random.randrange(10**6))
    parser.add_argument('--machines', type=at_least(1), help='how many to run side by side')
    parser.add_argument(
        '--mode', choices=['repair'], help="set status-kicker's mode, to see the run find harm"
    )
    options = parser.parse_args()
    if options.principal_faults is None:
        options.principal_faults = options.faults // 5
    if not options.faults + options.principal_faults:
        parser.error('cannot run with no faults')
    return options


def _run_part(
    bursts: Sequence[plan.Burst],
    machines: int,
    new_runner: Callable[[jubilant.Juju, int], BurstRunner],
    seed: int,
) -> list[Outcome]:
    outcomes = []
    with jubilant.temp_model(config={'update-status-hook-interval': '60m'}) as juju:
        runners = [new_runner(juju, number) for number in range(machines)]
        for outcome in _run_bursts(runners, bursts):
            outcomes.append(outcome)
            _show(outcome, f'{len(outcomes)}/{len(bursts)}', seed)
        figures = [line for runner in runners for line in runner.figures()]
    _show_table(outcomes)
    print(*figures, '', sep='\n')
    return outcomes


def _run_bursts(runners: Sequence[BurstRunner], bursts: Sequence[plan.Burst]) -> Iterator[Outcome]:
    """Divide the bursts among the machines, and yield outcomes as they come."""
    results: queue.SimpleQueue[Outcome | Exception] = queue.SimpleQueue()

    def work(runner: BurstRunner, share: Sequence[plan.Burst]) -> None:
        try:
            runner.deploy()
            for burst in share:
                results.put(runner.run(burst))
        except Exception as error:
            results.put(error)

    for number, runner in enumerate(runners):
        share = bursts[number :: len(runners)]
        threading.Thread(target=work, args=(runner, share), daemon=True).start()
    for _ in bursts:
        if isinstance(result := results.get(), Exception):
            raise result
        yield result


def _show(outcome: Outcome, progress: str, seed: int) -> None:
    result = 'STALE' if outcome.recovery is None else f'{outcome.recovery:.1f} s'
    result = 'HARM' if outcome.harm else result
    print(f'{progress:>7} {result:>6}  {"; ".join(map(str, outcome.burst))}', flush=True)
    if outcome.diagnostics:
        report = '\n'.join([*outcome.harm, outcome.diagnostics])
        print(f'seed {seed}, after the steps above: {report}', flush=True)


def _show_table(outcomes: Sequence[Outcome]) -> None:
    recoveries = collections.defaultdict(list)
    for burst, recovery, *_ in outcomes:
        if recovery is not None:
            recoveries[next(step.fault for step in burst if step.fault).__name__].append(recovery)
    print(f'\n{"last fault to end":26} bursts  median   worst')
    for name, times in sorted(recoveries.items()):
        print(f'{name:26} {len(times):6} {statistics.median(times):5.1f} s {max(times):5.1f} s')


def _sum_up(outcomes: Sequence[Outcome], options: argparse.Namespace) -> int:
    faults = sum(1 for outcome in outcomes for step in outcome.burst if step.fault)
    recoveries = [outcome.recovery for outcome in outcomes if outcome.recovery is not None]
    stale = len(outcomes) - len(recoveries)
    harmful = sum(1 for outcome in outcomes if outcome.harm)
    if (stale or harmful) and not options.mode:
        counts = f'FAULTS={options.faults} PRINCIPAL_FAULTS={options.principal_faults}'
        print(f'to repeat: make chaos {counts} SEED={options.seed}')
    worst = max(recoveries, default=0)
    print(f'{faults} faults, {harmful} harmful, {stale} stale, worst recovery {worst:.1f} s')
    return 1 if stale or harmful else 0


if __name__ == '__main__':
    try:
        sys.exit(main())
    except BedError as error:
        sys.exit(f'chaos: {error}')
