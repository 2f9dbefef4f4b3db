"""A machine on a simulated clock, around the real pacer, ledger, courier and Workload's judgement.

A hook is a generator that takes the machine, yields the seconds that it works, and returns the
unit's status.
"""

import contextlib
import heapq
import itertools
import math
import random
import types
from typing import NamedTuple
from unittest import mock

from kicker import TCP, Reading, Workload
from kicker._delivery import operations
from kicker._delivery.courier import Acknowledgement, Courier, Failure
from kicker._delivery.followed_services import KeptDown
from kicker._delivery.ledger import Ledger
from kicker._delivery.pacer_inputs import PacerInputs
from kicker._probes.systemd.unit import Unit
from kicker._probes.workload.member import Member, Traits
from kicker._watches.specs import to_spec

MODES = ('kick', 'repair', 'library')
STARTUP = 0.25


class RefusedError(Exception):
    """The guard has ended the hook."""


class Run(NamedTuple):
    """One `update-status` that a kick ran."""

    began: float
    ended: float


class Service:
    """Sends the signals that systemd would."""

    def __init__(self, machine, name, *, recovery=0.0, life=math.inf, restart_after=None):
        self._machine, self.name = machine, f'{name}.service'
        self.recovery, self.life, self.restart_after = recovery, life, restart_after
        self.state, self.started_at, self.starts = ('inactive', 'dead'), -math.inf, 0
        self._epoch = 0
        self.find()

    def find(self):
        """As a new daemon does."""
        self.found = Member(Unit(self.name, '', load_state='loaded'))
        self.found.take_traits(Traits(long_running=True, is_daemon=True, enabled=True))
        self.found.update(*self.state, has_job=self.is_stopping)
        self.found.unit.never_started = not self.starts

    @property
    def runs(self):
        return self.state[0] == 'active'

    @property
    def is_stopping(self):
        return self.state[0] == 'deactivating'

    @property
    def serves(self):
        return self.runs and self._machine.now >= self.started_at + self.recovery

    def start(self):
        if self.runs or self.is_stopping:
            return
        self.started_at, self.starts = self._machine.now, self.starts + 1
        self._signal('activating', 'start', job=True)
        self._signal('active', 'running')
        self._unless_changed(self.life, self.crash)

    def stop(self, takes=0.0):
        if self.runs:
            self._signal('deactivating', 'stop', job=True)
            self._unless_changed(takes, self.exit)
        elif self.state[1] == 'auto-restart':
            self.exit()

    def exit(self):
        self._signal('inactive', 'dead')

    def restart(self):
        if self.runs:
            self._signal('deactivating', 'stop', job=True)
            self._signal('inactive', 'dead', job=True)
        self.start()

    def crash(self):
        if self.runs and self.restart_after is None:
            self._signal('failed', 'failed')
        elif self.runs:
            self._signal('activating', 'auto-restart')
            self._unless_changed(self.restart_after, self.start)

    def _unless_changed(self, delay, call):
        epoch = self._epoch
        if delay == 0:
            call()
        elif delay < math.inf:
            self._machine.later(delay, lambda: self._epoch == epoch and call())

    def _signal(self, *state, job=False):
        self.state, self._epoch = state, self._epoch + 1
        properties = {'ActiveState': state[0], 'SubState': state[1], 'Job': (int(job), '')}
        self._machine.on_unit_event(self.found.unit.event(properties))
        self.found.update(*state, has_job=job)
        self._machine.probe()


class Command:
    """One call of juju-exec."""

    def __init__(self, generation):
        self.generation, self.result = generation, None
        self.begun = self.withdrawn = False

    def outcome(self):
        return self.result

    def has_begun(self):
        return self.begun

    def runs_deferred_events(self):
        return False

    def withdraw(self):
        self.withdrawn = not self.begun
        return self.withdrawn

    abandon = withdraw


