"""Measure the kicker's latency and cost beside baselines, in a test bed."""

from __future__ import annotations

import argparse
import contextlib
import logging
import os
import sys
import time
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import jubilant

from tests.benchmark import kubernetes, results
from tests.benchmark.detection import Detection
from tests.benchmark.hanging import Hanging
from tests.benchmark.hooks import Hooks, Timers
from tests.benchmark.idle import Idle
from tests.benchmark.lab import Lab
from tests.benchmark.latency import Latency, Scale
from tests.benchmark.race import race
from tests.benchmark.recovery import Recovery
from tests.benchmark.servers import Servers
from tests.benchmark.stress import Churn, Flaps
from tests.benchmark.today import Today
from tests.benchmark.waiting import Waiting
from tests.benchmark.waking import Waking
from tests.benchmark.workload import Workload
from tests.integration import provisioning
from tests.integration.cluster import MODEL_CONFIG, WAIT_TIMEOUT, Cluster
from tests.testbed.host import CHECKOUT, BedError

GROUPS = (
    'latency',
    'today',
    'kubernetes',
    'hooks',
    'timers',
    'idle',
    'scale',
    'flaps',
    'churn',
    'recovery',
    'wake_on',
    'waiting',
    'hanging',
    'workload',
    'servers',
    'detection',
)

# A daemon probes eagerly for a while after a change. That is no part of being idle.
_SETTLE_SECONDS = 5.0


class Effort(NamedTuple):
    rounds: int
    idle_seconds: float
    timers: int
    changes: int
    kubernetes_rounds: int
    faults: int


FULL = Effort(
    rounds=120, idle_seconds=600, timers=20, changes=100_000, kubernetes_rounds=40, faults=10
)
QUICK = Effort(rounds=10, idle_seconds=65, timers=3, changes=10_000, kubernetes_rounds=4, faults=2)


