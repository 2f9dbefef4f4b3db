"""Rechecks and backoff, with the real ledger and courier on a simulated clock."""

import heapq
import itertools
import math
import random

import pytest

from kicker import HTTP, File, Reading, Service, Workload
from kicker._daemon.courier import Acknowledgement, Courier, Failure
from kicker._daemon.feedback import Feedback
from kicker._daemon.ledger import Ledger
from kicker._protocol.kick_output import UnitStatus
from kicker._watches.specs import to_spec

HOOK_TIME = 0.25
# The courier's own gap, at its widest for a few changes in a row.
AT_ONCE = 1.0


class Machine:
    """Two services, one watch, and a principal whose `hook` returns its status."""

    def __init__(self, hook, watch=None, **options):
        self.now, self.hook, self.hooks, self.status = 0.0, hook, [], None
        self.up = {'app': True, 'other': True}
        self._watch, self._events, self._order = watch or Workload(), [], itertools.count()
        self._outcome, self._running = None, False
        self.ledger = Ledger(lambda: self.now, random.Random(0))
        self.feedback = Feedback(self.ledger, lambda: self.now, timer='recheck')
        self.courier = Courier(
            self.ledger, self, lambda: self.now, random.Random(0), self.feedback.note_outcome
        )
        self.ledger.define('it')
        self.feedback.configure({'it': to_spec(self._watch)}, **options)
        self.set('app', True)
        self.run(600)
        self.hooks.clear()

    def set(self, service, up):
        self.up[service] = up
        running = sorted(name for name in self.up if self.up[name])
        data = {
            'running': running,
            'stopped': sorted(self.up.keys() - running),
            'failed': [],
            'stopping': [],
            'starting': [],
        }
        reading = Reading('ready' if all(self.up.values()) else 'not-ready', data=data)
        if self.ledger.record('it', reading):
            self.feedback.note_change('it', reading, during_kick=self._running)

    def start(self, service, slowness=0.0):
        """Ask systemd, which an HTTP watch knows nothing of."""
        if not isinstance(self._watch, HTTP):
            self.feedback.note_start('it', service, during_kick=self._running)
        self.later(slowness, self.set, service, True)

    def restart(self, service):
        self.start(service, 0.2)
        self.set(service, False)

    def later(self, delay, call, *arguments):
        heapq.heappush(self._events, (self.now + delay, next(self._order), call, arguments))

    def run(self, seconds):
        end = self.now + seconds
        while self.now < end:
            self.ledger.advance()
            self.feedback.advance()
            wake_at = min(self.courier.step(), self.ledger.next_due(), end)
            self.now = min(wake_at, self._events[0][0] if self._events else math.inf)
            while self._events and self._events[0][0] <= self.now:
                _, _, call, arguments = heapq.heappop(self._events)
                call(*arguments)

    def flap(self, service, times, pause=1.0):
        for _ in range(times):
            self.set(service, False) if self.up[service] else self.start(service)
            self.run(pause)

    def delay_of(self, service, up):
        changed_at, before = self.now, len(self.hooks)
        self.set(service, up)
        while len(self.hooks) == before:
            assert self.now < changed_at + 600
            self.run(0.05)
        return self.hooks[before] - changed_at

    def most_hooks_in(self, seconds):
        return max(sum(at <= each < at + seconds for each in self.hooks) for at in self.hooks)

    # The courier's route, and its kick.
    def hold(self):
        return None

    agent = charm = hold

    def has_begun(self):
        return True

    def outcome(self):
        return self._outcome

    def send(self, handler_timeout):
        def end(generation):
            self._running = False
            self._outcome = Acknowledgement(generation, {}, status=UnitStatus.of(self.status, ''))
            if self.status == 'error':
                self._outcome = Failure('handler-failing', 'exit 1')

        self._outcome, self._running = None, True
        self.hooks.append(self.now)
        self.later(HOOK_TIME / 2, lambda: setattr(self, 'status', self.hook(self)))
        self.later(HOOK_TIME, end, self.ledger.generation)
        return self


def truthful(machine):
    return 'active' if machine.up['app'] else 'blocked'


def blind(machine):
    return 'active'


def restarting(status_meanwhile, *, life=3.0, slowness=0.0):
    def hook(machine):
        if machine.up['app']:
            return 'active'
        machine.start('app', slowness)
        machine.later(slowness + life, machine.set, 'app', False)
        return status_meanwhile

    return hook


@pytest.mark.parametrize('watch', [Workload(), Service('app')], ids=repr)
@pytest.mark.parametrize('recheck', [False, True])
@pytest.mark.parametrize('status', ['active', 'waiting', 'error'])
def test_a_loop_that_our_kicks_drive_makes_at_most_10_hooks_in_5_minutes(watch, recheck, status):
    machine = Machine(restarting(status), watch, recheck=recheck)
    machine.set('app', False)
    machine.run(1800)
    assert machine.most_hooks_in(300) <= 10
    assert machine.hooks[-1] > machine.now - 300
    assert machine.feedback.backed_off == ['app' if watch == Workload() else 'it']


@pytest.mark.parametrize('life', [0.5, 3, 30])
@pytest.mark.parametrize(
    ('watch', 'slowness'),
    [(Workload(), 0), (Workload(), 3), (Service('app'), 10), (HTTP('http://app'), 20)],
    ids=repr,
)
def test_any_such_loop_comes_down_to_that_rate(watch, slowness, life):
    restart, started_at = restarting('waiting', life=life, slowness=slowness), [0.0]

    def hook(machine):
        if machine.now < started_at[0] + slowness:
            return 'waiting'
        if not machine.up['app']:
            started_at[0] = machine.now
        return restart(machine)

    machine = Machine(hook, watch)
    machine.set('app', False)
    machine.run(1200)
    machine.hooks.clear()
    machine.run(1200)
    assert machine.most_hooks_in(300) <= 10


