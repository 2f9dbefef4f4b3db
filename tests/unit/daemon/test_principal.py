"""Kicks of a subordinate's principal."""

import json
import os

import pytest

from kicker._clock import uptime
from kicker._names import DELIVERY, READINESS
from kicker._protocol.kick_output import NO_HOOK

from .rig import until

REPORT = """Dependency Engine Report

manifolds:
  api-caller:
    started: "2026-01-05 10:00:12"
  uniter:
    report:
      local-state:
        installed: true
        operation-kind: {kind}
        started: {started}
        stopped: {stopped}
      remote-state:
        stopped: true
    started: "2026-01-05 10:00:12"
"""


class Principal:
    def __init__(self, rig):
        self.rig = rig
        self.charm = rig.add_unit('web/3')
        self.hook('dispatch')
        self.agent_says()
        self.status('active')

    def hook(self, path, end='true'):
        show = f'echo {path} $JUJU_DISPATCH_PATH $JUJU_HOOK_NAME >>$ROOT/principal; {end}'
        self.rig.program(self.charm / path, show)

    def agent_says(self, kind='continue', started='true', stopped='false'):
        report = REPORT.format(kind=kind, started=started, stopped=stopped)
        script = f'[[ $* == "--agent=unit-web-3 depengine" ]] && cat <<END\n{report}END'
        self.rig.program('usr/bin/juju-introspect', script)

    def status(self, status):
        answer = {'message': '', 'status': status, 'status-data': {}}
        self.rig.program('usr/bin/status-get', f"echo '{json.dumps(answer)}'")

    def start(self, recheck=False, every=None, **later):
        self.rig.start(principal={'unit': 'web/3', 'recheck': recheck, 'every': every, **later})

    def ran(self):
        return self.rig.lines('principal')

    def await_status(self, state):
        until(lambda: self.rig.report()['principal']['verdict']['state'] == state)

    def reading(self, name):
        return self.rig.ask({'do': 'snapshot'})['readings'].get(name, {})

    def await_delivery(self, state):
        return until(lambda: (found := self.reading(DELIVERY)).get('state') == state and found)


@pytest.fixture
def principal(rig, monkeypatch):
    monkeypatch.setattr('kicker._daemon.principal._REPORT_HOLD_AFTER', 0.0)
    monkeypatch.setattr('kicker._daemon.rechecks.FIRST_RECHECK', 0.01)
    monkeypatch.setattr('kicker._daemon.principal._REPORT_READINESS_AFTER', 0.0)
    monkeypatch.setattr('kicker._daemon.pacing.FIRST_BACKOFF', 0.01)
    return Principal(rig)


def test_a_change_runs_the_principals_hook_and_not_the_subordinates(rig, principal):
    principal.start()
    principal.await_delivery('ready')
    rig.await_status('up-to-date')
    own_kicks = rig.report()['kicks']
    rig.switch.touch()
    until(lambda: len(principal.ran()) == 2)
    principal.await_status('up-to-date')
    assert principal.ran() == ['dispatch hooks/update-status update-status'] * 2
    assert rig.report()['kicks'] == own_kicks
    assert rig.lines('log')[-1].startswith('kicker: ran update-status for switch, delivered in')


def test_a_principal_without_a_hook_is_not_kicked_until_it_has_one(rig, principal):
    (principal.charm / 'dispatch').unlink()
    principal.start()
    delivery = principal.await_delivery('not-ready')
    assert (delivery['reason'], delivery['data']) == (NO_HOOK, {'trouble': 'held'})
    assert 'web/3' not in rig.lines('commands')
    principal.hook('hooks/update-status')
    principal.await_delivery('ready')
    assert principal.ran() == ['hooks/update-status hooks/update-status update-status']


@pytest.mark.parametrize(
    ('state', 'reason'),
    [
        ({'started': 'false'}, 'the unit has not started'),
        ({'kind': 'run-hook'}, 'a hook of the unit is pending or has failed'),
        ({'stopped': 'true'}, 'the unit has stopped'),
    ],
)
def test_kicks_are_held_when_juju_would_not_send_update_status(rig, principal, state, reason):
    principal.agent_says(**state)
    principal.start()
    assert principal.await_delivery('not-ready')['reason'] == reason
    assert principal.ran() == []
    principal.agent_says()
    principal.await_delivery('ready')
    assert rig.report()['principal']['kicks'] == 2


