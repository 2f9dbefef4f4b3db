"""With no D-Bus here, snapd alone says what runs. The machine tier has the rest."""

import pytest

from kicker import Service, Snap
from kicker._probes.systemd import snapd
from tests.unit.probes.feed import NEVER
from tests.unit.probes.servers import hang_up, reply

SOCKET = {'Name': 'unix', 'Type': 'socket', 'Active': True, 'Enabled': True}
APPS = [
    {'name': 'cli'},
    {'name': 'web', 'daemon': 'simple', 'enabled': True, 'active': True},
    {'name': 'db', 'daemon': 'notify', 'enabled': True},
    {'name': 'off', 'daemon': 'simple'},
    {'name': 'once', 'daemon': 'oneshot', 'enabled': True},
    {'name': 'lazy', 'daemon': 'simple', 'enabled': True, 'activators': [SOCKET]},
    {'name': 'desk', 'daemon': 'simple', 'enabled': True, 'daemon-scope': 'user'},
]
SNAP = {
    'status': 'active',
    'revision': '7',
    'version': '1',
    'tracking-channel': 'a/b',
    'apps': APPS,
}


class FakeSnapd:
    def __init__(self, snap=None):
        self.snap = snap
        self.changes = []

    def __call__(self, request):
        if request.target == '/v2/changes?select=in-progress&for=app':
            return reply({'result': self.changes})
        assert request.target == '/v2/snaps/app'
        if self.snap is None:
            return reply({'result': {'kind': 'snap-not-found'}}, 404)
        return reply({'result': self.snap})


@pytest.fixture
def serve_snapd(serve, sockets, tmp_path, monkeypatch):
    monkeypatch.setattr(snapd, 'SOCKET', f'{sockets}/snapd')
    monkeypatch.setattr(snapd, 'STATE_FILE', f'{tmp_path}/state.json')
    monkeypatch.setattr(snapd, 'DATA_FOLDER', f'{tmp_path}')
    return lambda handler: serve(handler, path=snapd.SOCKET)


@pytest.mark.parametrize(
    ('services', 'reason', 'stopped', 'running'),
    [
        (None, 'snap app: db is not running', ['db'], ['lazy', 'web']),
        (['web'], 'snap app is ready', [], ['web']),
        (['lazy'], 'snap app is ready', [], ['lazy']),
        ([], 'snap app is ready', [], []),
        (['off', 'db'], 'snap app: db, off are not running', ['db', 'off'], []),
        (['cli'], 'snap app has no service cli', ['cli'], []),
    ],
)
def test_which_services_count(start, serve_snapd, services, reason, stopped, running):
    serve_snapd(FakeSnapd(SNAP))
    reading = start(Snap('app', services=services)).until()
    assert (reading.ready, reading.reason) == (not stopped, reason)
    facts = {'installed': True, 'revision': '7', 'version': '1', 'channel': 'a/b'}
    assert reading.data == {**facts, 'stopped': stopped, 'running': running, 'failed': []}


@pytest.mark.parametrize(
    ('apps', 'ignore', 'reason'),
    [
        (APPS, ['db', 'absent'], 'snap app is ready'),
        ([APPS[0], APPS[4]], [], 'snap app is ready'),
        ([APPS[3], APPS[4]], [], 'snap app: no service is running'),
        ([APPS[3] | {'active': True}], [], 'snap app is ready'),
        ([APPS[2] | {'activators': [SOCKET | {'Type': 'timer'}]}], [], 'snap app is ready'),
        (
            [APPS[1], APPS[2] | {'activators': [SOCKET | {'Active': False}]}],
            [],
            'snap app: db is not running',
        ),
    ],
)
def test_the_default_needs_a_daemon_that_runs(start, serve_snapd, apps, ignore, reason):
    serve_snapd(FakeSnapd(SNAP | {'apps': apps}))
    reading = start(Snap('app', ignore=ignore)).until()
    assert (reading.ready, reading.reason) == (reason.endswith('ready'), reason)


def test_a_snap_is_not_ready_half_way_through_its_install(start, serve_snapd, tmp_path):
    fake = FakeSnapd()
    serve_snapd(fake)
    feed = start(Snap('app', period=NEVER))
    absent = feed.until('not-ready', 'snap app is not installed', installed=False)
    fake.snap, fake.changes = SNAP | {'apps': []}, [{'kind': 'install-snap'}]
    (tmp_path / 'app').mkdir()
    assert feed.until() == absent
    fake.changes = []
    (tmp_path / 'state.json').touch()
    feed.until('ready')


@pytest.mark.parametrize(('revision', 'reason'), [('7', 'db is not'), ('8', 'being changed')])
def test_services_that_vanish_during_a_change_do_not_make_a_snap_ready(
    start, serve_snapd, revision, reason
):
    fake = FakeSnapd(SNAP)
    serve_snapd(fake)
    feed = start(Snap('app', period=NEVER))
    feed.until('not-ready')
    fake.snap = SNAP | {'apps': APPS[:2], 'revision': revision}
    fake.changes = [{'kind': 'auto-refresh'}]
    assert reason in feed.check().reason
    fake.changes = []
    assert feed.check().ready


def test_a_timer_service_is_not_stopped_while_a_refresh_hides_its_timer(start, serve_snapd):
    job = {'name': 'job', 'daemon': 'simple', 'enabled': True}
    fake = FakeSnapd(
        SNAP | {'apps': [APPS[1], job | {'activators': [SOCKET | {'Type': 'timer'}]}]}
    )
    serve_snapd(fake)
    feed = start(Snap('app', period=NEVER))
    feed.until('ready')
    fake.snap = SNAP | {'apps': [APPS[1], job], 'status': 'installed'}
    fake.changes = [{'kind': 'refresh-snap'}]
    assert feed.check().data['stopped'] == []


def test_a_snapd_that_restarts_is_waited_for(start, serve_snapd):
    fake = FakeSnapd(SNAP)
    server = serve_snapd(fake)
    feed = start(Snap('app', services=['web'], period=NEVER))
    feed.until('ready')
    restart = [hang_up, hang_up, lambda request: reply({'result': {}}, 500)]
    server.handler = lambda request: (restart.pop(0) if restart else fake)(request)
    assert feed.check().ready
    assert (restart, len(feed.changes)) == ([], 1)


def test_a_missing_snapd_or_bus_is_unknown(start, serve_snapd):
    start(Snap('app')).until('unknown', 'cannot ask snapd: no such file or directory')
    start(Service('app')).until('unknown', 'cannot ask systemd over D-Bus: no such file')
