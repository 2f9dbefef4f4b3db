"""Which problems are alarms, on a clock that the test sets."""

import random

import pytest

from kicker import Reading
from kicker._delivery.alarms import LASTING, QUICK_RESTART, Alarms, Level
from kicker._delivery.ledger import Ledger
from kicker._delivery.problems import Problem
from kicker._delivery.verdict import verdict
from kicker._unit_events import SHUTDOWN, UnitEvent, UnitState

DB = 'db.service'
UP = UnitState('active', False, 'running')
STOPPED = UnitState('inactive', True, 'stopped')
FAILED = UnitState('failed', True, 'failed')
RETRYING = UnitState('activating', False, 'failed')
STOPPING = UnitState('deactivating', True, 'stopping', is_changing_on_request=True)
STARTING = UnitState('activating', False, 'starting', is_changing_on_request=True)
NOT_SEEN = STOPPED._replace(was_seen_up=False)
CLOSED = {'kind': 'port', 'service': DB, 'subject': '5432/tcp', 'reason': 'port 5432 is closed'}


class Watch:
    def __init__(self):
        self.states, self.intended_stops = {}, []
        self.note_intended_stop = self.intended_stops.append

    def units(self):
        return self.states


class Machine:
    def __init__(self, stored=None, *, after_reboot=False, kind='workload'):
        self.now, self.in_hook, self.work = 0.0, False, None
        self.stored = {} if stored is None else stored
        self.ledger = Ledger(lambda: self.now, random.Random(0))
        self.alarms = Alarms(
            self.ledger, self.stored, self, lambda: self.now, after_reboot=after_reboot
        )
        self.watch = self.add('main', kind)

    def in_real_hook(self, _):
        return lambda: self.in_hook

    def package_work(self, _):
        return self.work

    def add(self, name, kind):
        self.ledger.define(name)
        self.alarms.attach(name, {'kind': kind, 'name': 'db'}, watch := Watch())
        return watch

    def read(self, name, reading):
        self.ledger.record(name, reading)
        self.alarms.note_change(name)
        return self.wait(0)

    def show(self, state, event=None, **data):
        if event:
            self.alarms.note_event('main', event)
        self.watch.states[DB] = state
        is_ready = state == UP and not data
        data[state.label] = [DB]
        return self.read('main', Reading('ready' if is_ready else 'not-ready', 'why', data))

    def stop(self, end=STOPPED):
        self.show(STOPPING, UnitEvent(DB, 'stop'))
        return self.show(end)

    def start(self):
        return self.show(STARTING, UnitEvent(DB, 'start', is_starting=True))

    def wait(self, seconds):
        """Step only when the alarms ask for it, and return the worst level."""
        until = self.now + seconds
        self.alarms.step()
        while self.alarms.due_at <= until:
            self.now = self.alarms.due_at
            self.alarms.step()
        self.now = until
        return max((each for each in Level if self.alarms.at_level(each)), default=None)


@pytest.fixture
def machine():
    machine = Machine()
    machine.show(UP)
    machine.wait(LASTING)
    return machine


def test_a_crash_is_an_alarm_at_once_and_names_what_to_forget(machine):
    machine.in_hook = True  # No charm makes a service crash on purpose.
    machine.show(FAILED)
    assert machine.alarms.raised == [Problem('main', f'{DB} has failed', DB, DB)]
    assert machine.show(UP) is None


def test_a_stop_is_an_alarm_once_it_is_not_a_restart(machine):
    assert machine.show(STOPPING, UnitEvent(DB, 'stop')) is Level.IN_PROGRESS
    assert machine.show(STOPPED) is Level.ALARM


def test_a_restart_that_never_ends_is_no_alarm_and_does_not_stay_green(machine):
    machine.show(STOPPING, UnitEvent(DB, 'stop'))
    machine.start()
    assert machine.wait(LASTING - 1) is Level.IN_PROGRESS
    assert machine.wait(2) is Level.WAITING


def test_systemd_has_a_moment_to_restart_what_has_crashed(machine):
    machine.show(FAILED)  # It passes through this state.
    assert machine.show(RETRYING) is Level.UNDECIDED
    assert machine.wait(QUICK_RESTART - 0.01) is Level.UNDECIDED
    assert machine.wait(0.02) is Level.ALARM


def test_a_crash_loop_is_an_alarm_even_while_the_service_is_up(machine):
    machine.show(UP._replace(label='failed', keeps_restarting=True))
    assert [each.reason for each in machine.alarms.raised] == [f'{DB} keeps restarting']


