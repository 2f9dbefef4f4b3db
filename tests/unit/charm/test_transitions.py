"""A real change, told from a redelivery."""

import pytest

from kicker import HTTP, File, Kicker, Reading

A, B = Reading('ready', data={'address': 'a'}), Reading('ready', data={'address': 'b'})
DOWN, UNKNOWN = Reading('not-ready', 'no address'), Reading('unknown', 'no answer')


@pytest.fixture
def unit(start):
    def setup(charm):
        charm.k = Kicker(charm, {'ip': lambda: ((p := charm.config['path']) and File(p)) or None})
        charm.when(charm.k.on['ip'].transition, on_transition)
        for event in charm.k.on['ip'].ready, charm.k.on['ip'].not_ready:
            charm.when(event, lambda e: unit.deliveries.append((e.previous, e.reading)))

    def on_transition(event):
        unit.transitions.append((event.previous, event.reading))
        unit.last_ready = event.last_ready
        if unit.fails:
            raise OSError('cannot restart')

    unit = start(setup)
    unit.transitions, unit.deliveries, unit.fails = [], [], False
    return unit


def deliver(unit, *readings):
    for reading in readings:
        unit.daemon['ip'] = reading
        unit.kick()


@pytest.mark.parametrize(
    ('readings', 'expected'),
    [
        ([A], []),
        ([DOWN], []),
        ([UNKNOWN, A], []),
        ([A, B], [(A, B)]),
        ([A, DOWN, A], [(A, DOWN), (DOWN, A)]),
        ([A, UNKNOWN, A], []),
        ([A, UNKNOWN, B], [(A, B)]),
        ([DOWN, Reading('not-ready', 'another reason')], []),
    ],
)
def test_only_a_known_change_of_state_or_data_is_a_transition(unit, readings, expected):
    deliver(unit, *readings)
    assert unit.transitions == expected
    assert [reading for _, reading in unit.deliveries] == readings


def test_ready_and_not_ready_have_the_last_known_reading(unit):
    deliver(unit, A, UNKNOWN, DOWN, B)
    assert unit.deliveries == [(None, A), (A, UNKNOWN), (A, DOWN), (DOWN, B)]


def test_a_restart_redelivers_and_is_a_transition_only_if_something_changed(unit):
    deliver(unit, A)
    unit.daemon.restart()
    assert unit.daemon.kick_owed
    unit.kick()
    assert (unit.deliveries[-1], unit.transitions) == ((A, A), [])
    unit.daemon.restart()
    deliver(unit, B)
    assert unit.transitions == [(A, B)]


def test_a_change_that_was_undone_before_any_kick_is_none(unit):
    deliver(unit, A)
    unit.daemon['ip'] = B
    deliver(unit, A)
    assert (unit.deliveries[-1], unit.transitions) == ((A, A), [])


def test_a_hook_that_read_the_change_does_not_use_it_up(unit):
    deliver(unit, A)
    unit.daemon['ip'] = B
    unit.configure(path='/first')
    unit.kick()
    assert unit.transitions == [(A, B)]


def test_a_failed_kick_brings_the_transition_again_and_once(unit):
    deliver(unit, A)
    unit.fails = True
    with pytest.raises(Exception, match='cannot restart'):
        deliver(unit, B)
    unit.fails = False
    unit.kick()
    unit.daemon.restart()
    unit.kick()
    assert unit.transitions == [(A, B), (A, B)]


def test_a_changed_definition_starts_anew(unit):
    deliver(unit, A)
    unit.configure(path='/second')
    deliver(unit, B)
    assert (unit.deliveries[-1], unit.transitions) == ((None, B), [])
    deliver(unit, A)
    assert unit.transitions == [(B, A)]


def test_the_baseline_outlasts_a_spell_without_a_definition(unit):
    deliver(unit, A)
    unit.configure(path='')
    unit.kick()
    unit.configure(path='/first')
    deliver(unit, B)
    assert unit.transitions == [(A, B)]


@pytest.mark.parametrize('back', [A, B])
def test_after_an_outage_the_handler_can_tell_whether_the_data_changed(unit, back):
    deliver(unit, A, DOWN, Reading('not-ready', data={'link': 'down'}), UNKNOWN, back)
    assert unit.transitions[-1][1] == back
    assert unit.last_ready == A


def test_a_watch_that_was_never_ready_has_no_last_ready_reading(unit):
    deliver(unit, DOWN, A)
    assert (unit.transitions, unit.last_ready) == ([(DOWN, A)], None)


def test_a_rotated_password_loses_no_transition(start):
    seen = []

    def setup(charm):
        k = Kicker(
            charm, {'db': lambda: HTTP('http://db/', username='u', password=charm.config['path'])}
        )
        charm.when(k.on['db'].transition, lambda e: seen.append((e.previous, e.reading)))

    unit = start(setup)
    unit.daemon['db'] = A
    unit.kick()
    unit.daemon['db'] = B
    unit.configure(path='rotated')
    unit.kick()
    assert seen == [(A, B)]
