"""`Kicker.wait` and `check(within=)` as a charm's tests see them."""

import pytest
from ops import testing

import kicker
from kicker import Reading

from .charms import context

STARTING = Reading('not-ready', 'it is starting')
PRIMARY, REPLICA = (Reading('ready', data={'role': role}) for role in ('primary', 'replica'))


@pytest.fixture
def run(start):
    """Runs a function of the Kicker in a hook, and returns its result or its exception."""
    calls, results = [], []

    def setup(charm):
        def call(_):
            try:
                results.append(calls[-1](own))
            except Exception as error:
                results.append(error)

        own = kicker.Kicker(charm, {'db': kicker.Service('db'), 'unset': lambda: None})
        charm.when(charm.on.update_status, call)

    def run(function):
        calls.append(function)
        unit.update_status()
        return results[-1]

    unit = start(setup)
    run.daemon = unit.daemon
    return run


def test_it_returns_the_first_ready_reading_which_then_stands(run):
    run.daemon['db'] = PRIMARY
    run.daemon.will_read('db', STARTING, STARTING, REPLICA, PRIMARY)

    seen = run(lambda own: (own['db'], own.wait('db', timeout=3600), own['db']))

    assert seen == (PRIMARY, REPLICA, REPLICA)
    assert run(lambda own: own.check('db')) == PRIMARY


def test_with_no_readings_given_it_sees_the_current_one(run):
    run.daemon['db'] = PRIMARY
    assert run(lambda own: own.wait('db', timeout=3600)) == PRIMARY


def test_the_error_holds_the_last_reason(run):
    run.daemon['db'] = PRIMARY
    run.daemon.will_read('db', STARTING, Reading('not-ready', 'it crashed'))

    error = run(lambda own: own.wait('db', timeout=3600))

    assert isinstance(error, TimeoutError)
    assert str(error) == 'cannot wait longer than 3600 s for db; it is not ready: it crashed'


def test_a_condition_sees_only_ready_readings(run):
    def wait(own):
        return own.wait('db', timeout=60, condition=lambda r: r.data['role'] == 'replica')

    run.daemon.will_read('db', STARTING, PRIMARY, REPLICA, PRIMARY)
    assert run(wait) == REPLICA
    assert str(run(wait)).endswith('it is ready, but does not meet the condition')


def test_unknown_is_not_the_workloads_end(run):
    run.daemon.will_read('db', PRIMARY, Reading('unknown', 'no bus'), STARTING)
    assert run(lambda own: own.wait('db', timeout=60, state='not-ready')) == STARTING


@pytest.mark.parametrize('state', ['ready', 'not-ready'])
def test_a_job_may_end_either_way(run, state):
    def wait(own):
        return own.wait(
            'db', timeout=60, state=None, condition=lambda r: r.data['job'] == 'finished'
        )

    ended = Reading(state, data={'job': 'finished'})
    run.daemon.will_read(
        'db', Reading('not-ready', data={'job': 'running'}), Reading('unknown'), ended
    )
    assert run(wait) == ended


def test_no_time_means_one_probe(run):
    run.daemon.will_read('db', STARTING, PRIMARY)
    assert isinstance(run(lambda own: own.wait('db', timeout=0)), TimeoutError)


def test_check_can_wait_and_never_raises(run):
    run.daemon.will_read('db', STARTING, PRIMARY, STARTING, STARTING)
    assert run(lambda own: own.check('db', within=60)) == PRIMARY
    assert run(lambda own: own.check('db', within=60)) == STARTING


def test_a_watch_that_is_not_configured_is_not_waited_for(run):
    assert str(run(lambda own: own.wait('unset', timeout=60))).endswith('not configured')


@pytest.mark.parametrize(
    ('name', 'options', 'kind', 'words'),
    [
        ('bd', {}, KeyError, 'defined watches: db, unset'),
        ('db', {'timeout': None}, TypeError, 'timeout=None'),
        ('db', {'timeout': -1}, ValueError, 'timeout=-1'),
        ('db', {'period': 0}, ValueError, 'period=0'),
        ('db', {'state': 'down'}, ValueError, "state='down'"),
        ('db', {'condition': True}, TypeError, 'pass a function'),
    ],
)
def test_bad_arguments_are_named(run, name, options, kind, words):
    error = run(lambda own: own.wait(name, **{'timeout': 1, **options}))
    assert isinstance(error, kind)
    assert words in str(error)


def test_without_the_test_kit_it_times_out_at_once():
    ctx = context(
        lambda charm: setattr(charm, 'own', kicker.Kicker(charm, {'db': kicker.Service('db')}))
    )
    with (
        ctx(ctx.on.start(), testing.State()) as manager,
        pytest.raises(TimeoutError, match='not running under Juju'),
    ):
        manager.charm.own.wait('db', timeout=3600)
