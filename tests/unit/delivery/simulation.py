"""A unit, its agent and its daemon, in miniature, around the real ledger and courier.

Each rule is one thing that can happen. Invariants hold after every step, and once the faults stop
the charm must come to show the truth.
"""

import collections
import dataclasses
import math
import random
import sys

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from kicker._delivery import gaps
from kicker._delivery.courier import MAX_LOCK_TIMEOUT, RUN_GRACE, Acknowledgement, Courier, Failure
from kicker._delivery.ledger import Ledger
from kicker._protocol.settings import DEFAULT_HANDLER_TIMEOUT
from kicker._reading import Reading, from_json

from .transition_model import TransitionModel

JITTER = {'db': 0.0, 'port': 0.0, 'peers': 2.0}
WATCHES = st.sampled_from(sorted(JITTER))
# Each is a reading, whether it is provisional, and whether its source passes.
PROBES = {
    'ready': (Reading('ready'), False, False),
    'not-ready': (Reading('not-ready'), False, False),
    'other data': (Reading('ready', data={'address': 'b'}), False, False),
    'other reason': (Reading('not-ready', 'another reason'), False, False),
    'under the threshold': (Reading('not-ready'), True, False),
    'not yet stable': (Reading('not-ready', 'not yet stable'), True, True),
    'unknown': (Reading('unknown'), False, False),
}
STATES = st.sampled_from(list(PROBES))
RESULTS = st.sampled_from(['commits', 'raises', 'is refused', 'loses its output', 'hangs'])
# Longer than every wait of the courier's, one after another.
FOR_EVER = DEFAULT_HANDLER_TIMEOUT + RUN_GRACE + MAX_LOCK_TIMEOUT + 2 * gaps.MAX_BACKOFF


@dataclasses.dataclass(eq=False)
class Command:
    """One call of juju-exec."""

    ticket: bool = True
    begun: bool = False
    in_deferred: bool = False
    abandoned: bool = False
    snapshot: dict | None = None
    known: dict | None = None
    result: Acknowledgement | Failure | None = None

    def outcome(self):
        return self.result

    def has_begun(self):
        return self.begun

    def runs_deferred_events(self):
        return self.in_deferred

    def withdraw(self):
        self.ticket = False
        return not self.begun

    def abandon(self):
        self.abandoned = True

    @property
    def in_flight(self):
        return self.result is None and not self.abandoned


