"""`Kicker.defer`: when a deferred event's handler runs, and which kicks are asked for."""

import dataclasses
from unittest import mock

import pytest
from ops import testing

import kicker
import kicker.testing
from kicker import Reading

from .charms import charm_class, context

UP, DOWN = Reading('ready'), Reading('not-ready', 'it is down')
WATCHES = {'db': kicker.Service('db'), 'web': kicker.Service('web')}


def waiting_for(own, name, runs, label=None):
    def handler(event):
        runs.append(label or name)
        if not own[name]:
            own.defer(event, until=name)

    return handler


@pytest.fixture
def runs():
    return []


@pytest.fixture
def unit(start, runs):
    """Its config-changed has run once, and waits for `db`."""

    def setup(charm):
        own = kicker.Kicker(charm, WATCHES)
        charm.when(charm.on.config_changed, waiting_for(own, 'db', runs))

    unit = start(setup)
    unit.daemon['db'] = DOWN
    unit.configure(path='/a')
    assert runs == ['db']
    return unit


def test_the_handler_runs_again_only_once_the_watch_is_ready(unit, runs):
    unit.update_status()
    unit.daemon['web'] = UP
    unit.kick()
    unit.daemon['db'] = Reading('unknown', 'no bus')
    unit.kick()
    assert (runs, unit.daemon.kick_owed, unit.daemon.retry_after) == (['db'], False, None)

    unit.daemon['db'] = UP
    assert unit.daemon.kick_owed
    unit.kick()
    unit.update_status()
    assert runs == ['db', 'db']


def test_the_same_event_anew_runs_the_handler_since_it_may_be_the_cure(unit, runs):
    unit.update_status()
    unit.configure(path='/b')
    assert runs == ['db', 'db']

    unit.update_status()
    assert runs == ['db', 'db']
    unit.daemon['db'] = UP
    unit.kick()
    unit.kick()
    assert len(runs) == (4 if unit.queues_repeats else 3)


@pytest.mark.parametrize('emitter_is_first', [True, False])
def test_so_does_a_repeat_from_another_deferred_handler(start, runs, emitter_is_first):
    emits = []

    def setup(charm):
        def emit_later(event):
            if emits and emits.pop():
                charm.on.config_changed.emit()
            event.defer()

        own = kicker.Kicker(charm, WATCHES)
        charm.when(charm.on.config_changed, waiting_for(own, 'db', runs))
        charm.when(charm.on.update_status, emit_later)

    unit = start(setup)
    if emitter_is_first:
        unit.update_status()
    unit.configure(path='/a')
    unit.update_status()
    assert runs == ['db']

    emits.append(True)
    unit.kick()
    unit.kick()
    assert runs == ['db', 'db']


def test_each_handler_of_an_event_waits_for_its_own_watch_and_in_order(start, runs):
    def setup(charm):
        def plain(event):
            runs.append('plain')
            event.defer()

        own = kicker.Kicker(charm, WATCHES)
        charm.when(charm.on.config_changed, waiting_for(own, 'db', runs, 'first'))
        charm.when(charm.on.config_changed, plain)
        charm.when(charm.on.config_changed, waiting_for(own, 'web', runs))
        charm.when(charm.on.config_changed, waiting_for(own, 'db', runs, 'second'))
        charm.when(charm.on.update_status, waiting_for(own, 'db', runs, 'third'))

    unit = start(setup)
    unit.configure(path='/a')
    unit.update_status()
    runs.clear()

    unit.daemon['web'] = UP
    unit.kick()
    assert runs == ['plain', 'web']
    unit.daemon['db'] = UP
    unit.kick()
    assert runs[2:] == ['first', 'plain', 'second', 'third']


def test_a_daemon_that_is_down_leaves_it_to_the_handler(unit, runs):
    unit.daemon.health = Reading('unknown', 'it is not running')
    unit.update_status()
    assert runs == ['db', 'db']

    unit.daemon.health = unit.daemon['db'] = UP
    unit.kick()
    assert runs == ['db', 'db', 'db']


@pytest.mark.parametrize('until', [None, 'db'])
def test_with_no_change_to_wait_for_the_delay_grows(start, runs, until):
    def setup(charm):
        def handler(event):
            runs.append('db')
            if len(runs) < 9:
                own.defer(event, until=until)

        own = kicker.Kicker(charm, WATCHES)
        charm.when(charm.on.config_changed, handler)

    unit = start(setup)
    unit.daemon['db'] = UP
    unit.configure(path='/a')
    delays = []
    for _ in range(9):
        delays.append(unit.daemon.retry_after)
        unit.kick()

    assert delays == [1, 2, 4, 8, 16, 32, 60, 60, None]
    assert unit.daemon.timers == {}


def test_other_hooks_do_not_make_the_delay_grow(start):
    def setup(charm):
        own = kicker.Kicker(charm)
        charm.when(charm.on.config_changed, own.defer)

    unit = start(setup)
    unit.configure(path='/a')
    unit.kick()
    for _ in range(4):
        unit.update_status()

    assert unit.daemon.retry_after == 2


def test_a_reading_from_before_a_restart_does_not_release_the_event(start, runs):
    def setup(charm):
        def restart(event):
            runs.append('restart')
            own.defer(event, until='db')

        own = kicker.Kicker(charm, WATCHES)
        charm.when(charm.on.config_changed, restart)

    unit = start(setup)
    unit.daemon['db'] = UP
    unit.daemon.will_read('db', DOWN)
    unit.configure(path='/a')
    unit.kick()

    assert (runs, unit.daemon.retry_after) == (['restart'], None)


