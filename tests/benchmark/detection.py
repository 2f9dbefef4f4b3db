"""From a real server's fault until status-kicker, with no option, is blocked. Monit is beside it.

The two take turns on one machine, at the same faults. Monit's checks connect, so they would fill
the accept queues that status-kicker reads: Monit therefore runs only in its own turns. In both
turns, a stuck queue is timed from when a client of the benchmark's joins it. Monit would see that
fault with no client at all, and status-kicker would not.

Monit's time ends when its alert runs, and status-kicker's when Juju has logged the status.
"""

from __future__ import annotations

import collections
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

from tests.benchmark.lab import LASTING_SECONDS, Lab
from tests.benchmark.monit import Check, Monit
from tests.benchmark.results import Row, in_ms
from tests.integration import idle_charm, provisioning, subordinate
from tests.testbed.host import BedError

_KICKER = 'detection-kicker'
# Just over gunicorn's own timeout, after which it replaces a worker that hangs.
_MISSED_AFTER = 35.0
# For the hooks that follow a repair to be over, and for the faults not to count as flapping.
_REST = 2.5
# A random wait of up to this comes before each fault. It is a whole number of either one's polls.
_PHASES = 2.0
_POLL = 0.5

_GUNICORN_PORT = 8000
_CHECKS = (
    Check('nginx', '/run/nginx.pid', 80, 'http'),
    Check('redis-server', '/run/redis/redis-server.pid', 6379, 'redis'),
    Check('mosquitto', '/run/mosquitto/mosquitto.pid', 1883, 'mqtt'),
    Check('gunicorn', '/run/bench/gunicorn.pid', _GUNICORN_PORT, 'http'),
)
_PREPARE = """
echo 'unixsocket /run/redis/redis.sock' >>/etc/redis/redis.conf
systemctl restart redis-server
systemctl enable --quiet --now nginx gunicorn
mkdir -p /run/bench
systemctl show -P MainPID gunicorn >/run/bench/gunicorn.pid
"""
_SET_REDIS_PORT = 'redis-cli -e -s /run/redis/redis.sock config set port'
_KILL_WORKERS = 'kill -KILL $(pgrep --parent $(cat /run/bench/gunicorn.pid))'


class _Fault(NamedTuple):
    name: str
    goal_ms: float
    service: str
    cause: str
    repair: str
    clients: int = 0
    """How many then connect to gunicorn. The last of them stays in its queue."""


_FAULTS = (
    _Fault(
        'a crash', 1000, 'nginx', 'systemctl kill --signal=KILL nginx', 'systemctl start nginx'
    ),
    _Fault('a stop', 1000, 'nginx', 'systemctl stop nginx', 'systemctl start nginx'),
    _Fault(
        'a closed port', 2000, 'redis-server', f'{_SET_REDIS_PORT} 0', f'{_SET_REDIS_PORT} 6379'
    ),
    _Fault(
        'a freeze',
        5000,
        'mosquitto',
        'systemctl kill --signal=STOP mosquitto',
        'systemctl kill --signal=CONT mosquitto',
    ),
    _Fault(
        'workers that hang',
        5000,
        'gunicorn',
        'touch /run/bench/workers-hang',
        'rm /run/bench/workers-hang',
        clients=3,
    ),
    _Fault(
        'workers that die as they boot',
        5000,
        'gunicorn',
        f'touch /run/bench/workers-die; {_KILL_WORKERS}',
        'rm /run/bench/workers-die',
        clients=1,
    ),
)


class Detection:
    def __init__(self, lab: Lab) -> None:
        self._lab, self._cluster = lab, lab.cluster
        self._monit = Monit(lab)
        provisioning.install(lab.cluster, lab.machine, 'gunicorn', 'mosquitto', 'redis-server')
        lab.call('sh', _PREPARE)
        with tempfile.TemporaryDirectory() as scratch:
            idle_charm.deploy(lab.cluster.juju, Path(scratch), [lab.machine])
        principal = f'{idle_charm.NAME}/0'
        lab.cluster.expect({principal: ('active', '')})
        self._unit = subordinate.integrate_without_options(lab.cluster, principal, _KICKER)
        self._lasting_at = time.monotonic() + LASTING_SECONDS
        self._ours = collections.defaultdict[_Fault, list[float | None]](list)
        self._monits = collections.defaultdict[_Fault, list[float | None]](list)

    def run(self, rounds: int) -> None:
        time.sleep(max(0.0, self._lasting_at - time.monotonic()))
        for _ in range(rounds):
            for fault in random.sample(_FAULTS, len(_FAULTS)):
                self._ours[fault].append(self._time_status_kicker(fault))
            with self._monit.running(_CHECKS):
                for fault in random.sample(_FAULTS, len(_FAULTS)):
                    self._monits[fault].append(self._time_monit(fault))

    def rows(self) -> Iterator[Row]:
        for fault in _FAULTS:
            figure = f'No option: {fault.name} ({fault.service}) to blocked'
            yield _row(figure, self._ours[fault], fault.goal_ms)
            yield _row("  to Monit's alert", self._monits[fault])

    def _time_status_kicker(self, fault: _Fault) -> float | None:
        self._cluster.expect({self._unit: ('active', '')})
        time.sleep(_REST)
        caused = self._cause(fault)

        def blocked_at() -> float | None:
            log = self._cluster.status_log(self._unit)
            blocked = (e for e in log if e.at >= caused and e.status == 'blocked')
            return next((e.at for e in blocked if f'{fault.service}.service' in e.message), None)

        time.sleep(fault.goal_ms / 1000 / 2)  # Asking Juju takes a core, so ask little.
        shown = _await(blocked_at)
        self._repair(fault)
        return shown and shown - caused

    def _time_monit(self, fault: _Fault) -> float | None:
        caused = self._cause(fault)
        shown = _await(lambda: self._monit.alerted(fault.service, 'down', caused))
        self._repair(fault)
        if shown and not _await(lambda: self._monit.alerted(fault.service, 'up', shown)):
            raise BedError(f'cannot time Monit: it never saw {fault.service} recover')
        return shown and shown - caused

    def _cause(self, fault: _Fault) -> float:
        """Return the time just before."""
        time.sleep(random.uniform(0, _PHASES))
        caused = float(self._lab.call('sh', f'date +%s.%N; {fault.cause}').split()[0])
        if fault.clients:
            request = 'GET / HTTP/1.0\r\n\r\n'
            return self._lab.call('connect', _GUNICORN_PORT, fault.clients, request)
        return caused

    def _repair(self, fault: _Fault) -> None:
        self._lab.call('sh', fault.repair)
        if fault.clients:
            self._lab.call('sh', f'curl -sSf --max-time 60 http://127.0.0.1:{_GUNICORN_PORT}')
            self._lab.call('disconnect')


def _await(get_time: Callable[[], float | None]) -> float | None:
    deadline = time.monotonic() + _MISSED_AFTER
    while not (at := get_time()) and time.monotonic() < deadline:
        time.sleep(_POLL)
    return at


def _row(figure: str, seconds: list[float | None], goal: float | None = None) -> Row:
    times = in_ms([_MISSED_AFTER if each is None else each for each in seconds])
    note = f'worst of {len(times)}; median {median(times):,.0f} ms'
    if missed := seconds.count(None):
        note += f'; {missed} never seen, and counted as {_MISSED_AFTER:g} s'
    return Row(figure, max(times), 'ms', goal, note, times)