class Machine(contextlib.ExitStack):
    def __init__(self, hook, mode='kick', *, started=('app', 'other'), recheck=False):
        super().__init__()
        self.now, self.hook, self.mode, self.status = 0.0, hook, mode, 'active'
        clock = types.SimpleNamespace(monotonic=lambda: self.now, time=lambda: self.now)
        for module in ('workload.member', 'systemd.unit'):
            self.enter_context(mock.patch(f'kicker._probes.{module}.time', clock))
        self.runs, self.restarts_by_kicks, self.refusals = [], [], []
        self.dpkg_works = self.in_hook = False
        self.neighbours_kick = self.ledger = self._command = None
        self._events, self._order, self._recheck = [], itertools.count(), recheck
        self._kept_down, self._lock_time = KeptDown(lambda: self.now), 0.0
        self.on_unit_event = lambda event: None
        self.services = {name: Service(self, name) for name in ('app', 'other')}
        self.app, self.other = self.services.values()
        for name in started:
            self.services[name].start()
        self.start_daemon()

    def start_daemon(self):
        if self._command:
            self._command.withdraw()
        clock, rng = lambda: self.now, random.Random(0)
        self.ledger = Ledger(clock, rng)
        self.inputs = PacerInputs(
            self.ledger, self._kept_down, self, clock, has_own_events=self.mode == 'library'
        )
        self.pacer, self.on_start_call = self.inputs.pacer, lambda *_: None
        self.courier = Courier(self.ledger, self, clock, rng, self._on_outcome)
        watches = {'workload': to_spec(Workload()), 'port': to_spec(TCP('127.0.0.1:80'))}
        self.inputs.configure(watches, is_guarded=self.mode == 'kick', recheck=self._recheck)
        self.ledger.define('workload')
        self.ledger.define('port')
        self.set_port(Reading('ready'))
        self.inputs.attach('workload', self.units)
        self.on_unit_event = lambda event: self.inputs.note_event('workload', event)
        for service in self.services.values():
            service.find()
        self.probe()

    def settle(self):
        """Come to rest, and forget the kicks so far."""
        self.run(1000)
        self.runs.clear()
        return self

    def run(self, seconds):
        end = self.now + seconds
        while self.now < end:
            self.ledger.advance()
            due = [self.courier.step(self.inputs.step), self.pacer.due_at, self.ledger.next_due()]
            due += [each.found.changes_at for each in self.services.values()]
            assert min(due[:3]) > self.now, 'the daemon spins'
            due = [at for at in due if at > self.now]
            self.now = min(*due, end, self._events[0][0] if self._events else math.inf)
            while self._events and self._events[0][0] <= self.now:
                heapq.heappop(self._events)[2]()
            self.probe()

    def later(self, delay, call):
        heapq.heappush(self._events, (self.now + delay, next(self._order), call))

    def delay_of(self, change):
        """Return the seconds from a change until the next hook begins."""
        changed_at = self.now
        change()
        while not (runs := [run for run in self.runs if run.began >= changed_at]):
            assert self.now < changed_at + 4000, 'no kick came'
            self.run(0.5)
        return runs[0].began - changed_at

    def real_hook(self, call):
        while self.running_kick():
            self.run(0.05)
        self.in_hook = True
        call()
        self.run(0.3)
        self.in_hook = False

    def kick_by_hand(self):
        operations.apply(self.ledger, {'do': 'kick', 'by_hand': True}, age=0)

    def busiest_share(self):
        """Return the most of any minute or longer span for which hooks held the lock."""
        spans = itertools.combinations_with_replacement(range(len(self.runs)), 2)
        totals = [0, *itertools.accumulate(run.ended - run.began for run in self.runs)]
        return max(
            (totals[b + 1] - totals[a]) / max(60, self.runs[b].ended - self.runs[a].began)
            for a, b in spans
        )

    # What a hook can do.

    def systemctl_restart(self, service):
        if self.mode == 'kick':
            raise RefusedError(f'restart {service.name}')
        self.restarts_by_kicks.append(self.now)
        service.restart()

    def dbus_restart(self, service):
        self.on_start_call(service.name, True)
        self.restarts_by_kicks.append(self.now)
        service.restart()

    # The watches.

    def set_port(self, reading):
        self.ledger.record('port', reading)
        self.inputs.note_change('port', reading)

    def units(self):
        found = (each.found for each in self.services.values())
        return {s.unit.name: s.unit.state(s.condition) for s in found if s.condition}

    def probe(self):
        if self.ledger:
            states = {name: each.found.judge({}) for name, each in self.services.items()}
            state = 'ready' if set(states.values()) == {'running'} else 'not-ready'
            if self.ledger.record('workload', reading := Reading(state, data=states)):
                self.inputs.note_change('workload', reading)

    # Who is at work.

    def running_kick(self):
        is_running = self._command and self._command.begun and not self._command.result
        return self.mode if is_running else self.neighbours_kick

    def in_real_hook(self, stopped_at):
        was_in_hook, must_wait = self.in_hook, self.mode != 'library'
        return lambda: None if was_in_hook and self.in_hook and must_wait else was_in_hook

    def package_work(self, snaps):
        return 'dpkg to finish' if self.dpkg_works else None

    def follow_start_calls(self, on_start):
        self.on_start_call = on_start

    # The courier's route.

    def hold(self):
        return None

    agent = charm = hold

    def send(self, handler_timeout):
        command = Command(self.ledger.generation)
        self.later(0, lambda: self._take_lock(command))
        return command

    def _take_lock(self, command):
        if command.withdrawn:
            return
        if self.in_hook or self.running_kick() == self.mode:
            self.later(0.05, lambda: self._take_lock(command))
            return
        self._command, command.begun, began, ledger = command, True, self.now, self.ledger
        if self.mode == 'library':
            command.generation = ledger.generation
            if not self.pacer.admit():
                self.later(STARTUP, lambda: self._end(command, began, ran=False))
                return
        assert not self.dpkg_works, 'update-status ran while dpkg worked'
        is_stopping = any(each.is_stopping for each in self.services.values())
        assert not is_stopping, 'update-status ran while a service was stopping'
        self._go_on(command, began, self.hook(self))

    def _go_on(self, command, began, hook):
        try:
            self.later(next(hook), lambda: self._go_on(command, began, hook))
        except StopIteration as done:
            self.status = done.value
            self._end(command, began)
        except RefusedError as error:
            self.refusals.append(str(error))
            self._end(command, began, refused=str(error))
        except RuntimeError:
            self._end(command, began)
            command.result = Failure('handler-failing', 'exit 1')

    def _end(self, command, began, *, ran=True, refused=''):
        self._lock_time = self.now - began
        self.runs += [Run(began, self.now)] if ran else []
        status = self.status if ran else None
        command.result = Acknowledgement(command.generation, {}, status=status, refused=refused)

    def _on_outcome(self, outcome):
        self.pacer.note_outcome(outcome, self._lock_time)


def truthful(seconds=STARTUP):
    def hook(machine):
        yield seconds
        return 'active' if machine.app.serves else 'blocked'

    return hook


def healing(restart=Machine.systemctl_restart, *, tries=1, then_raises=False):
    """It tries the server, 10 s apart, and then restarts it."""

    def hook(machine):
        for attempt in range(tries):
            yield 10 if attempt else STARTUP
            if machine.app.serves:
                return 'active'
        restart(machine, machine.app)
        if then_raises:
            raise RuntimeError
        return 'maintenance'

    return hook


def raising(machine):
    yield STARTUP
    raise RuntimeError
