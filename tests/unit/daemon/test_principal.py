"""Kicks of a subordinate's principal."""

import json
import os
import signal

import pytest

from kicker._clock import uptime
from kicker._daemon.juju_exec import running_kick
from kicker._protocol.kick_output import NO_HOOK
from kicker._protocol.settings import Settings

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
        rig.program('usr/bin/status-set', 'echo "$*" >>$ROOT/statuses')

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
        """The guard needs root, so tests/machine has its tests."""
        options = {'unit': 'web/3', 'recheck': recheck, 'every': every, 'mode': 'repair'}
        self.rig.start(principal=options | later)

    def change_mode(self, mode):
        options = Settings.load(self.rig.paths).principal | {'mode': mode}
        self.rig.ask({'do': 'sync', 'settings': self.rig.settings(principal=options).to_json()})

    def ran(self):
        return self.rig.lines('principal')

    def await_status(self, state):
        until(lambda: self.rig.report()['principal']['verdict']['state'] == state)

    def reading(self, name):
        return self.rig.ask({'do': 'snapshot'}).get('principal', {}).get(name, {})

    def await_not_ready(self, *names):
        wanted = {'not-ready': [*names], 'backed-off': []}
        until(lambda: self.reading('readiness').get('data') == wanted)

    def await_delivery(self, state):
        return until(lambda: (found := self.reading('delivery')).get('state') == state and found)


@pytest.fixture
def principal(rig, monkeypatch):
    monkeypatch.setattr('kicker._daemon.subordinate.hook_delivery._REPORT_HOLD_AFTER', 0.0)
    monkeypatch.setattr('kicker._delivery.pacer.FIRST_RECHECK', 0.01)
    monkeypatch.setattr('kicker._daemon.subordinate.principal._REPORT_READINESS_AFTER', 0.0)
    monkeypatch.setattr('kicker._delivery.gaps.FIRST_BACKOFF', 0.01)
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
    assert (delivery['reason'], delivery['data']) == (NO_HOOK, {'cause': 'no-hook'})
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
    delivery = principal.await_delivery('not-ready')
    assert (delivery['reason'], delivery['data']) == (reason, {'cause': 'held'})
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


@pytest.mark.parametrize('said', ['mysql -phunter2', 'kicker-failed: hunter2'])
def test_a_failing_hook_is_reported_without_its_words_and_retried(rig, principal, said):
    principal.hook('dispatch', f'echo {said}; exit 4')
    principal.start()
    delivery = principal.await_delivery('not-ready')
    assert delivery['reason'] == 'the charm exited with status 4'
    assert delivery['data'] == {'cause': 'handler-failing'}
    assert 'hunter2' not in json.dumps(rig.report())
    principal.hook('dispatch')
    principal.await_delivery('ready')


def test_recheck_repeats_until_the_principal_is_active(principal):
    principal.status('waiting')
    principal.start(recheck=True)
    until(lambda: len(principal.ran()) >= 3)
    principal.status('active')
    until(lambda: not ((report := principal.rig.report())['timers'] or report['owed']))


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
    until(lambda: rig.lines('ended').count('web/3') == 2)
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


def test_a_subordinate_that_asks_is_told_what_is_not_ready(rig, principal):
    principal.start(readiness=True)
    principal.await_not_ready('switch')
    assert principal.reading('readiness')['reason'].startswith('switch (')
    rig.switch.touch()
    principal.await_not_ready()


def test_a_change_of_readiness_kicks_the_subordinate_and_is_no_watch_of_its(rig, principal):
    def last_causes():
        kicks = (each for each in rig.report()['history'] if each['event'] == 'kick')
        return [each['causes'] for each in kicks if each['unit'] == 'app/0'][-1]

    principal.start(readiness=True)
    principal.await_not_ready('switch')
    rig.await_status('up-to-date')
    rig.switch.touch()
    until(lambda: last_causes() == ["the principal's readiness"])
    assert rig.ask({'do': 'snapshot'})['readings'] == {}


def test_in_report_mode_the_hook_never_runs_and_readiness_still_follows(rig, principal):
    principal.start(mode='report', readiness=True, recheck=True, every=0.01)
    principal.await_not_ready('switch')
    rig.send(do='kick', by_hand=True)
    rig.switch.touch()
    principal.await_not_ready()
    assert 'web/3' not in rig.lines('commands')
    principal.change_mode('repair')
    until(principal.ran)


def test_a_kick_that_waits_for_the_lock_does_not_run_after_a_change_of_mode(rig, principal):
    (rig.root / 'locked').touch()
    principal.start()
    until(lambda: 'web/3' in rig.lines('commands'))
    principal.change_mode('report')
    principal.await_status('up-to-date')
    (rig.root / 'locked').unlink()
    until(lambda: 'web/3' in rig.lines('ended'))
    assert principal.ran() == []


def test_a_failing_hook_is_not_tried_again_in_report_mode(rig, principal, monkeypatch):
    monkeypatch.setattr('kicker._delivery.gaps.FIRST_BACKOFF', 3600)
    principal.hook('dispatch', 'exit 4')
    principal.start()
    principal.await_delivery('not-ready')
    principal.change_mode('report')
    principal.await_delivery('ready')
    principal.await_status('up-to-date')
    assert len(principal.ran()) == 1


@pytest.mark.parametrize(
    'unshare',
    [
        'echo "unshare: unshare failed: Operation not permitted" >&2; exit 1',
        'shift 3; exec "$@"',  # It makes no namespace, and says nothing.
    ],
)
def test_without_a_mount_namespace_the_hook_does_not_run(rig, principal, unshare):
    rig.program('usr/bin/unshare', unshare)
    rig.program('usr/bin/mount', 'echo "$*" >>$ROOT/mounted')
    principal.start(mode='kick')
    assert principal.await_delivery('not-ready')['reason'].startswith('cannot guard the hook')
    assert (principal.ran(), rig.lines('mounted')) == ([], [])


