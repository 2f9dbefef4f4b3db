"""The pacer's promises under random events, and proof that a broken rule is noticed."""

import math
import sys

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
)

from kicker._delivery import pacer
from kicker._delivery.followed_services import FollowedServices
from kicker._delivery.pacer import Pacer

from .paced_machine import MODES, Machine, healing, raising, truthful
from .state_machines import simulate

HOOKS = {
    'truthful': truthful(),
    'slow': truthful(8),
    'raising': raising,
    'healing': healing(),
    'healing over D-Bus': healing(Machine.dbus_restart),
}
SERVICES = st.sampled_from(['app', 'other'])
PAUSES = st.sampled_from([0.01, 0.1, 0.4, 3.0, 30.0])


class Events(RuleBasedStateMachine):
    @initialize(mode=st.sampled_from(MODES), hook=st.sampled_from(sorted(HOOKS)))
    def boot(self, mode, hook):
        self.machine, self.hook = Machine(HOOKS[hook], mode).settle(), hook

    @rule(name=SERVICES, verb=st.sampled_from(['start', 'stop', 'restart', 'crash']), pause=PAUSES)
    def service_changes(self, name, verb, pause):
        getattr(self.machine.services[name], verb)()
        self.machine.run(pause)

    @rule(name=SERVICES, pause=PAUSES)
    def service_stops_slowly(self, name, pause):
        self.machine.services[name].stop(takes=5)
        self.machine.run(pause)

    @rule(name=SERVICES, pause=st.sampled_from([0.3, 2.5]))
    def service_flaps(self, name, pause):
        for _ in range(15):
            self.service_changes(name, 'stop', pause)
            self.service_changes(name, 'start', pause)

    @rule(name=SERVICES, pause=PAUSES)
    def package_is_upgraded(self, name, pause):
        self.machine.dpkg_works = True
        self.service_changes(name, 'stop', pause)
        self.service_changes(name, 'start', pause)
        self.machine.dpkg_works = False

    @rule()
    def service_keeps_dying(self):
        machine = self.machine
        self.service_changes('app', 'start', 10)
        machine.app.life, before = 2, len(machine.restarts_by_kicks)
        self.service_changes('app', 'crash', 280)
        machine.app.life = math.inf
        assert len(machine.restarts_by_kicks) <= before + 2, 'kicks keep restarting a service'

    @precondition(lambda self: self.hook != 'raising')
    @rule(daemon_restarts=st.booleans())
    def charm_stops_its_service(self, daemon_restarts):
        machine = self.machine
        self.recover()
        machine.real_hook(machine.app.stop)
        before = len(machine.runs)
        machine.run(1)  # Only once a principal's hook has ended is it known to have been one.
        if daemon_restarts:
            machine.start_daemon()
        machine.run(400)
        assert len(machine.runs) == before, "the charm's own doing was news"
        self.service_changes('app', 'start', 30)

    @invariant()
    def kicks_leave_the_lock_to_others(self):
        assert not self.machine.runs or self.machine.busiest_share() <= 0.25, 'the lock is hogged'

    @invariant()
    def a_guarded_hook_restarts_nothing(self):
        if self.machine.mode == 'kick' and self.hook == 'healing':
            assert self.machine.restarts_by_kicks == []

    def recover(self):
        """The operator restarts everything, and the server takes a while to serve."""
        machine = self.machine
        machine.run(10)
        machine.hook, machine.app.recovery = truthful(), 100
        for service in machine.services.values():
            service.restart()
        machine.run(400)
        assert machine.status == 'active', 'the status is stale'
        assert machine.courier.status().state == 'up-to-date', 'a change is stuck'
        machine.hook, machine.app.recovery = HOOKS[self.hook], 0
        machine.runs.clear()

    def teardown(self):
        if hasattr(self, 'machine'):
            with self.machine:
                if not sys.exc_info()[0]:  # Or the first failure would be hidden by a second.
                    self.recover()
                    self.machine.hook = truthful()
                    self.service_changes('app', 'stop', 10)
                    assert self.machine.status == 'blocked', 'the status is stale'


def test_kicks_do_no_harm_and_the_status_comes_true():
    simulate(Events, steps=12, examples=150)


def states_without_stop_jobs(self, real=FollowedServices.states):
    return {name: state._replace(has_stop_job=False) for name, state in real(self).items()}


@pytest.mark.parametrize(
    ('owner', 'name', 'broken', 'message'),
    [
        (Machine, 'package_work', lambda *_: None, 'while dpkg worked'),
        (FollowedServices, 'states', states_without_stop_jobs, 'was stopping'),
        (FollowedServices, 'note_own_stop', lambda *_: None, 'own doing was news'),
        (pacer, 'FIRST_RESTART_BACKOFF', 0, 'keep restarting'),
        (pacer, 'LOCK_SHARE', 0.9, 'lock is hogged'),
        (pacer, 'RECHECK_SPAN', 0, 'is stale'),
        (Pacer, '_has_news', lambda _: False, 'is stale'),
    ],
)
def test_a_broken_rule_is_caught(monkeypatch, owner, name, broken, message):
    monkeypatch.setattr(owner, name, broken)
    with pytest.raises(AssertionError, match=message):
        simulate(Events, steps=12, examples=1000)
