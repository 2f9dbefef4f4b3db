"""Scheduling, deadlines and thresholds, with a probe that does as each test says."""

import asyncio
import itertools
import queue
import socket
import threading
import time
from typing import NamedTuple

import pytest

from kicker import Reading, Watch
from kicker._monitor.runner import Runner
from kicker._probes.base import Probe
from tests.unit.probes.feed import DEADLINE, NEVER, eventually

UP, DOWN, WORSE = Reading('ready'), Reading('not-ready', 'down'), Reading('not-ready', 'worse')


class Scripted(Watch):
    _kind = 'scripted'

    def __init__(
        self,
        read,
        *,
        period=NEVER,
        timeout=DEADLINE,
        threshold=1,
        debounce=0.0,
        pushed=False,
        **more,
    ):
        self.read = read
        self.debounce = debounce
        self.pushed = pushed
        super().__init__(period=period, timeout=timeout, threshold=threshold, jitter=0, **more)

    def create_probe(self, host):
        probe = Probe(host, 'it')
        probe.read, probe.debounce = lambda: self.read(host), self.debounce
        probe.pushed = self.pushed
        return probe


@pytest.fixture(autouse=True)
def scripted_probes(monkeypatch):
    monkeypatch.setattr('kicker._monitor.runner.create_probe', Scripted.create_probe)


class Attempt(NamedTuple):
    task: asyncio.Task
    checking: bool


class Gate:
    """A probe whose every read blocks a thread until it is told its outcome."""

    def __init__(self):
        self.entered = queue.Queue()
        self.outcomes = queue.Queue()

    async def __call__(self, host):
        attempt = Attempt(asyncio.current_task(), host.checking)

        def block():
            self.entered.put(attempt)
            return self.outcomes.get(timeout=DEADLINE)

        return await host.in_thread('gate', block)

    def wait(self):
        return self.entered.get(timeout=DEADLINE)


def in_turn(*readings):
    left = list(readings)

    async def read(host):
        return left.pop(0) if len(left) > 1 else left[0]

    return read


def test_the_threshold_counts_failures_in_a_row_and_every_probe_is_reported(start):
    read = in_turn(UP, DOWN, DOWN, UP, DOWN, DOWN, DOWN, UP)
    feed = start(Scripted(read, period=0.01, threshold=3))
    feed.until('not-ready')
    feed.until('ready')
    assert feed.readings[:8] == [UP] * 6 + [DOWN, UP]


def test_the_threshold_holds_back_neither_a_first_reading_nor_a_check(start):
    feed = start(Scripted(in_turn(DOWN, UP, DOWN), threshold=3))
    feed.until('not-ready')
    assert [feed.check(), feed.check()] == [UP, DOWN]


def test_a_burst_of_signals_is_one_failure_and_a_pushed_watch_then_probes(start, monitor):
    feed = start(Scripted(in_turn(UP, DOWN), threshold=3, pushed=True))
    feed.until('ready')
    pushed_at = time.monotonic()
    monitor.call(lambda: [feed.runner.push(step) for step in [DOWN, WORSE] * 3])
    feed.until('not-ready')
    assert time.monotonic() - pushed_at >= 2
    assert feed.readings == [UP] * 8 + [DOWN]


def test_a_blip_below_the_threshold_is_hidden_and_forgotten(start, monitor):
    feed = start(Scripted(in_turn(UP), threshold=2, pushed=True))
    feed.until('ready')
    for count in 3, 5:
        monitor.call(lambda: feed.runner.push(DOWN))
        eventually(lambda count=count: len(feed.readings) >= count)
    assert feed.changes == [UP]


def test_stable_waits_out_its_time_again_after_each_failure(start, monitor):
    feed = start(Scripted(in_turn(Reading('ready', 'it runs', {'a': 1})), stable=0.3))
    waiting = Reading('not-ready', 'it runs, but not yet for 0.3 s', {'a': 1})
    assert feed.until() == waiting
    feed.until('ready')
    failed_at = time.monotonic()
    monitor.call(lambda: feed.runner.push(DOWN))
    assert feed.check() == waiting
    feed.until('ready')
    assert time.monotonic() - failed_at >= 0.3


def test_stable_needs_a_probe_that_passes_at_its_end(start):
    feed = start(Scripted(in_turn(UP, DOWN), stable=0.05))
    feed.until('not-ready', 'down')
    assert not any(feed.readings)


@pytest.mark.parametrize('change', ['write', 'delete', 'create', 'entry'])
def test_a_change_of_a_wake_on_path_starts_probes(start, tmp_path, mocker, change):
    followed = mocker.spy(Runner, 'hint')
    path, answers = tmp_path / 'run/app.pid', [UP]

    async def read(host):
        return answers.pop(0) if len(answers) > 1 else answers[0]

    if change != 'create':
        path.parent.mkdir()
        path.touch()
    feed = start(Scripted(read, wake_on=[path.parent if change == 'entry' else path]))
    eventually(lambda: followed.called)
    answers[:] = [UP, UP, UP, DOWN, DOWN, DOWN, UP]  # A server lags behind its file.
    path.parent.mkdir(exist_ok=True)
    path.write_text('1') if change in ('write', 'create') else path.unlink()
    feed.until('not-ready')
    feed.until('ready')


def test_a_check_does_not_take_the_result_of_a_probe_that_began_before_it(start):
    gate, done = Gate(), threading.Event()
    feed = start(Scripted(gate))
    stale = gate.wait()
    feed.request_check(done.set)
    eventually(stale.task.cancelled)
    gate.outcomes.put(UP)
    assert gate.wait().checking
    gate.outcomes.put(DOWN)
    assert done.wait(DEADLINE)
    assert feed.readings == [DOWN]