@pytest.mark.parametrize('is_ready', [True, False])
def test_a_refusal_is_reported_until_the_unit_has_run_something_else(rig, principal, is_ready):
    refuse = 'echo restart web >"$KICKER_NOTES.refused"; exit 137'
    principal.hook('dispatch', f'status-set maintenance restarting; {refuse}')
    if is_ready:
        rig.switch.touch()
    principal.start()
    assert principal.await_delivery('ready')['data'] == {'refused': 'restart web'}
    assert rig.lines('statuses') == ['maintenance restarting', '--application=False active -- ']
    (principal.charm.parent / 'agent.socket').touch()
    until(lambda: not principal.reading('delivery')['data'])
    assert len(principal.ran()) == 1


def test_a_kick_that_outlives_its_daemon_still_takes_its_status_back(rig, principal):
    wait = 'until [[ -e $ROOT/go ]]; do sleep 0.01; done; echo stop web >"$KICKER_NOTES.refused"'
    principal.hook('dispatch', f'status-set maintenance stopping; {wait}')
    principal.start()
    until(lambda: rig.lines('statuses'))
    rig.stop()
    principal.start(mode='report')
    (rig.root / 'go').touch()
    until(lambda: rig.lines('statuses')[1:] == ['--application=False active -- '])


@pytest.mark.parametrize(('shown', 'taken_back'), [('maintenance', True), ('blocked', False)])
def test_the_status_of_a_kick_that_was_cut_short_is_taken_back_unless_a_hook_has_set_another(
    rig, principal, shown, taken_back
):
    def is_cut_short():
        return (rig.root / 'shell').exists() and (rig.root / 'shell').read_text().strip()

    shell = 'grep -h repair$ ${KICKER_NOTES%/*}/ticket-*.begun | cut -d " " -f 2 >$ROOT/shell'
    wait = 'until [[ -e $ROOT/go ]]; do sleep 0.01; done'
    principal.hook('dispatch', f'status-set maintenance; {shell}; {wait}')
    principal.start()
    pid = int(until(is_cut_short))
    principal.hook('dispatch')
    principal.status(shown)
    os.kill(pid, signal.SIGKILL)
    (rig.root / 'go').touch()
    principal.await_delivery('ready')
    assert rig.lines('statuses')[1:] == ['--application=False active -- '] * taken_back


def test_a_start_can_be_blamed_on_the_principals_hook_but_not_on_the_subordinates(rig, principal):
    def wait_for(name):
        return f'until [[ -e $ROOT/{name} ]]; do sleep 0.01; done'

    principal.hook('dispatch', wait_for('principal-ends'))
    principal.start()
    until(lambda: running_kick(rig.paths) == 'repair')
    rig.dispatch(f'touch $ROOT/own-begins; {wait_for("own-ends")}; acknowledge')
    (rig.root / 'principal-ends').touch()
    until((rig.root / 'own-begins').exists)
    principal.await_status('up-to-date')
    assert running_kick(rig.paths) is None
    (rig.root / 'own-ends').touch()


def test_no_kick_is_sent_while_dpkg_holds_its_lock_and_one_follows(rig, principal):
    principal.start()
    principal.await_delivery('ready')
    with rig.dpkg_at_work():
        rig.switch.touch()
        waiting = 'waiting for dpkg to finish'
        until(lambda: rig.report()['principal']['verdict']['reason'] == waiting)
        assert len(principal.ran()) == 1
    until(lambda: len(principal.ran()) == 2)


def test_a_kick_that_waits_for_the_lock_is_withdrawn_when_dpkg_begins(rig, principal):
    (rig.root / 'locked').touch()
    principal.start()
    until(lambda: 'web/3' in rig.lines('commands'))
    with rig.dpkg_at_work():
        principal.await_status('pending')
        (rig.root / 'locked').unlink()
        until(lambda: 'web/3' in rig.lines('ended'))
        assert principal.ran() == []
    until(principal.ran)


@pytest.mark.parametrize(
    'words', ['blocked down', '--application=False blocked -- down', 'blocked --application=false']
)
def test_the_status_that_the_hook_sets_is_learnt_without_a_second_command(rig, principal, words):
    principal.hook('dispatch', f'status-set {words}; status-set --application active')
    principal.start()
    until(lambda: len(principal.ran()) >= 3)  # status-get still says active, as Juju's would.
    assert rig.lines('commands').count('web/3') <= rig.report()['principal']['kicks']
    assert rig.lines('statuses')[0] == words


def test_a_hook_that_asks_for_its_status_gets_the_one_that_it_set(rig, principal):
    message = 'a "b"\n\\c'
    ask = 'status-get --include-data --format=json >>$ROOT/answers'
    principal.hook('dispatch', f"{ask}; status-set waiting '{message}'; {ask}")
    principal.start()
    principal.await_delivery('ready')
    before, after = map(json.loads, rig.lines('answers')[:2])
    assert before['status'] == 'active'
    assert after == {'status': 'waiting', 'message': message, 'status-data': {}}


def test_a_status_that_cannot_be_read_fails_no_kick_and_counts_as_not_active(rig, principal):
    rig.program('usr/bin/status-get', 'echo "ERROR no" >&2; exit 1')
    principal.start(recheck=True)
    until(lambda: len(principal.ran()) >= 3)
    assert rig.report()['principal']['failures'] == 0
