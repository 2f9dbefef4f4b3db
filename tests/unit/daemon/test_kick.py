"""The daemon and the kick's real shell, together."""

import os
import shutil
import signal
import socket
from pathlib import Path

import pytest

from kicker import _phase
from kicker._daemon import orphan
from kicker._daemon.juju_exec import interpret
from kicker._delivery import courier, gaps
from kicker._delivery.courier import Failure
from kicker._protocol import control

from .rig import JUJU_EXEC, until


def is_alive(pid):
    try:
        return Path(f'/proc/{pid}/stat').read_text().rpartition(') ')[2][0] != 'Z'
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_a_start_and_a_change_each_earn_one_kick(rig):
    rig.start()
    until(lambda: rig.report()['watches']['switch']['probed'])
    rig.await_status('up-to-date')
    rig.switch.touch()
    until(lambda: len(rig.lines('ran')) == 2)
    rig.await_status('up-to-date')
    assert rig.lines('ran') == ['hooks/kicker_kick'] * 2
    assert rig.report()['history'][-1]['causes'] == ['switch']
    assert list(rig.paths.run_folder.glob('ticket-*')) == []


EXIT_1 = 'the charm exited with status 1'


@pytest.mark.parametrize(
    ('script', 'reason', 'logged'),
    [
        ('exit 0', 'the charm exited without acknowledging the kick', ''),
        ('acknowledge; echo why >&2; exit 3', 'the charm exited with status 3', ': why'),
        (
            'echo "db://me:a/b@db/x, http://[::1]:80/@me?a=1&Api_Key=b&c=2"; exit 1',
            EXIT_1,
            ': db://***@db/x, http://[::1]:80/@me?a=1&Api_Key=***&c=2',
        ),
        (r"printf 'db://me:a@db/x@y\tport'; exit 1", EXIT_1, ': db://***@y?port'),
        ('echo "kicker-failed: KeyError at src/a.py:1"; exit 1', 'KeyError at src/a.py:1', ''),
        (
            r"""printf '$(touch $ROOT/ran) %%n \e[2J\377"'; exit 1""",
            EXIT_1,
            ': $(touch $ROOT/ran) %n ?[2J?"',
        ),
    ],
)
def test_a_kick_that_is_not_acknowledged_is_reported_and_retried(rig, script, reason, logged):
    rig.dispatch(script)
    rig.start()
    assert rig.await_status('handler-failing')['reason'] == reason
    assert rig.lines('log')[0] == f'kicker: {reason}{logged}'
    assert rig.ask({'do': 'snapshot'})['health']['reason'] == f'kicks are failing: {reason}'
    rig.dispatch('acknowledge')
    rig.ask({'do': 'sync', 'hook_ended': True})
    rig.await_status('up-to-date')


def test_while_dpkg_works_a_kick_comes_without_update_status_and_another_follows(rig):
    def may_update_status():
        return rig.ask({'do': 'admit'})['admitted']

    with rig.dpkg_at_work():
        rig.start(paced=['switch'])
        until(lambda: rig.report()['verdict']['reason'] == 'waiting for dpkg to finish')
        assert not may_update_status()
        before = len(rig.lines('ran'))
        assert before
    rig.await_status('up-to-date')
    assert len(rig.lines('ran')) == before + 1
    assert may_update_status()


def test_megabytes_of_output_do_not_hide_the_acknowledgement(rig):
    rig.dispatch('yes | head -c 3000000; acknowledge')
    rig.start()
    rig.await_status('up-to-date')
    assert rig.report()['kicks'] == 1


def assert_ended_with_its_child(rig):
    rig.start(handler_timeout=1)
    # On a busy host, a kick can reach its limit before it has a child. Its retry then has one.
    child = until(lambda: rig.lines('child'))[0]
    status = rig.await_status('handler-failing')
    rig.send(do='pause', **{'for': None})
    assert status['reason'] == 'the handler was ended at its limit of 1 s'
    until(lambda: not is_alive(child))


def test_a_handler_that_hangs_is_ended_with_its_children(rig):
    rig.dispatch('sleep 600 & echo $! >>$ROOT/child; wait')
    assert_ended_with_its_child(rig)


def test_a_handler_that_ignores_sigterm_is_ended_with_its_children(rig):
    rig.dispatch('trap "" TERM; sleep 600 & echo $! >>$ROOT/child; wait')
    assert_ended_with_its_child(rig)


@pytest.fixture
def _heeding_signals():
    """The tests may run as a background job, which ignores these two and passes that on."""
    before = {
        n: signal.signal(n, signal.default_int_handler) for n in (signal.SIGINT, signal.SIGQUIT)
    }
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


@pytest.mark.usefixtures('_heeding_signals')
def test_a_handler_ignores_no_signal_and_inherits_no_descriptor(rig):
    rig.dispatch(
        'grep SigIgn /proc/self/status >$ROOT/seen; ls /proc/self/fd >>$ROOT/seen; acknowledge'
    )
    rig.start()
    rig.await_status('up-to-date')
    ignored, *descriptors = rig.lines('seen')
    assert not int(ignored.split()[1], 16) & 0b110  # SIGINT and SIGQUIT.
    assert descriptors == ['0', '1', '2', '3']  # The last is the listing's own.


def test_a_child_that_keeps_the_pipes_does_not_keep_the_kick(rig):
    rig.dispatch('sleep 600 & echo $! >$ROOT/child; acknowledge')
    rig.start()
    rig.await_status('up-to-date')
    (child,) = rig.lines('child')
    assert is_alive(child)
    os.kill(int(child), 9)


