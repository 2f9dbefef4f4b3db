"""What is stored for transitions and jitter."""

import random

import pytest

import kicker
from kicker import Reading
from kicker._daemon.state_file import StateFile
from kicker._daemon.watch_set import WatchSet
from kicker._delivery.ledger import Ledger
from kicker._monitor.debounce import Debouncer
from kicker._protocol import state
from kicker._protocol.settings import Settings, digest
from kicker._watches.specs import to_spec

from .rig import until
from .stored import Stored

A, B = Reading('ready', data={'address': 'a'}), Reading('ready', data={'address': 'b'})
DOWN = Reading('not-ready', 'no address')
WARMING_UP, UNKNOWN = Reading('not-ready', 'not yet stable'), Reading('unknown')

SINCE = '2026-12-29T13:00:00.000+00:00'


class Daemon(Stored):
    def __init__(self, paths, definition=7):
        super().__init__(paths)
        self.ledger.define('ip', definition=definition)


@pytest.mark.parametrize(
    ('definition', 'reading', 'expected'), [(7, A, []), (7, B, ['ip']), (8, B, [])]
)
def test_a_new_daemon_compares_with_what_the_last_delivered(paths, definition, reading, expected):
    Daemon(paths).deliver(A)
    assert Daemon(paths, definition).deliver(reading)['transitions'] == expected


def test_the_file_is_written_only_when_a_baseline_changes(paths):
    Daemon(paths).deliver(A)
    daemon = Daemon(paths)
    paths.state.unlink()
    for reading in A, UNKNOWN, Reading('ready', 'another reason', A.data):
        daemon.deliver(reading)
    daemon.ledger.record('ip', B)
    daemon.store.save()
    assert list(paths.state_folder.iterdir()) == []


def test_the_last_ready_reading_outlives_the_daemon(paths):
    Daemon(paths).deliver(A)
    Daemon(paths).deliver(DOWN)
    shown = Daemon(paths).deliver(B)
    assert shown['previous']['ip']['reason'] == DOWN.reason
    assert shown['last_ready']['ip']['data'] == A.data


def test_counting_for_stable_after_a_restart_is_no_transition(paths):
    Daemon(paths).deliver(A)
    daemon = Daemon(paths)
    assert daemon.deliver(WARMING_UP, provisional=True)['transitions'] == []
    assert daemon.deliver(A)['transitions'] == []


@pytest.mark.parametrize(
    ('probes', 'expected'),
    [
        ([DOWN, A], []),
        ([DOWN, DOWN, A], []),
        ([DOWN, DOWN, DOWN], [DOWN]),
        ([DOWN, DOWN, DOWN, A], [DOWN, A]),
        ([DOWN, B], [B]),
        ([UNKNOWN, DOWN, A], []),
        ([A, UNKNOWN, UNKNOWN, UNKNOWN, A], []),
        ([A, UNKNOWN, UNKNOWN, UNKNOWN, DOWN], [DOWN]),
    ],
)
def test_after_a_restart_the_threshold_still_hides_failures_from_transitions(
    paths, probes, expected
):
    def report(reading):
        shown = daemon.deliver(reading, provisional=debouncer.is_provisional)
        transitions.extend(reading for _ in shown['transitions'])

    Daemon(paths).deliver(A)
    daemon, transitions = Daemon(paths), []
    debouncer = Debouncer(kicker.File('/x', threshold=3), report)
    for second, reading in enumerate(probes):
        debouncer.take(reading, at=second, debounce=0)
    assert transitions == expected


def test_a_provisional_reading_is_judged_by_a_baseline_that_arrives_after_it(paths):
    daemon = Daemon(paths)
    daemon.deliver(DOWN)
    daemon.ledger.record('ip', A)
    daemon.ledger.show_transitions()
    in_flight = daemon.ledger.generation
    daemon.ledger.record('ip', UNKNOWN)
    daemon.ledger.record('ip', WARMING_UP, provisional=True)
    daemon.ledger.acknowledge(in_flight, {})
    assert daemon.ledger.show_transitions()['transitions'] == []


def test_a_definition_that_is_changed_back_starts_anew_too(paths):
    Daemon(paths).deliver(A)
    Daemon(paths, definition=8).store.save()
    assert Daemon(paths).deliver(B)['transitions'] == []


