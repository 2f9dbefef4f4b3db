"""Mix workload changes with faults at random, and check `juju status` after each burst.

A burst counts as stale unless, within two minutes of its last fault's end, the status is correct
and the units are idle. Recovery is the time from that end until the status is correct and stays
so. A seed repeats the steps, though not their timing.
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
from collections.abc import Iterator, Sequence

import jubilant

from tests.testbed.host import BedError
from tests.testbed.machines import Lxd

from . import plan, revisions
from .runner import BurstRunner, Outcome
from .unit import Unit, add_machine

_MAX_MACHINES = 4  # A burst mostly waits, so this many keep two cores busy.
_FAULTS_PER_MACHINE = 10  # With fewer, deploying would take longer than the faults.


def main() -> int:
    options = _parse_arguments()
    Lxd.attach()  # These faults are not for anyone's real machines.
    bursts = plan.bursts(options.seed, options.faults)
    machines = options.machines or min(
        _MAX_MACHINES, math.ceil(options.faults / _FAULTS_PER_MACHINE)
    )
    print(f'seed {options.seed}: {len(bursts)} bursts on {machines} machines', flush=True)
    revisions.without_library()
    outcomes = []
    with jubilant.temp_model(config={'update-status-hook-interval': '60m'}) as juju:
        units = [Unit(juju, f'subject{n}', *add_machine(juju)) for n in range(machines)]
        for outcome in _run_bursts(units, bursts):
            outcomes.append(outcome)
            _show(outcome, f'{len(outcomes)}/{len(bursts)}', options.seed)
    _show_table(outcomes)
    faults = sum(1 for outcome in outcomes for step in outcome.burst if step.fault)
    recoveries = [outcome.recovery for outcome in outcomes if outcome.recovery is not None]
    if stale := len(outcomes) - len(recoveries):
        print(f'to repeat: make chaos FAULTS={options.faults} SEED={options.seed}')
    print(f'{faults} faults, {stale} stale, worst recovery {max(recoveries, default=0):.1f} s')
    return 1 if stale else 0


def _parse_arguments() -> argparse.Namespace:
    def positive(text: str) -> int:
        if int(text) < 1:
            raise argparse.ArgumentTypeError(f'cannot use {text}: expected 1 or more')
        return int(text)

    parser = argparse.ArgumentParser(prog='python -m tests.chaos', description=__doc__)
    parser.add_argument('--faults', type=positive, default=500)
    parser.add_argument('--seed', type=int, default=random.randrange(10**6))
    parser.add_argument('--machines', type=positive, help='how many to run side by side')
    return parser.parse_args()


def _run_bursts(units: Sequence[Unit], bursts: Sequence[plan.Burst]) -> Iterator[Outcome]:
    """Divide the bursts among the machines, and yield outcomes as they come."""
    results: queue.SimpleQueue[Outcome | Exception] = queue.SimpleQueue()

    def work(unit: Unit, share: Sequence[plan.Burst]) -> None:
        try:
            runner = BurstRunner(unit)
            runner.deploy()
            for burst in share:
                results.put(runner.run(burst))
        except Exception as error:
            results.put(error)

    for number, unit in enumerate(units):
        share = bursts[number :: len(units)]
        threading.Thread(target=work, args=(unit, share), daemon=True).start()
    for _ in bursts:
        if isinstance(result := results.get(), Exception):
            raise result
        yield result


def _show(outcome: Outcome, progress: str, seed: int) -> None:
    result = 'STALE' if outcome.recovery is None else f'{outcome.recovery:.1f} s'
    print(f'{progress:>7} {result:>6}  {"; ".join(map(str, outcome.burst))}', flush=True)
    if outcome.recovery is None:
        print(f'seed {seed}, after the steps above: {outcome.diagnostics}', flush=True)


def _show_table(outcomes: Sequence[Outcome]) -> None:
    recoveries = collections.defaultdict(list)
    for burst, recovery, _ in outcomes:
        if recovery is not None:
            recoveries[next(step.fault for step in burst if step.fault).__name__].append(recovery)
    print(f'\n{"last fault to end":26} bursts  median   worst')
    for name, times in sorted(recoveries.items()):
        print(f'{name:26} {len(times):6} {statistics.median(times):5.1f} s {max(times):5.1f} s')


if __name__ == '__main__':
    try:
        sys.exit(main())
    except BedError as error:
        sys.exit(f'chaos: {error}')
