"""`kicker.testing` adds, changes and drops watches as the daemon does."""

import pytest
from ops.testing import State

import kicker.testing
from kicker import File, Kicker, Reading
from tests.unit.charm.charms import context

READY = Reading('ready')


class Unit:
    def __init__(self):
        self.watches = {'db': File('/db')}
        self.changes = []
        self.ctx = context(self._setup)
        self.daemon = kicker.testing.Daemon(self.ctx)

    def _setup(self, charm):
        charm.k = Kicker(charm, lambda: self.watches)
        charm.when(charm.k.on.changed, lambda event: self.changes.append(event.changes))

    def hook(self):
        """Run a hook, and return what it read."""
        with self.ctx(self.ctx.on.config_changed(), State()) as manager:
            reading = manager.charm.k['db']
            manager.run()
        return reading


@pytest.fixture
def unit():
    unit = Unit()
    with unit.daemon:
        unit.daemon['db'] = READY
        unit.daemon.kick(State())
        yield unit


def test_a_reading_given_before_the_first_dispatch_is_delivered_once(unit):
    assert unit.hook() == READY
    assert not unit.daemon.kick_owed
    assert unit.changes == [{'db': READY}]


def test_a_dropped_watch_loses_its_reading_and_earns_a_kick(unit):
    unit.watches = {}
    unit.hook()
    assert unit.daemon.kick_owed
    assert unit.hook() == Reading('unknown', 'not configured')
    unit.daemon.kick(State())
    assert unit.changes[1:] == [{}]
    assert not unit.daemon.kick_owed


def test_a_watch_that_is_added_again_reads_what_it_was_given(unit):
    unit.watches = {}
    unit.hook()
    unit.watches = {'db': File('/db')}
    unit.daemon.kick(State())
    assert unit.daemon.kick_owed
    assert unit.hook() == READY


def test_a_changed_definition_earns_a_kick(unit):
    unit.watches = {'db': File('/other')}
    unit.hook()
    assert unit.daemon.kick_owed
    unit.daemon.kick(State())
    assert unit.changes[1:] == [{'db': READY}]


def test_a_reading_given_to_a_watch_that_stays_undefined_does_not_last(unit):
    unit.watches = {'db': None}
    unit.hook()
    unit.daemon['db'] = READY
    unit.hook()
    assert unit.hook() == Reading('unknown', 'not configured')