def measure(cluster: Cluster, groups: Collection[str], effort: Effort) -> list[results.Row]:
    """One machine is busy with each measurement in turn, while the others are left alone."""
    with contextlib.ExitStack() as stack:
        _say('deploying')
        cluster.juju.cli('add-machine', '-n', '2')
        control_plane = kubernetes.deploy(cluster) if 'kubernetes' in groups else None
        busy, quiet = (stack.enter_context(Lab.on(cluster, machine)) for machine in '01')
        idle = Idle(quiet) if 'idle' in groups else None
        today = Today(quiet) if 'today' in groups else None
        latency = Latency(busy) if 'latency' in groups else None
        scale = Scale(busy) if 'scale' in groups else None
        timers = Timers(busy) if 'timers' in groups else None
        flaps = Flaps(busy) if 'flaps' in groups else None
        churn = Churn(busy) if 'churn' in groups else None
        k8s = None
        if control_plane:
            k8s = kubernetes.Kubernetes(stack.enter_context(Lab.on(cluster, control_plane)), busy)
        workload = None
        if 'workload' in groups:
            crowded = provisioning.add_machines(cluster, 3)
            workload = Workload(*(stack.enter_context(Lab.on(cluster, m)) for m in crowded))
        detection = None
        if 'detection' in groups:
            [machine] = provisioning.add_machines(cluster, 1)
            detection = Detection(stack.enter_context(Lab.on(cluster, machine)))
        hooks = Hooks(busy) if 'hooks' in groups else None  # Last, for installs to be undisturbed.
        cluster.settle(quiet=_SETTLE_SECONDS)
        if workload:
            workload.await_lasting()

        meters = [*(idle.meters if idle else ()), *([k8s.meter] if k8s else ())]
        meters += workload.meters if workload else ()
        for meter in meters:
            meter.start()
        idle_until = time.monotonic() + (effort.idle_seconds if meters or today else 0)

        def meanwhile() -> None:
            """Called between other measurements, so that it disturbs none of them."""
            if today:
                today.change_if_due()
            if workload:
                workload.make_noise_if_due()

        if today:
            today.start(effort.idle_seconds)
        if workload:
            workload.start()
        if contenders := [c for part in (latency, scale, hooks) if part for c in part.contenders]:
            _say(f'racing {len(contenders)} contenders for {effort.rounds} rounds')
            race(contenders, effort.rounds, meanwhile)
        if timers:
            _say('setting timers')
            timers.run(effort.timers)
            meanwhile()
        if flaps:
            _say('flapping')
            flaps.run()
            meanwhile()
        if churn:
            _say(f'making {effort.changes:,} changes')
            churn.run(effort.changes)
        if (left := idle_until - time.monotonic()) > 0:
            _say(f'idling for {left:.0f} s more')
            while time.monotonic() < idle_until:
                meanwhile()
                time.sleep(1)
        for part in (*meters, today, workload):
            if part:
                part.stop()
        if k8s:
            _say("timing cluster-kicker's kick")
            k8s.run(effort.kubernetes_rounds)
        if detection:
            _say('timing status-kicker and Monit at the same faults')
            detection.run(effort.faults // 2)
        recovery = Recovery(cluster.juju) if 'recovery' in groups else None
        if recovery:
            _say('timing recovery from faults')
            recovery.run(effort.faults)
        waking = Waking(busy) if 'wake_on' in groups else None
        if waking:
            _say('killing and starting a server under a polled watch')
            waking.run(effort.rounds // 3)
        waiting = Waiting(busy) if 'waiting' in groups else None
        if waiting:
            _say('waiting for a slow server')
            waiting.run(effort.faults)
        servers = Servers(cluster) if 'servers' in groups else None
        if servers:
            _say('stopping, killing and starting real servers')
            servers.run(effort.faults // 2)
        hanging = Hanging(busy) if 'hanging' in groups else None
        if hanging:
            _say('timing a healthy watch beside hanging ones')
            hanging.run(effort.rounds // 3)

        parts = (latency, waking, servers, detection, today, k8s, hooks, timers, idle, workload)
        parts += (scale, flaps, churn, recovery, hanging, waiting)
        return [row for part in parts if part for row in part.rows()]


def main() -> None:
    options = _options()
    logging.getLogger('jubilant').addHandler(logging.NullHandler())
    facts = results.conditions()
    with jubilant.temp_model(config=MODEL_CONFIG) as juju:
        juju.wait_timeout = WAIT_TIMEOUT
        rows = measure(Cluster(juju), options.only, QUICK if options.quick else FULL)
        facts |= {'load_during': round(os.getloadavg()[1], 2), 'quick': options.quick}
        print(results.table(facts, rows), flush=True)
        results.save(options.output, facts, rows)
        _say(f'wrote {options.output}')


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog='python -m tests.benchmark', description=__doc__)
    parser.add_argument(
        '--only',
        type=lambda text: text.split(','),
        default=GROUPS,
        metavar='GROUPS',
        help=f'some of {",".join(GROUPS)}',
    )
    parser.add_argument('--quick', action='store_true', help='take a tenth of the samples')
    parser.add_argument(
        '--output', type=Path, default=CHECKOUT / 'benchmark.json', help='where the JSON goes'
    )
    options = parser.parse_args()
    if unknown := sorted(set(options.only) - set(GROUPS)):
        parser.error(f'cannot measure {", ".join(unknown)}: the groups are {", ".join(GROUPS)}')
    if not options.output.parent.is_dir():
        parser.error(f'cannot write {options.output}: its folder does not exist')
    return options


def _say(message: str) -> None:
    print(f'bench: {time.strftime("%H:%M:%S")} {message}', file=sys.stderr, flush=True)


if __name__ == '__main__':
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
    except (BedError, TimeoutError, jubilant.WaitError, jubilant.CLIError) as error:
        sys.exit(f'bench: {error}')