def test_an_alarm_stands_until_the_service_runs(machine):
    machine.show(FAILED)
    machine.wait(1)
    machine.work = 'dpkg'
    assert machine.start() is Level.ALARM


@pytest.mark.parametrize('end', [STOPPED, FAILED])
def test_a_charms_stop_holds_for_a_new_daemon_and_until_the_service_starts(machine, end):
    machine.in_hook = None
    assert machine.stop(end) is Level.UNDECIDED
    machine.in_hook = True
    assert machine.wait(3 * 3600) is Level.ON_PURPOSE
    assert Machine(dict(machine.stored)).show(end) is Level.ON_PURPOSE
    machine.start()
    assert machine.show(FAILED) is Level.ALARM


def test_a_charms_restart_excuses_no_failure_but_tells_the_watch(machine):
    machine.in_hook = None
    machine.stop()
    machine.start()
    machine.show(FAILED)
    machine.in_hook = True
    assert machine.wait(1) is Level.ALARM
    assert machine.watch.intended_stops == [DB]


@pytest.mark.parametrize(('state', 'level'), [(FAILED, Level.ALARM), (NOT_SEEN, Level.ON_PURPOSE)])
def test_a_charms_stop_outlasts_a_reboot_unless_that_started_the_service(state, level):
    assert Machine({DB: []}, after_reboot=True).show(state) is level


def test_a_service_that_quits_as_the_charm_starts_it_is_an_alarm(machine):
    machine.in_hook = True
    machine.stop()
    machine.start()
    machine.show(UP)
    assert machine.show(STOPPED, UnitEvent(DB, has_ended=True)) is Level.ALARM


def test_a_server_that_the_charm_tells_to_exit_is_no_alarm(machine):
    machine.in_hook = True
    assert machine.show(STOPPED, UnitEvent(DB, has_ended=True)) is Level.ON_PURPOSE


def test_what_stops_with_the_machine_is_no_alarm(machine):
    machine.alarms.note_event('main', UnitEvent(SHUTDOWN, 'start'))
    assert machine.stop() is Level.IN_PROGRESS


def test_a_kick_waits_for_the_end_of_a_start_but_not_for_ever(machine):
    machine.start()
    assert machine.alarms.awaits_job
    machine.wait(LASTING + 1)
    assert not machine.alarms.awaits_job


def test_the_restart_of_a_service_with_a_fault_stays_an_alarm_until_it_runs(machine):
    machine.show(UP, faults=[CLOSED])
    assert machine.show(STOPPING, UnitEvent(DB, 'stop')) is Level.ALARM
    assert machine.start() is Level.ALARM


@pytest.mark.parametrize(('kind', 'seconds'), [('freeze', 0), ('disk', 0), ('port', LASTING + 1)])
def test_an_upgrade_excuses_only_a_closed_port_and_only_for_a_minute(machine, kind, seconds):
    machine.work = 'dpkg'
    machine.show(UP, faults=[CLOSED | {'kind': kind}])
    assert machine.wait(seconds) is Level.ALARM


def test_a_service_that_has_never_run_is_no_alarm(machine):
    assert machine.show(NOT_SEEN._replace(is_unused=True)) is Level.ON_PURPOSE


def test_a_service_that_exits_at_once_is_no_alarm_while_it_may_be_a_spare_one(machine):
    machine.show(STOPPED._replace(may_be_needless=True))
    assert machine.wait(5) is Level.UNDECIDED
    machine.watch.states[DB] = STOPPED
    assert machine.wait(0.1) is Level.ALARM


def test_a_machine_with_no_service_is_no_alarm(machine):
    assert machine.read('main', Reading('not-ready', 'none', {'running': []})) is Level.ON_PURPOSE


@pytest.mark.parametrize('end', [STOPPED, FAILED])
def test_an_upgrade_may_stop_a_service_but_not_leave_it_so(machine, end):
    machine.work = 'dpkg'
    assert machine.stop(end) is Level.IN_PROGRESS
    machine.work = None
    assert machine.wait(0.3) is Level.ALARM


def test_an_upgrade_hides_no_crash(machine):
    machine.work = 'dpkg'
    assert machine.show(FAILED) is Level.ALARM