def test_a_stored_reading_that_cannot_be_taken_is_no_baseline(paths):
    reading = {'state': 'degraded', 'reason': '', 'data': {}, 'since': SINCE}
    watches = {'ip': {'definition': 7, 'reading': reading, 'earlier_ready': None}}
    StateFile(paths).save({'baselines': watches})
    assert Daemon(paths).deliver(A) == {'previous': {}, 'last_ready': {}, 'transitions': []}


def test_the_baseline_of_a_watch_that_was_dropped_goes_with_it(paths):
    daemon = Daemon(paths)
    daemon.deliver(A)
    daemon.ledger.forget('ip')
    daemon.ledger.show_transitions()
    daemon.ledger.acknowledge(daemon.ledger.generation, {})
    daemon.store.save()
    assert state.load(paths).sections['baselines'] == {}


def test_jitter_spreads_units_and_is_drawn_once():
    ledgers = [Ledger(lambda: 0.0, random.Random(seed)) for seed in range(200)]
    for ledger in ledgers:
        ledger.schedule('poll', after=60, every=60, jitter=30)
    due = [ledger.timers['poll'].due for ledger in ledgers]
    assert {int(each // 10) for each in due} == {6, 7, 8}

    ledgers[0].schedule('poll', after=60, every=60, jitter=30)
    assert ledgers[0].timers['poll'].due == due[0]


def test_a_timer_with_jitter_keeps_its_phase_through_a_restart(paths):
    daemon = Daemon(paths)
    daemon.ledger.schedule('poll', after=60, every=60, jitter=1e6)
    daemon.store.save()
    again = Daemon(paths).ledger
    again.schedule('poll', after=60, every=60, jitter=1e6)
    assert again.timers['poll'].due == pytest.approx(daemon.ledger.timers['poll'].due, abs=1)


def test_a_new_watch_that_counts_out_stable_has_no_transition(rig):
    def readings():
        return rig.ask({'do': 'snapshot'})['readings']

    rig.switch.touch()
    rig.settings = lambda: Settings({'switch': to_spec(kicker.File(rig.switch, stable=1000))})
    rig.start()
    until(readings)
    rig.await_status('up-to-date')
    assert readings()['switch']['state'] == 'not-ready'
    assert not rig.paths.state.exists()


def test_a_real_watch_with_stable_has_a_transition_only_once_it_has_failed(rig):
    def transitions_when(state):
        def shown():
            snapshot = rig.ask({'do': 'snapshot', 'kick': True})
            return snapshot['readings'].get('switch', {}).get('state') == state and snapshot

        return until(shown)['transitions']

    def start():
        watch = kicker.File(rig.switch, stable=1000)
        rig.settings = lambda: Settings({'switch': to_spec(watch)})
        ready = {'state': 'ready', 'reason': '', 'data': {}, 'since': SINCE}
        baseline = {'definition': digest(to_spec(watch)), 'reading': ready, 'earlier_ready': None}
        StateFile(rig.paths).save({'baselines': {'switch': baseline}})
        rig.start()

    rig.dispatch('exit 1')  # Nothing is acknowledged, so the baseline stays.
    rig.switch.touch()
    start()
    assert transitions_when('not-ready') == []
    rig.switch.unlink()
    until(lambda: transitions_when('not-ready') == ['switch'])


@pytest.mark.parametrize('restarts', [False, True])
@pytest.mark.parametrize(('change', 'expected'), [('PGPASSWORD', ['db']), ('PGHOST', [])])
def test_only_a_change_of_what_is_watched_drops_the_baseline(paths, restarts, change, expected):
    def start():
        return Stored(paths), WatchSet(lambda *_: None, lambda *_: None)

    def define(**env):
        watches.define({'db': to_spec(kicker.Command(['psql'], env=env))}, lambda _: daemon.ledger)

    daemon, watches = start()
    define()
    daemon.deliver(A, 'db')
    if restarts:
        daemon, watches = start()
    define(**{change: 'new'})

    assert daemon.deliver(B, 'db')['transitions'] == expected


def test_a_kick_that_rotates_a_password_does_not_get_its_transition_again(paths):
    daemon = Stored(paths)
    ledger = daemon.ledger
    ledger.define('ip', definition=1, subject=9)
    daemon.deliver(A)
    ledger.record('ip', B)
    generation = ledger.generation
    assert ledger.show_transitions()['transitions'] == ['ip']
    ledger.define('ip', definition=2, subject=9)
    ledger.acknowledge(generation, {})

    assert daemon.deliver(B)['transitions'] == []
