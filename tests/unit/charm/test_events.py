"""What a charm sees of its watches, through the public API alone."""

import ops
import pytest
from ops.testing import State

import kicker
import kicker.testing
from kicker import File, Kicker, Reading

from .charms import context

READY = Reading('ready')
DOWN = Reading('not-ready', 'db failed', {'code': 3})


def observe_all(charm, names, seen):
    for name in names:
        charm.when(charm.k.on[name].ready, lambda e: seen.append(('ready', e.name)))
        charm.when(charm.k.on[name].not_ready, lambda e: seen.append(('not_ready', e.name)))
    charm.when(charm.k.on.changed, lambda e: seen.append(('changed', dict(e.changes))))


def watching(*names, seen):
    def setup(charm):
        charm.k = Kicker(charm, {name: File(f'/{name}') for name in names})
        observe_all(charm, names, seen)

    return context(setup)


def test_each_changed_watch_has_its_event_and_then_comes_changed():
    seen = []
    with kicker.testing.Daemon(watching('db', 'db-not', 'snap.k8s', 'same', seen=seen)) as daemon:
        daemon['same'] = READY
        daemon.kick(State())
        seen.clear()
        daemon['snap.k8s'], daemon['db-not'], daemon['db'] = Reading('unknown'), READY, DOWN
        daemon['same'] = READY
        daemon.kick(State())
        assert not daemon.kick_owed
    assert seen == [
        ('not_ready', 'db'),
        ('ready', 'db-not'),
        ('not_ready', 'snap.k8s'),
        ('changed', {'db': DOWN, 'db-not': READY, 'snap.k8s': Reading('unknown')}),
    ]


def test_a_change_that_was_undone_is_still_an_event():
    seen = []
    with kicker.testing.Daemon(watching('db', seen=seen)) as daemon:
        daemon['db'] = READY
        daemon.kick(State())
        daemon['db'] = DOWN
        daemon['db'] = READY
        daemon.kick(State())
    assert seen.count(('ready', 'db')) == 2


def test_an_ordinary_hook_reads_but_neither_emits_nor_acknowledges():
    seen = []
    ctx = watching('db', seen=seen)
    with kicker.testing.Daemon(ctx) as daemon:
        daemon['db'] = DOWN
        with ctx(ctx.on.config_changed(), State()) as manager:
            manager.run()
            assert manager.charm.k['db'] == DOWN
            assert manager.charm.k['db'].since is not None
            assert not manager.charm.k.in_kick
        assert daemon.kick_owed
    assert seen == []


def test_a_kick_runs_deferred_events_and_collect_status_and_no_other_hook():
    seen = []

    def setup(charm):
        charm.k = Kicker(charm)
        charm.when(
            charm.on.start, lambda e: seen.append('start') if charm.k.in_kick else e.defer()
        )
        charm.when(charm.on.update_status, lambda _: seen.append('update-status'))
        charm.when(charm.on.collect_unit_status, lambda e: e.add_status(ops.ActiveStatus('ok')))

    ctx = context(setup)
    with kicker.testing.Daemon(ctx) as daemon:
        deferred = ctx.run(ctx.on.start(), State()).deferred
        state = daemon.kick(State(deferred=deferred))
    assert seen == ['start']
    assert state.unit_status == ops.ActiveStatus('ok')


def test_update_status_is_emitted_once_however_many_ask():
    seen = []

    def setup(charm):
        Kicker(charm, update_status=True)
        Kicker(charm, key='db', update_status=True)
        charm.when(charm.on.update_status, seen.append)

    with kicker.testing.Daemon(context(setup)) as daemon:
        daemon.kick(State())
    assert len(seen) == 1


def test_deferring_is_refused_with_the_cure_and_the_change_stays_owed():
    def setup(charm):
        charm.k = Kicker(charm, {'db': File('/db')})
        charm.when(charm.k.on['db'].ready, lambda event: event.defer())

    with kicker.testing.Daemon(context(setup)) as daemon:
        daemon['db'] = READY
        with pytest.raises(Exception, match=r'cannot defer ReadyEvent.*schedule'):
            daemon.kick(State())
        assert daemon.kick_owed


def test_kickers_inside_libraries_do_not_hear_each_other():
    seen = []

    class Library(ops.Object):
        def __init__(self, charm, key):
            super().__init__(charm, key)
            self._kicker = Kicker(charm, {'main': File(f'/{key}')}, key=key)
            for event in self._kicker.on.events().values():
                charm.when(event, lambda e: seen.append((key, e.handle.kind)))

    def setup(charm):
        charm.libraries = [Library(charm, 'db'), Library(charm, 'web')]

    with kicker.testing.Daemon(context(setup)) as daemon:
        daemon['db/main'] = READY
        daemon.fire('web/retry', State())
        daemon.notify('db/failover', State())
        assert daemon.watches == {'db/main': File('/db'), 'web/main': File('/web')}
    assert seen == [('db', 'changed'), ('web', 'timer'), ('db', 'notice')]


def test_a_notice_with_a_key_in_pebbles_style_goes_to_the_kicker_without_a_key():
    seen = []

    def setup(charm):
        charm.when(Kicker(charm).on.notice, lambda e: seen.append((e.key, e.data, e.count)))

    with kicker.testing.Daemon(context(setup)) as daemon:
        daemon.notify('example.com/vip', State(), data={'state': 'MASTER'}, count=3)
    assert seen == [('example.com/vip', {'state': 'MASTER'}, 3)]