@pytest.mark.parametrize('state', [NOT_SEEN, RETRYING])
def test_after_a_reboot_a_service_has_a_minute_to_come_up(state):
    machine = Machine(after_reboot=True)
    machine.show(state)
    assert machine.wait(LASTING - 1) is Level.WAITING
    assert machine.wait(1) is Level.ALARM


def test_nothing_is_an_alarm_before_the_charm_has_started(machine):
    machine.alarms.is_set_up = False
    assert machine.show(FAILED) is Level.WAITING
    machine.alarms.is_set_up = True
    assert machine.wait(0) is Level.ALARM


def test_a_fault_of_a_running_service_is_an_alarm_unless_dpkg_is_at_work(machine):
    machine.work = 'dpkg'
    assert machine.show(UP, faults=[CLOSED]) is Level.IN_PROGRESS
    machine.work = None
    machine.wait(0.3)
    assert [(each.reason, each.subject) for each in machine.alarms.raised] == [
        ('port 5432 is closed', '5432/tcp')
    ]


@pytest.mark.parametrize(
    ('state', 'level'), [('not-ready', Level.ALARM), ('unknown', Level.WAITING)]
)
def test_another_watch_is_an_alarm_if_it_can_tell(machine, state, level):
    machine.add('site', 'http')
    assert machine.read('site', Reading(state, 'it answered 500')) is level
    assert [each.reason for each in machine.alarms.at_level(level)] == ['site: it answered 500']


def test_another_watch_has_a_minute_to_pass_after_a_restart(machine):
    machine.add('site', 'http')
    machine.stop()
    machine.start()
    machine.read('site', Reading('not-ready'))
    assert machine.show(UP) is Level.IN_PROGRESS
    assert machine.wait(LASTING + 1) is Level.ALARM


def test_another_watch_may_probe_what_the_charm_has_stopped_but_only_from_then(machine):
    for name in ('site', 'other'):
        machine.add(name, 'http')
    machine.in_hook = True
    machine.stop()
    machine.wait(20)
    machine.read('site', Reading('not-ready'))
    machine.wait(3600)
    machine.read('other', Reading('not-ready'))
    assert [each.watch for each in machine.alarms.raised] == ['other']
    restarted = Machine(machine.stored)
    for name in ('site', 'other'):
        restarted.add(name, 'http')
        restarted.read(name, Reading('not-ready'))
    assert [each.watch for each in restarted.alarms.raised] == ['other']


@pytest.mark.parametrize('kind', ['snap', 'k8sd', 'kube-node'])
def test_what_a_charm_sets_up_later_is_an_alarm_only_once_it_has_been_ready(kind):
    machine = Machine(kind=kind)
    assert machine.read('main', Reading('not-ready')) is Level.WAITING
    machine.read('main', Reading('ready'))
    assert machine.read('main', Reading('not-ready')) is Level.ALARM


def test_a_pod_has_a_minute_to_become_ready():
    machine = Machine(kind='kube-pods')
    machine.read('main', Reading('ready'))
    assert machine.read('main', Reading('not-ready')) is Level.WAITING
    machine.wait(LASTING + 1)
    assert machine.alarms.began(*machine.alarms.raised) == 0


def test_a_service_that_two_watches_follow_is_one_alarm(machine):
    machine.add('snap', 'snap').states[DB] = FAILED
    machine.read('snap', Reading('not-ready', 'snap db: db has failed'))
    machine.show(FAILED)
    assert [each.watch for each in machine.alarms.raised] == ['main']


def test_a_snaps_spare_service_does_not_make_the_charms_stop_an_alarm():
    machine = Machine(kind='snap')
    machine.watch.states['spare.service'] = NOT_SEEN
    machine.show(UP)
    machine.in_hook = True
    assert machine.stop() is Level.ON_PURPOSE


def test_each_of_many_instances_is_judged_by_itself():
    machine = Machine({'w@1.service': []})
    machine.watch.states = {'w@1.service': STOPPED, 'w@2.service': STOPPED, 'w@3.service': UP}
    machine.read('main', Reading('not-ready', data={'stopped': ['w@*.service']}))
    assert [each.service for each in machine.alarms.raised] == ['w@2.service']


def test_the_verdict_is_short_and_names_each_cause_once():
    problems = [Problem(watch, f'{DB} has failed') for watch in ('a', 'b')]
    assert verdict(problems).reason == f'{DB} has failed'
    many = [Problem('a', f'{n}{"x" * 500}') for n in range(2400)]
    assert verdict(many).reason == f'0{"x" * 118}… and 2399 more'
