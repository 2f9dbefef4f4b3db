"""`kicker.testing.Daemon`, under `Context` and under `Harness`."""

import inspect
import warnings

import ops
import pytest
from ops import testing

import kicker.testing
from kicker import File, Kicker, Reading
from kicker.testing import Timer
from tests.unit.charm.charms import context

READY, DOWN = Reading('ready'), Reading('not-ready', 'has failed')


def watching(charm):
    charm.k = Kicker(charm, {'db': lambda: File(charm.config['path'])})


def test_each_hook_reads_anew_and_defines_the_watches(start):
    seen = []

    def setup(charm):
        watching(charm)
        charm.when(charm.on.config_changed, lambda _: seen.append(charm.k['db']))

    unit = start(setup)
    for reading, path in (DOWN, '/a'), (READY, '/b'):
        unit.daemon['db'] = reading
        unit.configure(path=path)
        assert unit.daemon.watches == {'db': File(path)}
    assert seen == [DOWN, READY]


def test_timers_are_armed_by_a_hook_and_fired_by_the_test(start):
    fired = []

    def setup(charm):
        def schedule(_):
            charm.k.schedule('once', after=5)
            charm.k.schedule('poll', every=60, jitter=30)

        charm.k = Kicker(charm)
        charm.when(charm.on.config_changed, schedule)
        charm.when(charm.k.on.timer, lambda e: fired.append((e.name, charm.k.in_kick)))

    unit = start(setup)
    unit.configure()
    assert unit.daemon.timers == {'once': Timer(after=5), 'poll': Timer(every=60, jitter=30)}
    unit.daemon.restart()
    unit.fire('once')
    assert fired == [('once', True)]
    assert list(unit.daemon.timers) == ['poll']


def test_a_hook_that_fails_schedules_nothing(start):
    def setup(charm):
        def fail(_):
            charm.k.schedule('once', after=5)
            raise OSError('no luck')

        charm.k = Kicker(charm)
        charm.when(charm.on.config_changed, fail)

    unit = start(setup)
    with pytest.raises(Exception, match='no luck'):
        unit.configure()
    assert unit.daemon.timers == {}


def test_a_kick_runs_deferred_events_first_and_update_status_last(start):
    seen = []

    def setup(charm):
        charm.k = Kicker(charm, {'db': File('/db')}, update_status=True)
        charm.when(
            charm.on.config_changed,
            lambda e: seen.append('config') if charm.k['db'] else e.defer(),
        )
        charm.when(charm.k.on['db'].ready, lambda _: seen.append('ready'))
        charm.when(charm.on.update_status, lambda _: seen.append('update-status'))

    unit = start(setup)
    unit.configure()
    unit.daemon['db'] = READY
    unit.kick()
    assert seen == ['config', 'ready', 'update-status']
    assert not unit.daemon.kick_owed


def test_a_notice_says_who_sent_it_and_comes_only_from_those_listed(start):
    seen = []

    def setup(charm):
        charm.k = Kicker(charm, notices_from=['postgres'])
        charm.other = Kicker(charm, key='other')
        for each in charm.k, charm.other:
            charm.when(each.on.notice, lambda e: seen.append((e.key, e.user, e.count, e.data)))

    unit = start(setup)
    unit.notify('promoted', user='postgres', data={'timeline': '2'})
    unit.notify('promoted', count=2)
    for key, user in ('promoted', 'www-data'), ('other/promoted', 'postgres'):
        with pytest.warns(UserWarning, match=f"not take the notice {key} from '{user}'"):
            unit.notify(key, user=user)
    assert seen == [('promoted', 'postgres', 1, {'timeline': '2'}), ('promoted', 'root', 2, {})]


def test_a_reading_for_a_name_that_is_not_watched_warns_at_the_kick(start):
    unit = start(watching)
    line = inspect.currentframe().f_lineno + 1
    unit.daemon['bd'] = READY
    with pytest.warns(UserWarning, match="not watch 'bd'; defined watches: db") as caught:
        unit.kick()
    assert [(each.filename, each.lineno) for each in caught] == [(__file__, line)]


