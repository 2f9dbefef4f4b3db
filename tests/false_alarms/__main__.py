"""Leave status-kicker, with no option, beside Debian's servers, and fail if it raises an alarm.

One machine is idle. The other has steady clients, bursts that fill accept queues, reloads,
restarts, logrotate and reinstalled packages. Any status but active is a false alarm. The run ends
with a real fault on each machine, which must raise one.
"""

from __future__ import annotations

import argparse
import contextlib
import logging
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jubilant

from tests.benchmark.lab import Lab
from tests.false_alarms.host import Host, end_load
from tests.integration import idle_charm, provisioning, subordinate
from tests.integration.cluster import MODEL_CONFIG, WAIT_TIMEOUT, Cluster
from tests.testbed.host import BedError
from tests.testbed.machines import Lxd

_LOOK_SECONDS = 20.0  # The status log keeps what comes between two looks.
# A run does each chore at least once, as far as these bounds on the gap between two allow.
_CHORES_IN_A_RUN = 30
_CHORE_GAPS = (5.0, 40.0)


def main() -> int:
    seconds = _parse_minutes() * 60
    Lxd.attach()  # This is not for anyone's real machines.
    logging.getLogger('jubilant').addHandler(logging.NullHandler())
    with jubilant.temp_model(config=MODEL_CONFIG) as juju, contextlib.ExitStack() as stack:
        juju.wait_timeout = WAIT_TIMEOUT
        cluster = Cluster(juju)
        _say('installing the servers')
        machines = provisioning.add_machines(cluster, 2)
        labs = [stack.enter_context(Lab.on(cluster, machine)) for machine in machines]
        hosts = Host('idle', labs[0]), Host('loaded', labs[1])
        _deploy(cluster, hosts)
        _say(f'watching for {seconds / 60:g} minutes')
        return _run(hosts, seconds)


def _deploy(cluster: Cluster, hosts: Sequence[Host]) -> None:
    with ThreadPoolExecutor() as pool:
        list(pool.map(Host.install, hosts))
    with tempfile.TemporaryDirectory() as scratch:
        idle_charm.deploy(cluster.juju, Path(scratch), [host.machine for host in hosts])
    subordinate.deploy(cluster)
    cluster.juju.integrate(subordinate.KICKER, idle_charm.NAME)
    for host in hosts:
        host.begin()


def _run(hosts: Sequence[Host], seconds: float) -> int:
    shortest, longest = _CHORE_GAPS
    with hosts[-1].start_load(max(shortest, min(longest, seconds / _CHORES_IN_A_RUN))) as load:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0 and load.poll() is None:
            time.sleep(min(left, _LOOK_SECONDS))
            _show_alarms(hosts)
        counts = end_load(load)
    time.sleep(_LOOK_SECONDS / 2)  # The last chore may yet cause one.
    _show_alarms(hosts)

    for what, each in counts.items():
        listed = ', '.join(f'{name} {count:,}' for name, count in sorted(each.items()))
        _say(f'{what}: {listed or "none"}')
    for host in hosts:
        _say(f'{host.name}: {host.figures()}')
    for host in hosts:
        _say(f'{host.name}: {host.time_real_fault()}')
    if silent := counts['unanswered'].keys() - counts['answered'].keys():
        raise BedError(f'the load never reached {", ".join(sorted(silent))}')
    alarms, failed = sum(len(host.alarms) for host in hosts), sum(counts['failed'].values())
    requests = sum(counts['answered'].values())
    _say(f'{requests:,} requests, {failed} failed chores, {alarms} false alarms')
    return 1 if alarms or failed else 0


def _show_alarms(hosts: Sequence[Host]) -> None:
    for host in hosts:
        for entry in host.new_statuses():
            label = 'over' if entry.status == 'active' else 'FALSE ALARM'
            _say(f'{label} on the {host.name} machine: {entry.status}: {entry.message}', entry.at)


def _parse_minutes() -> float:
    parser = argparse.ArgumentParser(prog='python -m tests.false_alarms', description=__doc__)
    parser.add_argument('--minutes', type=float, default=60, help='how long to watch; default: 60')
    if not (minutes := parser.parse_args().minutes) > 0:
        parser.error(f'cannot watch for {minutes:g} minutes: expected more than 0')
    return minutes


def _say(message: str, at: float | None = None) -> None:
    print(f'{time.strftime("%H:%M:%S", time.gmtime(at))} {message}', flush=True)


if __name__ == '__main__':
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
    except (BedError, TimeoutError, jubilant.WaitError, jubilant.CLIError) as error:
        sys.exit(f'false-alarms: {error}')
