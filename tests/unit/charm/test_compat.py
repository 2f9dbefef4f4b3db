"""`kicker.compat` behaves as charms written for `juju_systemd_notices` expect."""

import ops
import pytest
from ops import testing

import kicker
from kicker._service import old_notices
from kicker.compat import Service, ServiceStartedEvent, ServiceStoppedEvent, SystemdNotices

SERVICES = ['slurmd', Service('snap.x.y', alias='y')]

RUNNING = kicker.Reading('ready', data={'state': 'active'})
ABSENT = kicker.Reading('not-ready', data={'state': 'not-found'})
INACTIVE = kicker.Reading('not-ready', data={'state': 'inactive'})
FAILED = kicker.Reading('not-ready', data={'state': 'failed'})
STOPPING = kicker.Reading('not-ready', 'y.service is stopping', {'state': 'inactive'})
JOB_RUNS = kicker.Reading('not-ready', data={'state': 'inactive', 'job': 'running'})
JOB_DONE = kicker.Reading('ready', data={'state': 'inactive', 'job': 'finished'})
UNKNOWN = kicker.Reading('unknown', 'cannot reach systemd')


class Unit:
    """Runs a charm that subscribes in `install` and stops in `stop`."""

    def __init__(self, services=SERVICES):
        self.events = events = []
        self.defer = False
        unit = self

        class Charm(ops.CharmBase):
            def __init__(self, framework):
                super().__init__(framework)
                self.notices = SystemdNotices(self, services)
                framework.observe(self.on.install, self._on_install)
                framework.observe(self.on.stop, self._on_stop)
                for name, event in self.on.events().items():
                    if name.startswith('service_'):
                        framework.observe(event, self._on_service)

            def _on_install(self, _):
                self.notices.subscribe()

            def _on_stop(self, _):
                self.notices.stop()

            def _on_service(self, event):
                started = event.handle.kind.endswith('started')
                assert isinstance(event, ServiceStartedEvent if started else ServiceStoppedEvent)
                events.append(event.handle.kind.removeprefix('service_'))
                if unit.defer:
                    event.defer()

        self.ctx = testing.Context(Charm, meta={'name': 'app'})
        self.daemon = kicker.testing.Daemon(self.ctx)
        self.state = testing.State()

    def hook(self, name):
        with self.daemon:
            self.state = self.ctx.run(getattr(self.ctx.on, name)(), self.state)

    def kick(self, **readings):
        with self.daemon:
            for alias, reading in readings.items():
                self.daemon[f'systemd-notices/{alias}'] = reading
            self.state = self.daemon.kick(self.state)


def test_events_come_only_while_subscribed():
    unit = Unit()
    unit.kick(slurmd=RUNNING)
    assert (unit.events, unit.daemon.watches) == ([], {})

    unit.hook('install')
    unit.kick(slurmd=INACTIVE, y=RUNNING)
    assert unit.events == ['slurmd_stopped', 'y_started']
    assert unit.daemon.watches == {
        'systemd-notices/slurmd': kicker.Service('slurmd.service'),
        'systemd-notices/y': kicker.Service('snap.x.y.service'),
    }

    unit.hook('stop')
    unit.kick(y=INACTIVE)
    assert (unit.events[2:], unit.daemon.watches) == ([], {})


@pytest.mark.parametrize(
    ('readings', 'events'),
    [
        ([ABSENT, INACTIVE], []),
        ([FAILED], []),
        ([INACTIVE, RUNNING, INACTIVE], ['started', 'stopped']),
        ([INACTIVE, FAILED], ['stopped']),
        ([RUNNING, UNKNOWN], ['started']),
        ([RUNNING, STOPPING, INACTIVE], ['started', 'stopped']),
        ([INACTIVE, JOB_RUNS, JOB_DONE], []),
    ],
)
def test_stopped_needs_a_change_for_the_worse(readings, events):
    unit = Unit()
    unit.hook('install')

    for reading in readings:
        unit.kick(y=reading)

    assert unit.events == [f'y_{event}' for event in events]


def test_an_event_can_be_deferred():
    unit = Unit()
    unit.hook('install')
    unit.defer = True
    unit.kick(y=RUNNING)
    unit.defer = False

    unit.hook('config_changed')

    assert (unit.events, unit.state.deferred) == (['y_started', 'y_started'], [])


def test_one_name_that_is_no_identifier():
    unit = Unit('my-db@1.service')
    unit.hook('install')

    unit.kick(my_db_1=RUNNING)

    assert unit.events == ['my_db_1_started']
    assert list(unit.daemon.watches.values()) == [kicker.Service('my-db@1.service')]


@pytest.mark.parametrize(
    ('services', 'complaint'),
    [
        (['a', Service('b', alias='a')], "cannot name two services 'a'"),
        ([kicker.Service('a')], 'pass a name or a kicker.compat.Service'),
    ],
)
def test_bad_services(services, complaint):
    with pytest.raises(Exception, match=complaint):
        Unit(services).hook('install')


@pytest.fixture
def old_service(tmp_path, monkeypatch):
    monkeypatch.setattr(old_notices, 'FOLDER', tmp_path)
    monkeypatch.setattr(old_notices, 'systemctl', lambda *_: None)
    path = tmp_path / 'juju-app-0-systemd-notices.service'
    path.touch()
    return path


def test_the_old_service_goes_once_its_subscription_is_stored(old_service, monkeypatch):
    monkeypatch.setenv('JUJU_CONTEXT_ID', 'app/0-upgrade-charm-1')
    unit = Unit()

    unit.hook('upgrade_charm')
    assert len(unit.daemon.watches) == 2
    assert old_service.exists()

    unit.hook('config_changed')
    assert len(unit.daemon.watches) == 2
    assert not old_service.exists()


def test_a_charms_own_tests_leave_the_machine_alone(old_service):
    unit = Unit()

    unit.hook('upgrade_charm')

    assert unit.daemon.watches == {}
