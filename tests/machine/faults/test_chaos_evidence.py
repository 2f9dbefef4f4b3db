"""The chaos run's checks for harm can fail, which a run of a sound product never shows."""

import pytest

from tests.chaos.principals import evidence
from tests.chaos.principals.services import STORE, WEB, Stop


@pytest.mark.parametrize(
    ('service', 'events', 'unasked'),
    [
        (WEB, 'asked restart, success a, started b, done restart', []),
        (WEB, 'asked stop, success a, done stop, started b', ['start']),
        (WEB, 'asked stop, success a, started b, done stop', ['start']),
        (WEB, 'asked start, done start, success a, started b', ['stop', 'start']),
        (WEB, 'asked start, started a, success a, started b, done start', ['stop', 'start']),
        (WEB, 'signal a, started b', ['start']),
        (STORE, 'exit-code a, started b, exit-code b, started c', []),
        (STORE, 'exit-code a, started b, success b, started c', ['stop', 'start']),
        (STORE, 'exit-code a, asked stop, done stop, started b', ['start']),
    ],
)
def test_a_change_is_harm_unless_it_was_asked_for_or_systemds_own(service, events, unasked):
    found = evidence.unasked_changes(f'{service} {event}' for event in events.split(', '))

    assert [text.split()[4] for text in found] == unasked


@pytest.mark.parametrize(
    ('state', 'stop', 'verdict'),
    [
        ('inactive', Stop(12, 'web/0'), False),
        ('failed', Stop(12, 'web/0'), True),
        ('inactive', Stop(12, 'operator'), None),
        ('inactive', Stop(22, 'operator'), True),
        ('inactive', Stop(30, 'operator'), True),
    ],
)
def test_a_service_that_is_down_calls_for_an_alarm_unless_a_charm_stopped_it(state, stop, verdict):
    hooks = [evidence.Hook('config-changed', 10, 15), evidence.Hook('kick', 20, 25)]

    assert evidence.is_fault(state, stop, hooks) is verdict


def test_a_kick_that_goes_on_after_a_restart_is_harm():
    calling = f'1.0 1.1 kick calling {WEB} service web restart'
    returned = f'1.0 1.2 kick returned {WEB} service web restart'

    assert not list(evidence.calls_that_returned(evidence.read_hooks([calling])))
    assert list(evidence.calls_that_returned(evidence.read_hooks([calling, returned])))


@pytest.mark.parametrize(('period', 'is_harm'), [(19, True), (21, False)])
def test_kicks_that_take_over_a_quarter_of_the_lock_are_harm(period, is_harm):
    starts = range(0, 200, period)
    kicks = [evidence.Hook('kick', at, at + 5, {'began': 'one daemon'}) for at in starts]

    assert any(evidence.early_kicks(kicks)) == is_harm