def test_a_hook_that_rewrites_a_watched_file_and_its_own_message_is_such_a_loop():
    def rewrite(machine):
        reading = Reading('ready', data={'sha256': str(machine.now)})
        machine.ledger.record('it', reading)
        machine.feedback.note_change('it', reading, during_kick=True)
        return f'active at {machine.now}'

    machine = Machine(rewrite, File('/etc/app.conf', content=True))
    machine.run(1800)
    assert 0 < machine.most_hooks_in(300) <= 10


def test_after_a_quiet_spell_a_change_is_immediate_again():
    machine = Machine(restarting('active'))
    machine.set('app', False)
    machine.run(300)
    machine.hook = truthful
    machine.run(120)
    machine.set('app', True)
    machine.run(120 + 60 + 1)
    assert (machine.status, machine.feedback.backed_off) == ('active', [])
    assert machine.delay_of('app', False) == 0


def test_a_service_that_flaps_for_nothing_is_backed_off_and_holds_up_no_other():
    machine = Machine(truthful)
    machine.flap('other', 300)
    assert len(machine.hooks) <= 10
    assert machine.feedback.backed_off == ['other']
    assert machine.courier.status() == ('pending', 'backing off from it', None)
    assert machine.delay_of('app', False) < AT_ONCE
    machine.flap('other', 10)
    assert machine.delay_of('app', True) < AT_ONCE
    machine.flap('other', 10)
    assert machine.feedback.backed_off == ['other']


def test_the_last_change_of_a_service_that_is_backed_off_is_delivered():
    machine = Machine(blind)
    machine.flap('app', 200)
    machine.hook = truthful
    machine.set('app', False)
    machine.run(120 + HOOK_TIME)
    assert machine.status == 'blocked'
    assert machine.delay_of('app', True) < AT_ONCE  # Its kicks have proved to be of use.


def test_a_kick_by_hand_is_not_held_back():
    machine = Machine(blind)
    machine.flap('app', 100)
    before = len(machine.hooks)
    machine.ledger.mark_all_changed()
    machine.run(AT_ONCE)
    assert len(machine.hooks) == before + 1


def test_changes_that_the_status_follows_are_never_held_back():
    machine = Machine(truthful, Service('app'))
    machine.flap('app', 200, pause=3)
    assert (len(machine.hooks), machine.feedback.backed_off) == (200, [])


def test_a_polled_server_that_comes_back_without_our_kicks_is_not_held_back_for_long():
    machine = Machine(truthful, HTTP('http://app'))
    machine.flap('app', 200, pause=5)
    assert max(after - before for before, after in itertools.pairwise(machine.hooks)) <= 16 + 5
    assert len(machine.hooks) > 150


@pytest.mark.parametrize('watch', [Workload(), Service('app')], ids=repr)
@pytest.mark.parametrize(('restarts', 'delay'), [(2, 0), (3, 2), (20, 2)])
def test_restarts_hardly_delay_the_crash_that_follows_them(watch, restarts, delay):
    def looks_late(machine):
        return 'active' if machine.now - restarted_at < 1 else truthful(machine)

    restarted_at = -1
    machine = Machine(looks_late, watch)
    for _ in range(restarts):
        restarted_at = machine.now
        machine.restart('app')
        machine.run(20)
    assert machine.delay_of('app', False) == pytest.approx(delay)
    machine.run(AT_ONCE)
    assert machine.status == 'blocked'


def test_a_service_that_restarts_all_day_beside_a_blocked_principal_soon_has_few_rechecks():
    machine = Machine(lambda _: 'blocked')
    for _ in range(100):
        machine.hooks.clear()
        machine.restart('other')
        machine.run(90)
    assert len(machine.hooks) == 3  # Its stop, its start, and one recheck.


def test_the_hook_is_repeated_until_a_service_that_runs_also_serves():
    machine = Machine(truthful)
    machine.set('app', False)
    machine.run(600)
    serves_at, machine.hooks = machine.now + 20, []
    machine.hook = lambda _: 'active' if machine.now > serves_at else 'waiting'
    machine.set('app', True)
    machine.run(600)
    gaps = [after - before - HOOK_TIME for before, after in itertools.pairwise(machine.hooks)]
    assert gaps == pytest.approx([0.25, 0.5, 1, 2, 4, 8, 16])
    assert machine.status == 'active'


@pytest.mark.parametrize(('watch', 'hooks'), [(Workload(), 11), (Service('app'), 1)], ids=repr)
def test_a_principal_that_is_blocked_for_its_own_reasons_is_left_alone(watch, hooks):
    machine = Machine(lambda _: 'blocked', watch)
    changed_at = machine.now
    machine.set('app', False)
    machine.run(86400)
    assert len(machine.hooks) == hooks
    assert machine.hooks[-1] < changed_at + 300


def test_recheck_goes_on_every_5_minutes():
    machine = Machine(lambda _: 'blocked', Service('app'), recheck=True)
    machine.run(3010)
    assert len(machine.hooks) == 10


def test_a_new_definition_starts_afresh():
    machine = Machine(blind)
    machine.flap('app', 100)
    machine.feedback.configure({'it': to_spec(Workload(ignore=['x']))})
    assert machine.delay_of('app', False) < AT_ONCE
