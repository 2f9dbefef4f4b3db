"""What a charm can ask of all its watches at once, and what it is told when they fail."""

import inspect

import ops
import pytest

from kicker import File, Kicker, Reading

READY, DOWN = Reading('ready'), Reading('not-ready', 'has failed')
WATCHES = {'web': File('/web'), 'db': File('/db'), 'disk': File('/disk')}


def showing(watches, show=lambda k: k.status()):
    def setup(charm):
        charm.k = Kicker(charm, watches)
        charm.when(charm.on.collect_unit_status, lambda e: e.add_status(show(charm.k)))

    return setup


@pytest.mark.parametrize('watches', [WATCHES, lambda: WATCHES])
@pytest.mark.parametrize(
    ('readings', 'expected'),
    [
        ({}, ops.ActiveStatus()),
        ({'db': DOWN}, ops.WaitingStatus('db: has failed')),
        ({'db': Reading('not-ready')}, ops.WaitingStatus('db: not ready')),
        ({'db': Reading('unknown', 'no answer')}, ops.WaitingStatus('db: no answer')),
        ({'disk': DOWN, 'db': DOWN}, ops.WaitingStatus('db: has failed (and 1 more)')),
        (
            {'web': Reading('unknown'), 'disk': DOWN},
            ops.WaitingStatus('disk: has failed (and 1 more)'),
        ),
    ],
)
def test_the_status_names_the_first_watch_that_is_not_ready(start, watches, readings, expected):
    unit = start(showing(watches))
    for name in WATCHES:
        unit.daemon[name] = readings.get(name, READY)
    unit.kick()
    assert unit.status == expected


def test_the_status_can_go_by_some_of_the_watches(start):
    unit = start(showing(WATCHES, lambda k: k.status('disk', 'web')))
    unit.daemon['web'], unit.daemon['db'], unit.daemon['disk'] = READY, DOWN, READY
    unit.kick()
    assert unit.status == ops.ActiveStatus()


def test_a_daemon_that_is_down_is_never_active(start):
    unit = start(showing({'db': File('/db')}))
    unit.daemon['db'] = READY
    unit.daemon.health = Reading('unknown', 'the daemon is not running')
    unit.configure()
    assert unit.status == ops.WaitingStatus('db: the daemon is not running')


@pytest.mark.parametrize('watches', [WATCHES, lambda: WATCHES])
def test_a_charm_can_list_its_watches_and_readings(start, watches):
    seen = []

    def show(kicker):
        seen[:] = 'db' in kicker, 'cache' in kicker, 3 in kicker, kicker.readings
        return ops.ActiveStatus()

    unit = start(showing(watches, show))
    unit.daemon['web'], unit.daemon['db'], unit.daemon['disk'] = READY, DOWN, READY
    unit.kick()
    assert seen == [True, False, False, {'web': READY, 'db': DOWN, 'disk': READY}]
    assert list(seen[-1]) == ['web', 'db', 'disk']


def test_a_bad_watch_in_a_callable_is_named_by_its_line_and_logged_once(start, caplog):
    paths = {'db': '/db'}

    def watches():
        return {
            'web': File('/web'),
            'db': File(paths['db']),
        }

    unit = start(showing(watches))
    unit.configure()
    paths['db'] = 'relative'
    for _ in range(3):
        unit.configure()
        unit.kick()

    line = inspect.getsourcelines(watches)[1] + 3
    assert isinstance(unit.status, ops.WaitingStatus)
    assert "'relative'" in unit.status.message
    assert unit.status.message.endswith(f'(test_status.py:{line})')
    assert [each.message for each in caplog.records if each.exc_info] == [
        'Cannot define the watches'
    ]


def test_a_mapping_that_never_gave_a_name_is_logged_once(start, caplog):
    unit = start(showing(lambda: {'db': File('relative')}))
    for _ in range(3):
        unit.configure()
    assert len([each for each in caplog.records if each.exc_info]) == 1


def test_a_second_watch_that_fails_in_the_same_way_is_logged_too(start, caplog):
    paths = {'db': 'relative', 'web': '/web'}
    unit = start(showing({name: lambda name=name: File(paths[name]) for name in paths}))
    unit.configure()
    paths['web'] = 'relative'
    for _ in range(2):
        unit.configure()
    assert [each.message for each in caplog.records if each.exc_info] == [
        'Cannot define the watch db',
        'Cannot define the watch web',
    ]


def test_a_watch_that_a_callable_has_just_added_is_not_probed_yet(start):
    watches = {}
    unit = start(showing(lambda: watches))
    unit.configure()
    watches['db'] = File('/db')
    unit.configure()
    assert unit.status == ops.WaitingStatus('db: not probed yet')


def test_a_list_of_names_is_refused(start_harness):
    kicker = start_harness(showing(WATCHES)).harness.charm.k
    with pytest.raises(TypeError, match=r"write status\('db', 'disk'\)"):
        kicker.status(['db', 'disk'])