def test_late_definitions_are_called_after_the_handlers():
    def setup(charm):
        charm.path = None
        Kicker(charm, {'db': lambda: charm.path and File(charm.path)})
        charm.when(charm.on.start, lambda _: setattr(charm, 'path', '/known/now'))

    ctx = context(setup)
    with kicker.testing.Daemon(ctx) as daemon:
        ctx.run(ctx.on.install(), State())
        assert daemon.watches == {'db': None}
        ctx.run(ctx.on.start(), State())
        assert daemon.watches == {'db': File('/known/now')}


@pytest.mark.parametrize(
    ('watches', 'reason'),
    [
        ({'db': None}, 'not configured'),
        ({'db': lambda: None}, 'not configured'),
        (lambda: None, 'not configured'),
        ({'db': lambda: {}['address']}, "cannot be defined: KeyError: 'address'"),
        (lambda: {}['address'], "cannot be defined: KeyError: 'address'"),
        ({'db': lambda: '/db'}, "cannot be defined: TypeError: cannot watch 'db': it is a str"),
    ],
)
def test_a_watch_that_cannot_be_defined_reads_unknown_with_the_cause(watches, reason):
    seen = []

    def setup(charm):
        charm.k = Kicker(charm, watches)
        charm.when(charm.k.on['db'].not_ready, lambda event: seen.append(event.reading))

    ctx = context(setup)
    with kicker.testing.Daemon(ctx) as daemon:
        daemon.kick(ctx.run(ctx.on.start(), State()))
    assert [reading.state for reading in seen] == ['unknown']
    assert seen[0].reason.startswith(reason)


def test_a_daemon_that_never_knew_a_dropped_watch_still_brings_changed():
    seen = []

    def setup(charm):
        for key, watches in ('late', dict), ('fixed', {}):
            changed = Kicker(charm, watches, key=key).on.changed
            charm.when(changed, lambda event, key=key: seen.append((key, event.changes)))

    with kicker.testing.Daemon(context(setup)) as daemon:
        daemon._backend.ledger.mark_all_changed()  # As at a daemon's start.
        daemon.kick(State())
        daemon.kick(State())
    assert seen == [('late', {})]


@pytest.mark.parametrize('tail', ['', ' and so on' * 40], ids=['short', 'cut'])
def test_a_definition_that_fails_anew_in_each_kick_earns_another_only_for_a_new_cause(tail):
    causes = iter(
        [
            'k8s at 0x7f01, id 12ab, in 0.2 s',
            'k8s at 0x7fa2, id abcd, in 100.3125 s',
            's3 at 0x7f01, id 12ab, in 0.2 s',
        ]
    )

    def define():
        raise ConnectionError(next(causes) + tail)

    ctx = context(lambda charm: Kicker(charm, {'db': define}))
    with kicker.testing.Daemon(ctx) as daemon:
        ctx.run(ctx.on.start(), State())
        daemon.kick(State())
        assert not daemon.kick_owed
        daemon.kick(State())
        assert daemon.kick_owed


def test_with_the_daemon_down_no_old_reading_is_served():
    ctx = watching('db', seen=[])
    with kicker.testing.Daemon(ctx) as daemon:
        daemon['db'] = READY
        daemon.health = Reading('unknown', 'cannot start')
        with ctx(ctx.on.start(), State()) as manager:
            k = manager.charm.k
            assert k['db'] == k.check('db') == k.health == Reading('unknown', 'cannot start')


def test_a_charms_older_tests_cause_no_io_and_no_calls(mocker):
    def setup(charm):
        charm.k = Kicker(charm, {'db': File('/db'), 'late': lambda: calls.append('late')})
        charm.when(charm.on.install, lambda _: charm.k.schedule('retry', after=1))
        charm.when(charm.on.install, lambda _: calls.append(charm.k.check('db').state))

    calls = []
    machine = mocker.patch('kicker._charm.machine.MachineBackend')
    ctx = context(setup)
    ctx.run(ctx.on.stop(), ctx.run(ctx.on.install(), State()))
    machine.assert_not_called()
    assert calls == ['unknown']


@pytest.mark.parametrize(
    ('misuse', 'message'),
    [
        (lambda c: Kicker(c, {'a b': File('/a')}), 'cannot name a watch'),
        (lambda c: Kicker(c, {'a': File}), 'it is the class File'),
        (lambda c: Kicker(c, [File('/a')]), 'cannot take a list as watches'),
        (lambda c: Kicker(c, {f'w{n}': None for n in range(257)}), 'a unit may have 256'),
        (
            lambda c: Kicker(c, {'db': None})['bd'],
            "cannot find a watch named 'bd'; defined watches: db",
        ),
        (lambda c: Kicker(c, {'db': None}).on['bd'], "cannot find a watch named 'bd'"),
        (lambda c: (Kicker(c), Kicker(c)), 'second Kicker with key=None'),
        (lambda c: Kicker(c.framework), 'pass the charm'),
        (lambda c: Kicker(c, handler_timeout=0), 'expected 1 s or more'),
        (lambda c: Kicker(c).schedule('x'), 'either after= or every='),
        (lambda c: Kicker(c).schedule('x', after='5m'), 'expected a number of seconds'),
        (lambda c: Kicker(c).schedule('x', every=float('nan')), 'expected 1 s or more'),
    ],
)
def test_misuse_is_refused_with_the_cause(misuse, message):
    ctx = context(misuse)
    with pytest.raises(Exception, match=message):
        ctx.run(ctx.on.start(), State())