def test_with_a_callable_mapping_only_a_name_that_it_never_gave_warns(start, stack):
    unit = start(lambda charm: Kicker(charm, lambda: {charm.config['path'][1:]: File('/x')}))
    unit.daemon['second'] = unit.daemon['typo'] = READY
    with warnings.catch_warnings():
        warnings.simplefilter('error', UserWarning)
        unit.kick()
        unit.configure(path='/second')
    with pytest.warns(UserWarning, match='does not watch') as caught:
        stack.close()
    assert [str(each.message) for each in caught] == [
        "the charm does not watch 'typo'; defined watches: first, second"
    ]


def test_a_method_that_a_test_calls_directly_sees_readings_and_sets_timers(start_harness):
    unit = start_harness(watching)
    charm = unit.harness.charm
    assert unit.daemon.watches == {'db': File('/first')}
    for reading in DOWN, READY:
        unit.daemon['db'] = reading
        assert charm.k['db'] == reading

    fired = []
    charm.when(charm.k.on.timer, lambda e: fired.append(e.name))
    charm.k.schedule('retry', after=5)
    assert unit.daemon.timers == {'retry': Timer(after=5)}
    charm.k.schedule('retry', after=7)
    unit.fire('retry')
    assert (fired, unit.daemon.timers) == (['retry'], {})


def test_a_harness_that_gains_the_lead_does_leader_work_in_the_next_kick(start_harness):
    seen = []

    def setup(charm):
        charm.k = Kicker(charm)
        charm.when(charm.k.on.leader_work, lambda _: seen.append(charm.k.in_kick))

    unit = start_harness(setup)
    unit.harness.set_leader(True)
    assert (seen, unit.daemon.kick_owed) == ([], True)
    unit.kick()
    unit.kick()
    assert seen == [True]


def test_a_hook_that_failed_is_not_run_again_by_a_harness_kick(start_harness):
    def setup(charm):
        charm.k = Kicker(charm)
        charm.when(charm.on.config_changed, fail)

    def fail(event):
        calls.append(event)
        raise OSError('cannot configure')

    calls = []
    unit = start_harness(setup)
    with pytest.raises(OSError, match='cannot configure'):
        unit.configure(path='/second')
    unit.kick()
    assert len(calls) == 1


def test_two_harnesses_have_a_daemon_each(start_harness):
    one, two = start_harness(watching), start_harness(watching)
    one.daemon['db'], two.daemon['db'] = READY, DOWN
    assert (one.harness.charm.k['db'], two.harness.charm.k['db']) == (READY, DOWN)


def test_after_the_block_a_harness_has_no_daemon(start_harness):
    harness = start_harness(watching).harness
    with kicker.testing.Daemon(harness) as daemon:
        daemon['db'] = READY
        assert harness.charm.k.status() == ops.ActiveStatus()
    assert harness.charm.k['db'].state == 'unknown'


def test_a_state_is_refused_for_a_harness_and_required_for_a_context(start_harness):
    with pytest.raises(TypeError, match='a Harness with a State'):
        start_harness(watching).daemon.kick(testing.State())
    with (
        kicker.testing.Daemon(context(watching)) as daemon,
        pytest.raises(TypeError, match='a Context without a State'),
    ):
        daemon.fire('retry')


@pytest.mark.parametrize(
    ('users', 'error', 'message'),
    [
        ('postgres', TypeError, 'pass a list of user names'),
        (['two words'], ValueError, 'expected a user name'),
        ([105], ValueError, 'expected a user name'),
        ([f'user{n}' for n in range(9)], ValueError, 'more than 8 users'),
    ],
)
def test_bad_users_are_refused(start_harness, users, error, message):
    with pytest.raises(error, match=message):
        start_harness(lambda charm: Kicker(charm, notices_from=users))


def test_a_kick_does_not_read_the_properties_of_the_charms_other_objects():
    class Provider(ops.Object):
        @property
        def relation(self):
            raise RuntimeError('there is no relation')

    def setup(charm):
        charm._agent = Provider(charm, None)
        own = kicker.Kicker(charm)
        charm.when(own.on.timer, lambda event: seen.append(event.name))

    seen, ctx = [], context(setup)
    with kicker.testing.Daemon(ctx) as daemon:
        daemon.fire('tick', testing.State())
    assert seen == ['tick']