def test_requests_are_answered_while_the_agent_is_being_asked(rig, principal):
    principal.agent_says(started='false')
    principal.start()
    principal.await_delivery('not-ready')
    os.mkfifo(answer := rig.root / 'answer')
    rig.program('usr/bin/juju-introspect', 'cat $ROOT/answer')
    with open(answer, 'w') as pipe:  # This returns once juju-introspect waits for its answer.
        assert rig.report()['principal']['verdict']['state'] == 'held'
        principal.agent_says()
        # A loop that waited for the program would have timed it out, and so closed the pipe.
        print(REPORT.format(kind='continue', started='true', stopped='false'), file=pipe)
    principal.await_delivery('ready')


def test_a_report_that_cannot_be_read_holds_nothing_and_is_said(rig, principal):
    rig.program('usr/bin/juju-introspect', 'echo something else')
    principal.start()
    assert "cannot read its agent's report" in principal.await_delivery('ready')['reason']


def test_a_failing_hook_is_reported_and_retried(principal):
    principal.hook('dispatch', 'exit 4')
    principal.start()
    assert principal.await_delivery('not-ready')['reason'] == 'the charm exited with status 4'
    principal.hook('dispatch')
    principal.await_delivery('ready')


def test_recheck_repeats_until_the_principal_is_active(principal):
    principal.status('waiting')
    principal.start(recheck=True)
    until(lambda: len(principal.ran()) >= 3)
    principal.status('active')
    ledger = principal.rig._daemon._principal.ledger
    until(lambda: not ledger.timers and ledger.acknowledged == ledger.generation)


def test_every_kicks_with_no_change(principal):
    principal.start(every=0.05)
    until(lambda: len(principal.ran()) >= 3)


def test_pause_and_kick_reach_the_principal(rig, principal):
    principal.start()
    principal.await_delivery('ready')
    rig.send(do='kick')
    until(lambda: len(principal.ran()) == 2)
    rig.send(do='pause', **{'for': None})
    principal.await_status('paused')
    rig.send(do='resume')
    until(lambda: len(principal.ran()) == 3)


def test_a_waiting_kick_is_replaced_when_the_principal_is_refreshed(rig, principal):
    (rig.root / 'locked').touch()
    principal.start()
    until(lambda: 'web/3' in rig.lines('commands'))
    (principal.charm / 'new').write_text('local:web-2\n')
    (principal.charm / 'new').replace(principal.charm / '.juju-charm')
    until(lambda: rig.lines('commands').count('web/3') == 2)
    (rig.root / 'locked').unlink()
    until(lambda: rig.lines('ended').count('web/3') == 3)  # The third reads the status.
    assert len(principal.ran()) == 1


def test_a_hook_is_ended_at_the_limit_that_the_subordinate_set(principal):
    principal.hook('dispatch', 'sleep 600')
    principal.start(handler_timeout=1)
    assert 'at its limit of 1 s' in principal.await_delivery('not-ready')['reason']


def test_units_with_the_same_period_do_not_tick_together(rig, principal):
    def first_tick():
        principal.start(every=3600)
        principal.await_delivery('ready')
        due = rig._daemon._principal.ledger.timers['every'].due - uptime()
        rig.stop()
        return due

    ticks = [first_tick() for _ in range(8)]
    assert max(ticks) <= 3600
    assert max(ticks) - min(ticks) > 180  # By chance, this fails once in 100 million runs.


def test_a_subordinate_that_asks_is_told_what_is_not_ready_and_what_is_backed_off(
    rig, principal, monkeypatch
):
    def await_readiness(not_ready, backed_off):
        wanted = {'not-ready': not_ready, 'backed-off': backed_off}
        until(lambda: principal.reading(READINESS)['data'] == wanted)

    def flip_until_backed_off():
        if rig.report()['principal']['verdict']['state'] == 'up-to-date':
            rig.switch.unlink() if rig.switch.exists() else rig.switch.touch()
        return principal.reading(READINESS)['data']['backed-off']

    monkeypatch.setattr('kicker._daemon.damping.GAPS', (3600,))
    principal.start(readiness=True)
    await_readiness(['switch'], [])
    assert principal.reading(READINESS)['reason'].startswith('switch (')
    rig.switch.touch()
    await_readiness([], [])
    assert until(flip_until_backed_off) == ['switch']
    until(lambda: rig.report()['principal']['verdict']['reason'] == 'backing off from switch')


def test_a_status_that_cannot_be_read_fails_no_kick_and_counts_as_not_active(rig, principal):
    rig.program('usr/bin/status-get', 'echo "ERROR no" >&2; exit 1')
    principal.start(recheck=True)
    until(lambda: len(principal.ran()) >= 3)
    assert rig.report()['principal']['failures'] == 0
