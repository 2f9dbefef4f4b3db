"""An event that is deferred again after each release rests, and later ones wait behind it."""

import pytest

import kicker

from .test_defer import DOWN, UP, WATCHES, waiting_for
from .test_defer import runs as runs


def restarting(unit_of, own, runs):
    def restart(event):
        runs.append('restart')
        unit_of().daemon.will_read('db', DOWN)
        own.defer(event, until='db')

    return restart


@pytest.fixture
def unit(start, runs):
    """Two events wait for `db`, and the first restarts it whenever it runs."""

    def setup(charm):
        own = kicker.Kicker(charm, WATCHES)
        charm.when(charm.on.config_changed, restarting(lambda: unit, own, runs))
        charm.when(charm.on.update_status, waiting_for(own, 'db', runs, 'later'))

    unit = start(setup)
    unit.daemon['db'] = UP
    unit.configure(path='/a')
    unit.update_status()
    runs.clear()
    return unit


def test_a_handler_that_restarts_and_defers_leaves_the_workload_up_for_ever_longer(start, runs):
    def setup(charm):
        own = kicker.Kicker(charm, WATCHES)
        charm.when(charm.on.config_changed, restarting(lambda: unit, own, runs))

    unit = start(setup)
    unit.daemon['db'] = UP
    unit.configure(path='/a')
    unit.daemon['db'] = UP
    unit.kick()
    rests = []
    for _ in range(7):
        unit.daemon['db'] = UP
        unit.kick()
        unit.update_status()
        assert len(runs) == 2 + len(rests)
        rests.append(unit.daemon.retry_after)
        unit.kick()

    assert rests == [1, 4, 16, 64, 256, 300, 300]


def test_the_kicks_of_another_deferred_event_do_not_cut_that_time_short(start, runs):
    def setup(charm):
        own = kicker.Kicker(charm, WATCHES)
        charm.when(charm.on.config_changed, restarting(lambda: unit, own, runs))
        charm.when(charm.on.update_status, lambda event: own.defer(event, after=3))

    unit = start(setup)
    unit.daemon['db'] = UP
    unit.configure(path='/a')
    unit.update_status()
    seconds = 0
    while seconds < 60:
        unit.daemon['db'] = UP
        seconds += unit.daemon.retry_after
        unit.kick()

    assert len(runs) == 5  # At once, then after no rest, and after 1, 4 and 16 s.


def test_events_keep_their_order_when_the_watch_fails_again_under_the_first(start, runs):
    def setup(charm):
        def first(event):
            runs.append('first')
            if not own.check('db'):
                own.defer(event, until='db')

        own = kicker.Kicker(charm, WATCHES)
        charm.when(charm.on.config_changed, first)
        charm.when(charm.on.update_status, waiting_for(own, 'db', runs, 'second'))

    unit = start(setup)
    unit.daemon['db'] = DOWN
    unit.configure(path='/a')
    unit.update_status()
    unit.daemon['db'] = UP
    unit.daemon.will_read('db', DOWN)
    unit.kick()
    runs.clear()

    unit.daemon['db'] = UP
    unit.kick()
    unit.kick()
    assert (runs, unit.daemon.retry_after) == (['first', 'second'], None)


def test_a_handler_that_restarts_for_ever_lets_later_events_pass_in_the_end(unit, runs):
    for _ in range(12):
        unit.daemon['db'] = UP
        unit.kick()

    assert (runs, unit.daemon.retry_after) == (['restart'] * 6 + ['later'], 300)


def test_so_does_one_whose_watch_never_stays_ready_for_long_enough(unit, runs):
    for reading in (UP, UP, DOWN, UP):
        unit.daemon['db'] = reading
        unit.kick()

    assert (runs, unit.daemon.retry_after) == (['restart', 'later'], 1)