class Unit(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.now = 0.0
        self.states = dict.fromkeys(JITTER, 'ready')
        self.status = {}  # What the charm shows. Juju keeps it even if the kick then fails.
        self.committed = {}  # What the charm wrote to a relation, which needs a commit.
        self.transitions = TransitionModel()
        self.revisions = dict.fromkeys(JITTER, 0)  # Each watch alternates between two definitions.
        self.notices_sent = self.notices_handled = 0
        self.timer_due = None  # Until a committed kick has handled it.
        self.ticks_handled = 0  # Of the repeating timer.
        self.health = Reading('ready')  # As the charm last published it.
        self.queue = collections.deque()
        self.running = None
        self.sent = []
        self.agent_id, self.agent_is_up = 1, True
        self.charm_id, self.refreshing = 1, False
        self.changes = self.failures = 0
        self.ended_at = self.paused_until = -math.inf
        self.ledger = None
        self.start_daemon()

    @property
    def truth(self):
        return {name: PROBES[state][0] for name, state in self.states.items()}

    # What the courier sees of the world.

    def hold(self):
        return 'refreshing' if self.refreshing else None

    def agent(self):
        return self.agent_id if self.agent_is_up else None

    def charm(self):
        return self.charm_id

    def send(self, handler_timeout):
        assert not any(command.in_flight for command in self.sent), 'two kicks are in flight'
        assert self.now >= self.ended_at + gaps.MIN_GAP, 'the gap was not kept'
        assert not self.refreshing, 'a kick was sent while it should be held'
        assert self.now >= self.paused_until, 'a kick was sent during a pause'
        self.sent.append(command := Command())
        if self.agent_is_up:
            self.queue.append(command)
        else:
            command.result = Failure('agent-unreachable', 'connection refused')
        return command

    def on_outcome(self, outcome):
        self.ended_at = self.now
        for command in self.sent:
            if command.result is outcome and isinstance(outcome, Acknowledgement):
                self.transitions.acknowledge(command)
        self.failures += isinstance(outcome, Failure)

    # The daemon.

    def start_daemon(self):
        old, rng = self.ledger, random.Random(self.changes)
        self.ledger = Ledger(lambda: self.now, rng)
        self.courier = Courier(self.ledger, self, lambda: self.now, rng, self.on_outcome)
        self.ended_at = -math.inf
        self.changes += 1
        if old:  # What the store keeps.
            for name, timer in old.timers.items():
                self.ledger.schedule(name, after=timer.due - self.now, every=timer.every)
            for name in old.pending('timer'):
                self.ledger.fire(name)
            for key, (times, data) in old.notices.items():
                self.ledger.notify(key, data, times)
            if old.paused_until is not None:
                self.ledger.paused_until = old.paused_until
            self.ledger.baselines.acknowledged = dict(old.baselines.acknowledged)
        for name in self.states:
            self.define(name)
            self.record(name)
            self.changes += 1
        self.last_change = self.ledger.generation
        self.wake()

    def define(self, name):
        self.ledger.define(name, jitter=JITTER[name], definition=self.revisions[name] % 2)

    def record(self, name):
        reading, provisional, passing = PROBES[self.states[name]]
        return self.ledger.record(name, reading, provisional=provisional, passing=passing)

    def wake(self):
        before = self.ledger.generation
        self.ledger.advance()
        self.changes += self.ledger.generation > before  # A tick, or the end of a pause.
        self.wake_at = min(self.courier.step(), self.ledger.next_due())

    def pass_time(self, seconds, agent=lambda: None):
        """The daemon wakes only when it asked to, so a wake-up that it forgets is caught."""
        end = self.now + seconds
        agent()
        while self.wake_at <= end:
            assert self.wake_at > self.now, 'the daemon spins'
            self.now = self.wake_at
            self.wake()
            agent()
        self.now = end

    @rule(seconds=st.sampled_from([0.01, 0.1, 0.3, 1.0, 5.0, 70.0]))
    def time_passes(self, seconds):
        self.pass_time(seconds)

    @rule(name=WATCHES, state=STATES)
    def source_changes(self, name, state):
        self.states[name] = state
        if self.record(name):
            self.changes += 1
            self.last_change = self.ledger.generation
        self.wake()

    @rule(name=WATCHES, hook_in_between=st.booleans())
    def source_flaps(self, name, hook_in_between):
        before = self.states[name]
        self.source_changes(name, 'unknown')
        if hook_in_between and not self.running:
            self.hook_runs(answered=True)
        self.source_changes(name, before)

    @precondition(lambda self: not self.running)
    @rule(name=WATCHES, state=STATES, times=st.sampled_from([1, 2]))
    def hook_redefines(self, name, state, times):
        for _ in range(times):
            self.revisions[name] += 1
            self.define(name)
        self.source_changes(name, state)

    @rule()
    def workload_notifies(self):
        self.ledger.notify('failover', {})
        self.notices_sent += 1
        self.changes += 1
        self.wake()

    @rule(name=WATCHES, state=STATES)
    def daemon_crashes_and_source_changes(self, name, state):
        for command in self.sent:
            command.withdraw()
            command.abandon()
        self.states[name] = state
        self.start_daemon()

    # The operator.

    @rule(duration=st.sampled_from([2.0, math.inf]))
    def operator_pauses(self, duration):
        self.ledger.pause(duration)
        self.paused_until = self.now + duration
        self.wake()

    @precondition(lambda self: self.ledger.paused_until is not None)
    @rule()
    def operator_resumes(self):
        self.ledger.resume()
        self.paused_until = -math.inf
        self.changes += 1
        self.wake()

    # Juju.

    @precondition(lambda self: not self.running)
    @rule(answered=st.booleans())
    def hook_runs(self, answered):
        self.refreshing = False
        if answered:
            self.status = self.committed = readings_of(self.ledger.snapshot())
            self.health = self.courier.health()
        else:
            self.status = self.committed = dict.fromkeys(JITTER, Reading('unknown'))
            self.ledger.mark_all_changed()
            self.changes += 1
        self.courier.end_backoff()
        self.wake()

    @precondition(lambda self: not self.running)
    @rule(after=st.sampled_from([0.0, 0.2, 3.0]))
    def hook_schedules(self, after):
        self.ledger.schedule('retry', after=after)
        self.timer_due = self.now + after
        self.wake()

    @precondition(lambda self: not self.running)
    @rule(every=st.sampled_from([5.0, 60.0]))
    def hook_schedules_repeatedly(self, every):
        self.ledger.schedule('poll', after=every, every=every)
        self.wake()

    @precondition(lambda self: not self.running)
    @rule(name=st.sampled_from(['retry', 'poll']))
    def hook_cancels(self, name):
        self.health = self.courier.health()
        self.ledger.cancel(name)
        if name == 'retry':
            self.timer_due = None
        self.courier.end_backoff()
        self.wake()

    @precondition(lambda self: self.queue and not self.running and not self.refreshing)
    @rule()
    def kick_begins(self):
        command = self.queue.popleft()
        if not command.ticket:
            command.result = Failure('held', 'withdrawn')
            return
        command.ticket, command.begun = False, True
        command.snapshot = self.ledger.snapshot() | self.ledger.show_transitions()
        probes = {watch: PROBES[self.states[watch[0]]] for watch in self.revisions.items()}
        command.known = self.transitions.known_readings(probes)
        self.running = command
        self.transitions.check(command, probes.keys())

    @precondition(lambda self: self.running)
    @rule(result=RESULTS, cancels=st.booleans())
    def kick_ends(self, result, cancels):
        command, self.running = self.running, None
        snapshot = command.snapshot
        counts = {key: notice['times'] for key, notice in snapshot['notices'].items()}
        if result not in ('raises', 'hangs'):
            self.status = self.status | readings_of(snapshot, snapshot['changed'])
            self.health = Reading('ready')
            if cancels and 'retry' in snapshot['fired']:  # The handler is done with its timer.
                self.ledger.cancel('retry', handling=True)
        if result in ('commits', 'loses its output'):
            self.committed = self.committed | readings_of(snapshot, snapshot['changed'])
            self.transitions.apply(command)
            self.notices_handled += counts.get('failover', 0)
            self.ticks_handled += 'poll' in snapshot['fired']
            if 'retry' in snapshot['fired']:
                self.timer_due = None
        if result == 'commits':
            command.result = Acknowledgement(snapshot['generation'], counts)
        elif result == 'hangs':
            self.failures += 1
        else:
            command.result = Failure('handler-failing', result)
        self.wake()

    @precondition(lambda self: not self.running and not self.refreshing)
    @rule(result=RESULTS, cancels=st.booleans(), name=WATCHES, state=STATES)
    def kick_runs_amid_changes(self, result, cancels, name, state):
        """A sequence that single steps would find only rarely."""
        self.hook_schedules(after=0.0)
        self.workload_notifies()
        self.pass_time(gaps.MAX_GAP)
        while self.queue and not self.running:
            self.kick_begins()
        if self.running:
            self.source_changes(name, state)
            self.workload_notifies()
            self.kick_ends(result, cancels)

    @precondition(lambda self: not self.running)
    @rule(result=RESULTS)
    def hook_cancels_a_timer_after_its_kick(self, result):
        """Also rare in single steps, since nothing else may be pending."""
        self.faults_stop()
        self.hook_schedules(after=0.0)
        self.pass_time(gaps.MAX_GAP)
        self.kick_begins()
        self.kick_ends(result, cancels=False)
        self.hook_cancels('retry')

    @precondition(lambda self: self.queue)
    @rule()
    def kick_vanishes(self):
        self.queue.popleft()

    @precondition(lambda self: not self.running and any(c.begun for c in self.sent))
    @rule(data=st.data())
    def old_kick_runs_again(self, data):
        old = data.draw(st.sampled_from([command for command in self.sent if command.begun]))
        self.status = self.committed = readings_of(self.ledger.snapshot())
        if isinstance(old.result, Acknowledgement) and not old.abandoned:
            self.ledger.acknowledge(old.result.generation, old.result.notices)
        self.wake()

    @precondition(lambda self: not self.running)
    @rule()
    def refresh_drops_what_waits(self):
        self.queue.clear()
        self.charm_id, self.refreshing = self.charm_id + 1, True

    @rule()
    def agent_stops_or_returns(self):
        self.agent_id, self.agent_is_up = self.agent_id + 1, not self.agent_is_up
        for command in filter(None, [*self.queue, self.running]):
            command.result = Failure('agent-unreachable', 'command execution aborted')
        self.queue.clear()
        self.running = None
        self.wake()

    # What must hold.

    @invariant()
    def kicks_are_bounded_by_changes_and_failures(self):
        given_up = sum(command.abandoned for command in self.sent)
        assert len(self.sent) <= self.changes + self.failures + given_up, 'a kick had no cause'

    @invariant()
    def whatever_is_wrong_is_pending(self):
        pending = self.ledger.pending('watch')
        wrong = {name for name in JITTER if self.status.get(name) != self.truth[name]}
        assert wrong <= pending.keys(), 'the status is stale'
        waiting = sum(notice.times for notice in self.ledger.notices.values())
        assert self.notices_handled + waiting >= self.notices_sent, 'a notice was lost'
        armed = 'retry' in self.ledger.timers or 'retry' in self.ledger.pending('timer')
        assert self.timer_due is None or armed, 'a timer was lost'

    def teardown(self):
        if not sys.exc_info()[0]:  # Or the first failure would be hidden by a second.
            self.faults_stop()

    @rule()
    def faults_stop(self):
        if not self.agent_is_up:
            self.agent_stops_or_returns()
        if self.refreshing:
            self.hook_runs(answered=True)
        if self.ledger.paused_until is not None:
            self.operator_resumes()
        ticks_before = self.ticks_handled
        self.pass_time(FOR_EVER, self.work_well)
        if 'poll' in self.ledger.timers:
            assert self.ticks_handled >= ticks_before + 2, 'a timer was lost'
            self.hook_cancels('poll')
            self.pass_time(2 * gaps.MAX_GAP, self.work_well)
        assert self.status == self.truth, 'the status is stale'
        assert self.committed == self.truth, 'a write was lost'
        assert self.notices_handled >= self.notices_sent, 'a notice was lost'
        assert self.timer_due is None, 'a timer was lost'
        assert self.ledger.acknowledged >= self.last_change, 'the last generation was not seen'
        assert self.wake_at == math.inf, 'the daemon does not come to rest'
        assert self.courier.health().ready, 'health is stuck'
        assert self.health.ready, 'the published health is stale'
        self.kicks_are_bounded_by_changes_and_failures()

    def work_well(self):
        while self.running or self.queue:
            if self.running:
                self.kick_ends('commits', cancels=False)
            else:
                self.kick_begins()


def readings_of(snapshot, names=JITTER):
    return {name: from_json(snapshot['readings'][name]) for name in names}
