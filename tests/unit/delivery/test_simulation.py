"""The guarantees under simulated faults, and proof that the simulation notices a broken rule."""

import math

import pytest

from kicker._delivery import baselines, gaps
from kicker._delivery.baselines import Baselines
from kicker._delivery.courier import Acknowledgement, Courier, Failure
from kicker._delivery.ledger import Ledger

from .simulation import Unit
from .state_machines import simulate


def test_once_faults_stop_the_charm_has_seen_everything():
    simulate(Unit, examples=150)


def wrap(monkeypatch, owner, name, replacement):
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: replacement(original, *a, **k))


def an_undone_change_is_dropped(monkeypatch):
    def record(original, ledger, name, reading, **options):
        changed = original(ledger, name, reading, **options)
        pending = ledger._pending.get(('watch', name))
        if changed and reading.ready and pending.first != pending.last:
            del ledger._pending['watch', name]
        return changed

    wrap(monkeypatch, Ledger, 'record', record)


def an_acknowledgement_clears_later_changes(monkeypatch):
    wrap(monkeypatch, Ledger, 'acknowledge', lambda f, self, _, n: f(self, self.generation, n))


def a_failed_kick_counts_as_delivered(monkeypatch):
    def finish(original, courier, outcome):
        if isinstance(outcome, Failure):
            outcome = Acknowledgement(courier._tried_generation, {})
        original(courier, outcome)

    wrap(monkeypatch, Courier, '_finish', finish)


def a_new_daemon_kicks_for_no_first_reading(monkeypatch):
    def record(original, ledger, name, reading, **options):
        if ledger.readings[name] is None:
            ledger.readings[name] = reading
            ledger.baselines.record(name, reading, **options)
        return original(ledger, name, reading, **options)

    wrap(monkeypatch, Ledger, 'record', record)


def an_unanswered_hook_earns_no_kick(monkeypatch):
    monkeypatch.setattr(Ledger, 'mark_all_changed', lambda _: None)


def a_waiting_kick_is_never_given_up(monkeypatch):
    monkeypatch.setattr(Courier, '_is_unwanted', lambda *_: False)


def a_begun_kick_is_never_given_up(monkeypatch):
    monkeypatch.setattr('kicker._delivery.courier.RUN_GRACE', math.inf)


def no_gap_follows_a_kick(monkeypatch):
    monkeypatch.setattr(gaps.Gap, 'width', lambda *_: 0.0)


def a_change_does_not_wait_for_the_kick_in_flight(monkeypatch):
    def step(original, courier):
        if courier._ledger.generation > courier._tried_generation:
            courier._active = None
        return original(courier)

    wrap(monkeypatch, Courier, 'step', step)


def kicks_need_no_change(monkeypatch):
    wrap(monkeypatch, Ledger, 'wanted_at', lambda f, *a, **k: min(f(*a, **k), 0.0))


def a_hold_is_ignored(monkeypatch):
    def step(original, courier):
        wake_at = original(courier)
        if courier._held:
            courier._send(courier._clock())
        return wake_at

    wrap(monkeypatch, Courier, 'step', step)


def an_acknowledgement_clears_later_notices(monkeypatch):
    def acknowledge(original, ledger, generation, _):
        original(ledger, generation, {key: n.times for key, n in ledger.notices.items()})

    wrap(monkeypatch, Ledger, 'acknowledge', acknowledge)


def a_refused_kick_can_cancel_its_tick(monkeypatch):
    wrap(monkeypatch, Ledger, 'cancel', lambda f, self, name, handling=False: f(self, name))


def a_failure_outlives_its_cancelled_timer(monkeypatch):
    def step(original, courier):
        if courier._ledger.wanted_at() == math.inf and not courier._active:
            return math.inf
        return original(courier)

    wrap(monkeypatch, Courier, 'step', step)


def a_cleared_failure_earns_no_kick(monkeypatch):
    def step(original, courier):
        if courier._ledger.wanted_at() == math.inf:
            courier.failure = None
        return original(courier)

    wrap(monkeypatch, Courier, 'step', step)


def a_pause_is_ignored(monkeypatch):
    def step(original, courier):
        with monkeypatch.context() as patch:
            patch.setattr(courier._ledger, 'paused_until', None)
            return original(courier)

    wrap(monkeypatch, Courier, 'step', step)


