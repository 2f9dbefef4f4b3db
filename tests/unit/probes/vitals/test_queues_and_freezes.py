"""The rules for accept queues and freezes, and what the kernel says of real ones."""

import os
import signal
import socket
import struct
import subprocess

import pytest

from kicker._probes.network import sock_diag
from kicker._probes.network.sock_diag import Clients, ListenerTable
from kicker._probes.workload.vitals.freeze_check import FreezeCheck
from kicker._probes.workload.vitals.freezes import FROZEN_AFTER, Freezes
from kicker._probes.workload.vitals.queues import STUCK_AFTER, STUCK_UNPROVEN_AFTER, Queue
from kicker._probes.workload.vitals.services import Owner, RunningService, Services
from tests.unit.probes.feed import eventually


def clients(waiting, departed=0, accepted=(), is_held_by_client=False):
    return Clients(frozenset(waiting), departed, frozenset(accepted), is_held_by_client)


@pytest.mark.parametrize(
    ('at', 'stuck_after'),
    [
        pytest.param(lambda t: clients([1]), STUCK_AFTER, id='one client'),
        pytest.param(lambda t: clients(range(t + 1)), STUCK_AFTER, id='growing'),
        pytest.param(lambda t: clients(range(t, t + 5), t), STUCK_AFTER, id='clients reset'),
        pytest.param(
            lambda t: clients([], t + 1), STUCK_UNPROVEN_AFTER, id='clients reset at once'
        ),
        pytest.param(lambda t: clients([1], 0, [0], True), STUCK_UNPROVEN_AFTER, id='a download'),
        pytest.param(lambda t: clients([1], 0, [0], t <= 7), 7 + STUCK_AFTER, id='a late request'),
        pytest.param(lambda t: clients([1], 0, [0]), STUCK_AFTER, id='a request that hangs'),
        pytest.param(lambda t: clients(range(t, t + 4096)), None, id='always full, slow'),
        pytest.param(lambda t: clients(range(t // 2, 99)), None, id='one in two seconds'),
        pytest.param(lambda t: clients([], 128, [t]), None, id='always full of departed'),
    ],
)
def test_when_a_queue_is_stuck(at, stuck_after):
    queue = Queue(0)
    verdicts = [queue.take(at(t), t) or queue.is_stuck for t in range(60)]
    assert verdicts == [stuck_after is not None and t >= stuck_after for t in range(60)]


def test_a_queue_that_was_stuck_before_a_restart_is_so_until_it_moves():
    queue = Queue(0, is_stuck=True)
    verdicts = [queue.take(clients(each), 0) or queue.is_stuck for each in ([1], [1], [2])]
    assert verdicts == [True, True, False]


@pytest.fixture(params=['tcp', 'unix'])
def server(request, sockets):
    """A real listener, with functions that connect to it and that describe it."""
    is_tcp, made = request.param == 'tcp', []
    listener = socket.socket(socket.AF_INET if is_tcp else socket.AF_UNIX)
    listener.bind(('127.0.0.1', 0) if is_tcp else f'{sockets}/s')
    listener.listen()
    table, inode = ListenerTable(request.param), os.fstat(listener.fileno()).st_ino

    def connect():
        made.append(socket.socket(listener.family))
        made[-1].connect(listener.getsockname())
        return made[-1]

    yield listener, connect, lambda: next(each for each in table.read() if each.inode == inode)
    for each in listener, table, *made:
        each.close()


def test_the_kernel_tells_waiting_departed_and_served_clients_apart(server):
    listener, connect, listed = server
    first, second, _ = connect(), connect(), connect()
    eventually(lambda: listed().queued == 3)
    before = sock_diag.clients(listed())
    assert (len(before.waiting), *before[1:]) == (3, 0, frozenset(), False)

    second.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack('ii', 1, 0))
    second.close()
    eventually(lambda: sock_diag.clients(listed()).departed == 1)
    with listener.accept()[0] as served:
        assert sock_diag.clients(listed()).is_held_by_client == (listener.family == socket.AF_INET)
        first.send(b'GET')
        served.recv(3)
        after = sock_diag.clients(listed())
        assert after.waiting < before.waiting
        assert (len(after.waiting), len(after.accepted)) == (1, 1)
        eventually(lambda: not sock_diag.clients(listed()).is_held_by_client)
        if listener.family == socket.AF_INET:
            eventually(lambda: served.send(b'.') and sock_diag.clients(listed()).is_held_by_client)


def test_a_process_that_runs_between_its_stops_is_not_frozen():
    freezes = Freezes()
    for second in range(10):
        freezes.take(Owner('a.service'), f'switches {second}', second)
        assert freezes.faults() == []


@pytest.mark.parametrize('role', ['main process', 'holder of a port'])
def test_a_real_process_is_frozen_among_many_until_it_continues(role):
    services, me = Services(booted=0), os.getpid()
    check = FreezeCheck(services)
    with subprocess.Popen(['cat'], stdin=subprocess.PIPE) as process:
        pids = [*range(2**22 + 1, 2**22 + 300), process.pid if role == 'main process' else me]
        services.follow(
            {f's{n}': RunningService(f's{n}', '', p, 0) for n, p in enumerate(pids)}, 0
        )
        holders = {} if role == 'main process' else {process.pid: Owner('s299')}

        def reasons(now):
            check.sweep(holders, now)
            return [each['reason'] for each in check.freezes.faults()]

        try:
            process.send_signal(signal.SIGSTOP)
            os.waitpid(process.pid, os.WUNTRACED)
            assert reasons(0) == reasons(0) == reasons(0) == reasons(FROZEN_AFTER - 0.1) == []
            assert reasons(FROZEN_AFTER) == ['s299 is frozen']
        finally:
            process.send_signal(signal.SIGCONT)
        assert reasons(FROZEN_AFTER) == []
    check.close()


def test_a_pause_of_the_whole_machine_leaves_no_queue_stuck():
    queue = Queue(0)
    assert not any(queue.take(clients([1]), t) or queue.is_stuck for t in (0, 60))
