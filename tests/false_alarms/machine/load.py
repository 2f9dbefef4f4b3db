"""Keeps the servers in use until its input ends, and then prints its counts as JSON.

Usage: load.py SECONDS_BETWEEN_CHORES. Each burst and each chore is announced on stderr.
"""

import collections
import functools
import itertools
import json
import random
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from clients import CLIENTS, get

T = TypeVar('T')

_RELOADED = 'nginx apache2 haproxy gunicorn mosquitto postgresql postfix'
_RESTARTED = f'{_RELOADED} redis-server memcached mariadb'
_REINSTALLED = 'apache2 haproxy memcached mosquitto redis-server'
_CHORES = [
    *(f'systemctl reload {name}' for name in _RELOADED.split()),
    *(f'systemctl restart {name}' for name in _RESTARTED.split()),
    *(f'dpkg --install /var/tmp/repacked/{name}_*.deb' for name in _REINSTALLED.split()),
    *2 * ['logrotate --force /etc/logrotate.conf'],
    'systemctl daemon-reload',
]
_BURST_GAP = 15.0
_BURST_CLIENTS = 60
# So many clients keep gunicorn's two workers busy with requests that take so many seconds. Its
# queue then stays as long as it is, or full, though it moves.
_CROWDS = ((20, 0.05), (150, 0.05), (6, 0.5))
_CROWD_SECONDS = 12.0

ended = threading.Event()
lock = threading.Lock()
counts = {name: collections.Counter() for name in ('answered', 'unanswered', 'done', 'failed')}
longest_queues = collections.Counter()


def count(what: str, name: str) -> None:
    with lock:
        counts[what][name] += 1


def say(text: str) -> None:
    print(f'{time.strftime("%H:%M:%S", time.gmtime())} {text}', file=sys.stderr, flush=True)


def shuffled_forever(items: Sequence[T]) -> Iterator[T]:
    while True:
        yield from random.sample(items, len(items))


def ask(server: str, request: Callable[[], None]) -> None:
    try:
        request()
    except Exception:  # Each library has its own, and some requests meet a restart.
        count('unanswered', server)
        time.sleep(0.1)
    else:
        count('answered', server)


def steady(server: str) -> None:
    request, gap = CLIENTS[server]
    while not ended.wait(random.expovariate(1 / gap)):
        ask(server, request)


def note_queues() -> None:
    for line in subprocess.check_output(['ss', '-Hltn'], text=True).splitlines():
        _, queued, _, address, _ = line.split()
        port = address.rpartition(':')[2]
        longest_queues[port] = max(longest_queues[port], int(queued))


def burst(server: str) -> None:
    say(f'{_BURST_CLIENTS} clients of {server} at once')
    together = threading.Barrier(_BURST_CLIENTS + 1)
    with ThreadPoolExecutor(_BURST_CLIENTS) as pool:
        for _ in range(_BURST_CLIENTS):
            pool.submit(lambda: (together.wait(), ask(server, CLIENTS[server][0])))
        together.wait()
        note_queues()


def crowd(clients: int, seconds: float) -> None:
    say(f'{clients} clients of gunicorn for {_CROWD_SECONDS:g} s, at {seconds:g} s a request')
    until = time.monotonic() + _CROWD_SECONDS

    def keep_asking() -> None:
        while time.monotonic() < until:
            ask('gunicorn', lambda: get(8000, f'/?{seconds}'))

    with ThreadPoolExecutor(clients) as pool:
        for _ in range(clients):
            pool.submit(keep_asking)
        time.sleep(_CROWD_SECONDS / 2)
        note_queues()


def bursts() -> None:
    crowds = shuffled_forever([functools.partial(crowd, *each) for each in _CROWDS])
    others = shuffled_forever([functools.partial(burst, server) for server in CLIENTS])
    for kind in itertools.cycle([crowds, others, others]):
        if ended.wait(_BURST_GAP):
            return
        next(kind)()
        count('done', 'bursts')


def chores(gap: float) -> None:
    for chore in shuffled_forever(_CHORES):
        if ended.wait(gap):
            return
        say(chore)
        script = f'exec </dev/null 2>&1; DEBIAN_FRONTEND=noninteractive {chore}'
        done = subprocess.run(script, shell=True, stdout=subprocess.PIPE, text=True)
        if done.returncode:
            say(f'{chore} failed: {done.stdout}')
            count('failed', chore)
        else:
            count('done', ' '.join(chore.split()[:2]))


if __name__ == '__main__':
    jobs = [bursts, functools.partial(chores, float(sys.argv[1]))]
    jobs += [functools.partial(steady, server) for server in CLIENTS]
    with ThreadPoolExecutor(len(jobs)) as pool:
        futures = [pool.submit(job) for job in jobs]
        sys.stdin.read()
        ended.set()
    for future in futures:
        future.result()
    print(json.dumps({**counts, 'longest queues': +longest_queues}))