def baselines_move_when_a_kick_begins(monkeypatch):
    def show(original, self, generation):
        original(self, generation)
        shown.append((self, generation))

    def snapshot(original, ledger, **options):
        while shown:
            Baselines.acknowledge(*shown.pop())
        return original(ledger, **options)

    shown = []
    wrap(monkeypatch, Baselines, 'show', show)
    wrap(monkeypatch, Ledger, 'snapshot', snapshot)


def baselines_move_to_readings_that_no_kick_saw(monkeypatch):
    def acknowledge(original, self, generation):
        self.show(generation)
        original(self, generation)

    wrap(monkeypatch, Baselines, 'acknowledge', acknowledge)


def a_new_daemon_has_no_baselines(monkeypatch):
    def define(original, self, name, *digests):
        self.acknowledged.pop(name, None)
        original(self, name, *digests)

    wrap(monkeypatch, Baselines, 'define', define)


def definitions_are_compared_with_each_other(monkeypatch):
    wrap(monkeypatch, Baselines, 'define', lambda f, self, name, *_: f(self, name, 0))


def a_redelivery_is_a_transition(monkeypatch):
    monkeypatch.setattr(baselines, '_differ', lambda old, _: old is not None)


def data_is_ignored(monkeypatch):
    def differ(original, previous, current):
        return original(previous, current) and previous.state != current.state

    wrap(monkeypatch, baselines, '_differ', differ)


def a_new_reason_is_a_transition(monkeypatch):
    monkeypatch.setattr(baselines, '_differ', lambda *two: None not in two and two[0] != two[1])


def unknown_is_compared(monkeypatch):
    def known(original, self, name):
        reading = self._latest[name].reading if name in self._latest else None
        is_unknown = reading is not None and reading.state == 'unknown'
        return reading if is_unknown else original(self, name)

    wrap(monkeypatch, Baselines, 'known', known)


def a_provisional_reading_is_compared(monkeypatch):
    wrap(
        monkeypatch,
        Baselines,
        'record',
        lambda f, *a, **_: f(*a, provisional=False, passing=False),
    )


LOST = 'is stale|was lost|was not seen'
WRONG_BASELINE = 'a transition (was lost|had no change)|previous is wrong'


@pytest.mark.parametrize(
    ('break_rule', 'message'),
    [
        (an_undone_change_is_dropped, LOST),
        (an_acknowledgement_clears_later_changes, LOST),
        (a_failed_kick_counts_as_delivered, LOST),
        (a_new_daemon_kicks_for_no_first_reading, LOST),
        (an_unanswered_hook_earns_no_kick, LOST),
        (a_waiting_kick_is_never_given_up, LOST),
        (a_begun_kick_is_never_given_up, f'{LOST}|come to rest'),
        (no_gap_follows_a_kick, 'gap was not kept'),
        (a_change_does_not_wait_for_the_kick_in_flight, 'two kicks are in flight'),
        (kicks_need_no_change, 'had no cause|come to rest'),
        (a_hold_is_ignored, 'should be held'),
        (an_acknowledgement_clears_later_notices, 'a notice was lost'),
        (a_refused_kick_can_cancel_its_tick, 'a timer was lost'),
        (a_failure_outlives_its_cancelled_timer, 'health is stuck'),
        (a_cleared_failure_earns_no_kick, 'published health is stale'),
        (a_pause_is_ignored, 'during a pause'),
        (baselines_move_when_a_kick_begins, WRONG_BASELINE),
        (baselines_move_to_readings_that_no_kick_saw, WRONG_BASELINE),
        (a_new_daemon_has_no_baselines, 'a transition was lost'),
        (definitions_are_compared_with_each_other, WRONG_BASELINE),
        (a_redelivery_is_a_transition, 'a transition had no change'),
        (data_is_ignored, 'a transition was lost'),
        (a_new_reason_is_a_transition, 'a transition had no change'),
        (unknown_is_compared, 'a transition had no change'),
        (a_provisional_reading_is_compared, 'a transition had no change'),
    ],
)
def test_a_broken_rule_is_caught(monkeypatch, break_rule, message):
    break_rule(monkeypatch)
    with pytest.raises(AssertionError, match=message):
        simulate(Unit, examples=5000)
