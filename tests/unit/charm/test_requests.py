"""Timers and leader work, through the public API alone."""

import datetime

import pytest
from ops.testing import State

import kicker.testing
from kicker import File, Kicker, Reading
from kicker.testing import Timer

from .charms import context


def charm_that(seen, **handlers):
    """Each handler gets the Kicker. Timers and leader work are noted in `seen`."""

    def setup(charm):
        k = Kicker(charm, {'db': File('/db')})
        for name, handler in handlers.items():
            event = getattr(k.on, name, None) or getattr(charm.on, name)
            charm.when(event, lambda _, handler=handler: handler(k))
        charm.when(k.on.timer, lambda event: seen.append(event.name))
        charm.when(k.on.leader_work, lambda _: seen.append('leader work'))

    return context(setup)


def test_a_one_shot_is_spent_and_a_repeating_timer_is_not():
    def start(k):
        k.schedule('retry', after=5)
        k.schedule('retry', after=30)
        k.schedule('backup', every=datetime.timedelta(hours=1))
        k.schedule('never', after=1)
        k.cancel('never')

    seen = []
    ctx = charm_that(seen, start=start)
    with kicker.testing.Daemon(ctx) as daemon:
        ctx.run(ctx.on.start(), State())
        assert daemon.timers == {'retry': Timer(after=30), 'backup': Timer(every=3600)}
        daemon.fire('retry', State())
        daemon.fire('backup', State())
        assert daemon.timers == {'backup': Timer(every=3600)}
    assert seen == ['retry', 'backup']


def test_a_hook_that_fails_sets_no_timer():
    ctx = charm_that([], start=lambda k: (k.schedule('retry', after=5), 1 / 0))
    with kicker.testing.Daemon(ctx) as daemon:
        with pytest.raises(Exception, match='division by zero'):
            ctx.run(ctx.on.start(), State())
        assert daemon.timers == {}


def test_a_timer_can_set_itself_again():
    ctx = charm_that([], timer=lambda k: k.schedule('retry', after=60))
    with kicker.testing.Daemon(ctx) as daemon:
        daemon.fire('retry', State())
        assert daemon.timers == {'retry': Timer(after=60)}
        assert not daemon.kick_owed


def test_a_timer_that_is_cancelled_earlier_in_its_kick_is_not_emitted():
    seen = []
    with kicker.testing.Daemon(charm_that(seen, changed=lambda k: k.cancel('retry'))) as daemon:
        daemon['db'] = Reading('ready')
        daemon.fire('retry', State())
        assert not daemon.kick_owed
    assert seen == []


@pytest.mark.parametrize('noticed_in', ['upgrade-charm', 'its kick'])
def test_the_timers_of_a_kicker_that_a_refresh_removed_are_dropped(noticed_in):
    def setup(charm):
        for key in keys:
            k = Kicker(charm, key=key)
            charm.when(charm.on.start, lambda _, k=k: k.schedule('backup', every=60))

    keys = [None, 'db', 'old']
    ctx = context(setup)
    with kicker.testing.Daemon(ctx) as daemon:
        ctx.run(ctx.on.start(), State())
        assert set(daemon.timers) == {'backup', 'db/backup', 'old/backup'}
        keys.remove('old')
        if noticed_in == 'upgrade-charm':
            ctx.run(ctx.on.upgrade_charm(), State())
        else:
            daemon.fire('old/backup', State())
        assert set(daemon.timers) == {'backup', 'db/backup'}
        assert not daemon.kick_owed


def test_one_timer_too_many_is_refused_where_it_is_scheduled():
    ctx = charm_that([], start=lambda k: [k.schedule(f't{n}', after=1) for n in range(257)])
    with kicker.testing.Daemon(ctx), pytest.raises(Exception, match="cannot schedule 't256'"):
        ctx.run(ctx.on.start(), State())


@pytest.mark.parametrize('hook', ['start', 'leader_elected'])
def test_leader_work_waits_for_a_kick(hook):
    seen, leader = [], State(leader=True)
    ctx = charm_that(seen, start=Kicker.request_leader_work)
    with kicker.testing.Daemon(ctx) as daemon:
        ctx.run(getattr(ctx.on, hook)(), leader)
        assert seen == []
        assert daemon.kick_owed
        daemon.kick(leader)
        daemon.kick(leader)
    assert seen == ['leader work']


def test_leader_work_asked_for_in_a_kick_is_done_in_that_kick():
    seen = []
    with kicker.testing.Daemon(charm_that(seen, changed=Kicker.request_leader_work)) as daemon:
        daemon['db'] = Reading('ready')
        daemon.kick(State(leader=True))
        assert not daemon.kick_owed
    assert seen == ['leader work']


def test_leader_work_that_asks_for_more_gets_another_kick():
    seen, request = [], Kicker.request_leader_work
    ctx = charm_that(seen, start=request, leader_work=lambda k: seen or request(k))
    with kicker.testing.Daemon(ctx) as daemon:
        daemon.kick(ctx.run(ctx.on.start(), State(leader=True)))
        assert daemon.kick_owed
        daemon.kick(State(leader=True))
        assert not daemon.kick_owed
    assert seen == ['leader work'] * 2


def test_a_unit_that_does_not_lead_gets_no_leader_work():
    seen = []
    ctx = charm_that(seen, start=Kicker.request_leader_work)
    with kicker.testing.Daemon(ctx) as daemon:
        ctx.run(ctx.on.start(), State(leader=False))
        assert not daemon.kick_owed
        ctx.run(ctx.on.start(), State(leader=True))
        daemon.kick(State(leader=False))
        assert not daemon.kick_owed
    assert seen == []


def test_a_timers_data_comes_back_as_it_was_when_scheduled():
    def setup(charm):
        def start(_):
            data = {'backup': 'full', 'tries': (1, 2)}
            k.schedule('follow-up', after=5, data=data)
            k.schedule('plain', after=5)
            data.clear()

        k = Kicker(charm)
        charm.when(charm.on.start, start)
        charm.when(k.on.timer, lambda event: seen.append(event.data))

    seen, ctx = [], context(setup)
    with kicker.testing.Daemon(ctx) as daemon:
        ctx.run(ctx.on.start(), State())
        expected = {'backup': 'full', 'tries': [1, 2]}
        assert daemon.timers['follow-up'] == Timer(after=5, data=expected)
        for name in 'follow-up', 'plain', 'follow-up':
            daemon.fire(name, State())
    assert seen == [expected, {}, {}]


@pytest.mark.parametrize(
    ('data', 'words'),
    [
        ({'a': {1}}, 'is not JSON'),
        ({'a': float('nan')}, 'is not JSON'),
        ({'a': 'x' * 4096}, 'is over 4 KiB'),
        (['a'], 'must be a mapping'),
    ],
)
def test_data_that_cannot_come_back_is_refused(data, words):
    ctx = charm_that([], start=lambda k: k.schedule('retry', after=5, data=data))
    with pytest.raises(Exception, match=f"cannot schedule 'retry': its data {words}"):
        ctx.run(ctx.on.start(), State())
