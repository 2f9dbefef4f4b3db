"""The public surface for subordinate charms."""

import datetime

import pytest
from ops.testing import State

import kicker.testing
from kicker import File, Kicker, Reading
from kicker._testing.backend import SimulatedBackend
from kicker.subordinate import PrincipalKicker

from .charms import context


def subordinate(**options):
    def setup(charm):
        charm.k = PrincipalKicker(charm, {'db': File('/db')}, **options)
        Kicker(charm, {'mine': File('/mine')}, key='own')

    return context(setup)


@pytest.mark.parametrize(
    ('options', 'recheck', 'every'),
    [
        ({}, False, None),
        ({'recheck': True, 'every': datetime.timedelta(minutes=2)}, True, 120),
        ({'recheck': lambda: True, 'every': lambda: 5}, True, 5),
        ({'recheck': True, 'every': lambda: 0.5}, True, None),
        ({'recheck': lambda: 1 / 0, 'every': 5}, False, 5),
    ],
)
def test_the_daemon_is_told_whom_to_kick_and_when(mocker, options, recheck, every):
    commit, ctx = mocker.patch.object(SimulatedBackend, 'commit'), subordinate(**options)
    commit.side_effect = lambda desired: sent.append(desired().principal)
    sent = []
    with kicker.testing.Daemon(ctx, principal='pg/0'):
        ctx.run(ctx.on.start(), State())
    assert sent == [{'unit': 'pg/0', 'recheck': recheck, 'every': every}]


def test_too_short_a_period_is_refused():
    ctx = subordinate(every=0.5)
    with kicker.testing.Daemon(ctx, principal='pg/0'), pytest.raises(Exception, match='1 s or'):
        ctx.run(ctx.on.start(), State())


def test_only_delivery_and_keyed_watches_kick_the_subordinate():
    ctx = subordinate()
    with kicker.testing.Daemon(ctx, principal='pg/0') as daemon:
        daemon['db'] = Reading('ready')
        assert not daemon.kick_owed
        daemon['own/mine'] = Reading('ready')
        assert daemon.kick_owed
        daemon.kick(State())
        daemon.set_delivery(held := Reading('not-ready', 'not started', {'cause': 'held'}))
        assert daemon.kick_owed
        with ctx(ctx.on.start(), State()) as manager:
            assert (manager.charm.k.principal, manager.charm.k.delivery) == ('pg/0', held)


def test_readiness_is_given_only_on_request_and_then_kicks_the_subordinate():
    ctx = subordinate()
    with kicker.testing.Daemon(ctx, principal='pg/0'), ctx(ctx.on.start(), State()) as manager:
        with pytest.raises(RuntimeError, match='pass readiness=True'):
            _ = manager.charm.k.readiness
        manager.run()
    ctx = subordinate(readiness=True)
    with kicker.testing.Daemon(ctx, principal='pg/0') as daemon:
        daemon['db'] = Reading('ready')
        daemon.kick(daemon.kick(State()))
        assert not daemon.kick_owed
        daemon['db'] = Reading('not-ready', 'it is gone')
        assert daemon.kick_owed
        with ctx(ctx.on.start(), State()) as manager:
            data = {'not-ready': ['db'], 'backed-off': []}
            assert manager.charm.k.readiness == Reading('not-ready', 'db (it is gone)', data)