def test_a_dead_daemons_kick_never_reaches_the_charm(rig):
    (rig.root / 'locked').touch()
    rig.start()
    until(lambda: rig.lines('commands'))
    rig.stop()
    rig.start()
    until(lambda: len(rig.lines('commands')) == 2)
    (rig.root / 'locked').unlink()
    until(lambda: len(rig.lines('ended')) == 2)
    assert len(rig.lines('ran')) == 1


@pytest.mark.parametrize(
    ('file', 'text'),
    [
        (_phase.FILE, '1 installing local:app-1\n'),
        (_phase.FILE, '1 stopped local:app-1\n'),
        (_phase.FILE, '1 started local:app-0\n'),
        ('.juju-deploying', ''),
    ],
)
def test_a_kick_that_waited_for_the_lock_checks_the_phase_again(rig, file, text):
    (rig.root / 'locked').touch()
    rig.start()
    until(lambda: rig.lines('commands'))
    (rig.charm / file).write_text(text)
    (rig.root / 'locked').unlink()
    rig.await_status('held')
    assert rig.lines('ran') == []
    assert _phase.hold(rig.charm)


def test_a_missing_juju_exec_is_said_and_kicks_follow_once_it_is_back(rig):
    client = rig.root / 'usr/bin/juju-exec'
    hidden = client.rename(rig.root / 'hidden')
    rig.start()
    assert 'cannot find juju-exec' in rig.await_status('no-client')['reason']
    hidden.rename(client)
    rig.send(do='kick')
    rig.await_status('up-to-date')


def test_a_client_that_crashes_is_not_taken_for_an_agent_that_is_away(rig):
    rig.program('usr/bin/juju-exec', 'echo "fatal error: out of memory" >&2; exit 2')
    rig.start()
    rig.await_status('no-client')
    assert rig.ask({'do': 'snapshot'})['health']['reason'].endswith('out of memory')


def test_the_agents_new_socket_ends_the_backoff(rig, monkeypatch):
    monkeypatch.setattr(gaps, 'backoff', lambda *_: 3600)
    rig.program('usr/bin/juju-exec', 'echo "ERROR dialing juju run socket: refused" >&2; exit 1')
    rig.start()
    until(lambda: rig.report()['watches']['switch']['probed'])
    rig.await_status('agent-unreachable')
    rig.program('usr/bin/juju-exec', JUJU_EXEC)
    (rig.charm.parent / 'run.socket').touch()
    rig.await_status('up-to-date')
    assert len(rig.lines('ran')) == 1


def test_a_refresh_has_a_waiting_kick_replaced_at_once(rig, monkeypatch):
    monkeypatch.setattr(courier, 'FIRST_LOCK_TIMEOUT', 3600)
    (rig.root / 'locked').touch()
    rig.start()
    until(lambda: rig.lines('commands'))
    (rig.charm / 'new').write_text('local:app-2\n')
    (rig.charm / 'new').replace(rig.charm / '.juju-charm')
    until(lambda: len(rig.lines('commands')) == 2)
    (rig.root / 'locked').unlink()
    until(lambda: len(rig.lines('ended')) == 2)
    assert len(rig.lines('ran')) == 1


def test_check_probes_before_it_answers(rig):
    rig.start()
    rig.switch.touch()
    assert rig.ask({'do': 'check', 'watch': 'switch'})['readings']['switch']['state'] == 'ready'


def test_junk_and_silence_on_the_socket_disturb_nobody(rig):
    rig.start()
    with socket.socket(socket.AF_UNIX) as silent, socket.socket(socket.AF_UNIX) as rude:
        silent.connect(str(rig.paths.socket))
        rude.connect(str(rig.paths.socket))
        rude.sendall(b'\xff[\n')
        assert b'error' in rude.recv(1000)
        with pytest.raises(control.NoAnswerError, match="cannot do 'dance'"):
            rig.ask({'do': 'dance'})
        rig.await_status('up-to-date')


def test_a_daemon_whose_unit_is_gone_asks_to_be_removed(rig):
    shutil.rmtree(rig.charm.parent)
    rig.start()
    assert until(lambda: rig.exit_status) == orphan.EXIT_STATUS
    assert rig.lines('commands') == []


@pytest.mark.parametrize(
    ('files', 'orphaned'),
    [
        ([], True),
        (['.juju-deploying'], False),
        (['venv/kicker/_daemon/__main__.py'], False),
        (['venv/lib/python3.12/site-packages/kicker/_daemon/__main__.py'], False),
    ],
)
def test_only_a_whole_revision_without_the_library_orphans_the_daemon(rig, files, orphaned):
    _phase.enter_hook(rig.charm, 'start')
    assert orphan.why_orphaned(rig.charm) is None
    (rig.charm / '.juju-charm').write_text('local:app-2\n')
    for file in files:
        (rig.charm / file).parent.mkdir(parents=True, exist_ok=True)
        (rig.charm / file).touch()
    assert bool(orphan.why_orphaned(rig.charm)) is orphaned


@pytest.mark.parametrize(
    ('status', 'output', 'kind'),
    [
        (1, 'ERROR dialing juju run socket: dial unix /x: connect: refused', 'agent-unreachable'),
        (1, 'ERROR r.runner.RunCommands: command execution aborted', 'agent-unreachable'),
        (1, 'ERROR r.runner.RunCommands: checking lease token: lease not held', 'handler-failing'),
        (1, 'kicker-acknowledged: {"generation": 1, "notices": {}}', 'no-client'),
        (0, 'kicker-acknowledged: {"generation": ', 'agent-unreachable'),
    ],
)
def test_anything_but_a_whole_committed_acknowledgement_is_a_failure(status, output, kind):
    outcome = interpret(status, output, '')
    assert isinstance(outcome, Failure)
    assert outcome.kind == kind