def test_the_soonest_time_gets_the_kick_and_any_hook_may_come_first(start):
    delays = {'slow': 60, 'quick': 5}

    def setup(charm):
        def after(name):
            return lambda event: name in delays and own.defer(event, after=delays[name])

        own = kicker.Kicker(charm)
        charm.when(charm.on.config_changed, after('quick'))
        charm.when(charm.on.config_changed, after('slow'))

    unit = start(setup)
    unit.configure(path='/a')
    assert unit.daemon.retry_after == 5
    del delays['quick']
    unit.kick()
    assert unit.daemon.retry_after == 60
    del delays['slow']
    unit.update_status()
    assert unit.daemon.retry_after is None


@pytest.mark.parametrize('later', ['no watch', 'no late watch', 'another key', 'no library'])
def test_a_refresh_that_drops_the_watch_loses_no_event(runs, later):
    def before(charm):
        charm.when(charm.on.start, waiting_for(kicker.Kicker(charm, WATCHES), 'db', runs))

    def after(charm):
        if later != 'no library':
            watches = {'no watch': {}, 'no late watch': dict}.get(later, WATCHES)
            kicker.Kicker(charm, watches, key='k' if later == 'another key' else None)
        charm.when(charm.on.start, lambda _: runs.append('new code'))

    old, new = context(before), context(after)
    with kicker.testing.Daemon(new) as daemon:
        state = old.run(old.on.start(), testing.State())
        assert [each.name for each in state.deferred] == ['start']
        state = new.run(new.on.upgrade_charm(), state)
        if later == 'no late watch':  # The daemon learns of it as that hook ends.
            assert daemon.kick_owed
            state = daemon.kick(state)

    assert (runs, state.deferred) == (['db', 'new code'], [])


def test_without_the_test_kit_it_is_a_plain_defer(runs):
    def setup(charm):
        charm.own = kicker.Kicker(charm, WATCHES)
        charm.when(charm.on.start, waiting_for(charm.own, 'db', runs))

    ctx = context(setup)
    state = ctx.run(ctx.on.start(), testing.State())
    with ctx(ctx.on.update_status(), dataclasses.replace(state)) as manager:
        manager.charm.own.defer(event := mock.Mock(), until='db')
        state = manager.run()

    assert (runs, len(state.deferred)) == (['db', 'db'], 1)
    event.defer.assert_called_once_with()


@pytest.mark.parametrize(
    ('options', 'kind', 'words'),
    [
        ({'until': 'db', 'after': 1}, TypeError, 'but not both'),
        ({'until': 'bd'}, KeyError, 'defined watches: db, web'),
        ({'after': -1}, ValueError, 'after=-1'),
    ],
)
def test_bad_arguments_are_named_and_defer_nothing(options, kind, words):
    ctx = context(lambda charm: setattr(charm, 'own', kicker.Kicker(charm, lambda: WATCHES)))
    with ctx(ctx.on.start(), testing.State()) as manager, pytest.raises(kind, match=words):
        manager.charm.own.defer(event := mock.Mock(), **options)
    event.defer.assert_not_called()


def test_a_timer_and_a_notice_can_wait_but_a_reading_cannot(start, runs):
    def setup(charm):
        own = kicker.Kicker(charm, WATCHES)
        charm.when(own.on.timer, waiting_for(own, 'db', runs, 'timer'))
        charm.when(own.on.notice, waiting_for(own, 'db', runs, 'notice'))
        charm.when(own.on['web'].not_ready, waiting_for(own, 'web', []))

    unit = start(setup)
    unit.fire('backup')
    unit.notify('vip')
    assert runs == ['timer', 'notice']
    unit.daemon['db'] = UP
    unit.kick()
    assert sorted(runs[2:]) == ['notice', 'timer']  # A `State` does not keep their order.

    unit.daemon['web'] = DOWN
    with pytest.raises(Exception, match='cannot defer NotReadyEvent'):
        unit.kick()


def test_on_kubernetes_it_is_a_plain_defer(runs, monkeypatch):
    def setup(charm):
        monkeypatch.setenv('JUJU_CONTEXT_ID', 'app/0-start-1')
        own = kicker.Kicker(charm, WATCHES)
        runs.append(own['db'].reason)
        charm.when(charm.on.start, waiting_for(own, 'db', []))

    ctx = testing.Context(charm_class(setup), meta={'name': 'app', 'containers': {'db': {}}})
    state = ctx.run(ctx.on.start(), testing.State(containers=[testing.Container('db')]))

    assert (runs, len(state.deferred)) == (['a Kubernetes charm cannot run watches'], 1)


def test_equal_notices_that_wait_are_all_delivered(start, runs):
    def setup(charm):
        own = kicker.Kicker(charm, WATCHES)
        charm.when(own.on.notice, waiting_for(own, 'db', runs))

    unit = start(setup)
    for _ in range(3):
        unit.notify('vip')
    runs.clear()
    unit.daemon['db'] = UP
    unit.kick()
    assert len(runs) == 3


def test_a_watch_that_is_no_longer_configured_holds_nothing(start, runs):
    def setup(charm):
        own = kicker.Kicker(
            charm, {'db': lambda: ((p := charm.config['path']) and kicker.File(p)) or None}
        )
        charm.when(charm.on.update_status, waiting_for(own, 'db', runs))

    unit = start(setup)
    unit.configure(path='/a')
    unit.update_status()
    unit.configure(path='')
    unit.kick()
    assert len(runs) == 2


def test_the_time_that_passes_for_deferred_events_changes_no_timer(start):
    def setup(charm):
        own = kicker.Kicker(charm)
        charm.when(charm.on.config_changed, own.defer)
        charm.when(charm.on.update_status, lambda _: own.schedule('soon', after=0.1))

    unit = start(setup)
    unit.configure(path='/a')
    unit.kick()
    unit.update_status()
    assert unit.daemon.timers == {'soon': kicker.testing.Timer(after=0.1)}