def test_checks_that_overlap_each_get_a_probe_that_began_after_them(start):
    gate, answers = Gate(), queue.Queue()
    feed = start(Scripted(gate))
    gate.wait()
    gate.outcomes.put(UP)
    feed.until('ready')
    feed.request_check(lambda: answers.put(feed.readings[-1]))
    gate.wait()
    feed.request_check(lambda: answers.put(feed.readings[-1]))
    gate.outcomes.put(DOWN)
    gate.outcomes.put(WORSE)
    assert [answers.get(timeout=DEADLINE) for _ in range(2)] == [DOWN, WORSE]


def test_a_hint_during_a_probe_earns_one_more(start, monitor):
    gate = Gate()
    feed = start(Scripted(gate))
    gate.wait()
    monitor.call(feed.runner.hint)
    gate.outcomes.put(DOWN)
    gate.outcomes.put(UP)
    feed.until('ready')
    assert feed.readings == [DOWN, UP]


def test_a_probe_that_never_returns_costs_one_thread_and_delays_nobody(start):
    gate = Gate()
    stuck = start(Scripted(gate, period=0.01, timeout=0.05))
    gate.wait()
    for _ in range(3):
        stuck.until('unknown', 'it did not answer within 0.05 s')
    assert stuck.check().state == 'unknown'
    start(Scripted(in_turn(UP))).until('ready')
    assert gate.entered.empty()
    stuck.stop()
    gate.outcomes.put(UP)


def test_a_watch_has_three_threads_at_most_however_many_of_its_calls_hang(start):
    entered, release, reads = queue.Queue(), threading.Event(), itertools.count()

    def hang():
        entered.put(threading.current_thread())
        release.wait(DEADLINE)
        return UP

    feed = start(
        Scripted(lambda host: host.in_thread(f'/{next(reads)}', hang), period=0.01, timeout=0.02)
    )
    threads = [entered.get(timeout=DEADLINE) for _ in range(3)]
    for _ in range(6):
        feed.until('unknown', 'did not answer')
    assert entered.empty()
    assert all(thread.daemon for thread in threads)  # So none holds up exit.
    release.set()
    feed.until('ready')


def test_a_socket_that_a_thread_opens_after_the_timeout_is_closed(start):
    late, entered, release = socket.socket(), threading.Event(), threading.Event()

    def connect():
        entered.set()
        release.wait(DEADLINE)
        return late

    feed = start(Scripted(lambda host: host.in_thread('/s', connect), period=NEVER, timeout=0.05))
    assert entered.wait(DEADLINE)
    feed.until('unknown', 'did not answer')
    feed.check()  # It begins only once the first probe has ended.
    release.set()
    eventually(lambda: late.fileno() == -1)


def test_a_probe_that_raises_reads_unknown_and_is_logged_once(start, caplog):
    feed = start(Scripted(lambda host: 1 / 0, period=0.01))
    for _ in range(3):
        feed.until('unknown', 'cannot probe it: ZeroDivisionError')
    assert len(caplog.records) == 1
    caplog.clear()


def test_a_report_that_raises_does_not_end_the_watch(monitor, caplog):
    reports = []
    monitor.start(Scripted(in_turn(UP), period=0.01), lambda r: reports.append(r) or 1 / 0)
    eventually(lambda: len(reports) >= 3)
    caplog.clear()


def test_steps_between_two_kinds_of_not_ready_merge_but_the_last_arrives(start, monitor):
    feed = start(Scripted(in_turn(UP), debounce=0.2))
    feed.until('ready')
    steps = [DOWN, Reading('not-ready', 'passing through'), WORSE]
    monitor.call(lambda: [feed.runner.push(step) for step in steps])
    feed.until('not-ready', 'worse')
    assert feed.changes == [UP, DOWN, WORSE]


@pytest.mark.parametrize('end', ['stop', 'close'])
def test_ending_cancels_the_probe_and_answers_checks(start, monitor, end):
    gate, done, late = Gate(), threading.Event(), threading.Event()
    feed = start(Scripted(gate))
    attempt = gate.wait()
    feed.request_check(done.set)
    feed.stop() if end == 'stop' else monitor.close()
    feed.request_check(late.set)
    assert done.wait(DEADLINE)
    assert late.wait(DEADLINE)
    eventually(attempt.task.cancelled)
    gate.outcomes.put(UP)
    assert feed.readings == []


def test_a_task_that_starts_while_its_watch_stops_is_cancelled(start, monitor):
    feed = start(Scripted(in_turn(UP)))
    feed.until('ready')
    task = monitor.call(lambda: feed.runner.stop() or feed.runner.spawn(asyncio.sleep(NEVER)))
    monitor.close()
    assert task.cancelled()


def test_a_closed_monitor_starts_nothing(start, monitor):
    monitor.close()
    with pytest.raises(RuntimeError, match='the monitor is closed'):
        start(Scripted(in_turn(UP)))


@pytest.mark.parametrize('trouble', ['hangs', 'raises', 'is unknown'])
def test_a_pushed_watch_that_gets_no_answer_tries_again_before_its_period(start, trouble):
    attempts = itertools.count()

    async def read(host):
        if next(attempts):
            return UP
        if trouble == 'hangs':
            await asyncio.Event().wait()
        if trouble == 'raises':
            raise ConnectionResetError
        return Reading('unknown', 'busy')

    feed = start(Scripted(read, timeout=0.1, pushed=True))
    feed.until('unknown')
    feed.until('ready')
