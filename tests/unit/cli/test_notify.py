"""`kicker notify --wait`, and `kicker notify` for a user who cannot read root's files."""

import errno
import os
import pwd
import socket
import subprocess
import sys
import threading
from unittest import mock

import pytest

from kicker._service import command
from tests.unit.daemon.rig import DEADLINE, until

ME = pwd.getpwuid(os.geteuid()).pw_name


@pytest.fixture(params=['root', 'user'])
def name(request, monkeypatch):
    """Sends as root and as another user, and is what the ledger calls the notice."""
    if request.param == 'root':
        return 'rotated'
    monkeypatch.setattr('kicker._cli.units.is_readable', lambda _: False)
    return f'rotated from {ME}'


@pytest.fixture
def listing(down):
    down.start(notices_from={'': [ME]})
    down.await_status('up-to-date')
    return down


def waiting_in_background(machine):
    results = []
    argv = 'notify', 'rotated', '--wait', '--format', 'json'
    thread = threading.Thread(target=lambda: results.append(machine.kicker(*argv)), daemon=True)
    thread.start()
    return thread, results


def test_wait_returns_once_the_notice_is_handled(listing, name):
    assert listing.kicker('notify', 'rotated', '--wait', 'log=error') == (0, '', '')
    assert f'notice {name}' in listing.kicks()[-1]
    assert not listing.report()['notices']


def test_wait_lasts_through_failed_kicks_and_a_restart(listing, name):
    listing.dispatch('exit 1')
    thread, results = waiting_in_background(listing)
    listing.await_status('handler-failing')
    listing.stop()
    listing.start(notices_from={'': [ME]})
    listing.await_status('handler-failing')
    assert thread.is_alive()
    assert listing.report()['notices'][name] == 1

    listing.dispatch('acknowledge')
    thread.join(DEADLINE)
    assert [result.json['delivered'] for result in results] == [True]


def test_a_wait_that_times_out_says_that_the_notice_is_kept(listing, name):
    listing.send(do='pause', **{'for': None})
    result = listing.kicker('notify', 'rotated', '--wait', '--timeout', '0.05s')
    assert result.status == 1
    assert 'the notice is stored, but the charm did not handle it' in result.err
    assert name in listing.report()['notices']


def test_wait_is_refused_inside_a_hook_before_anything_is_sent(listing, name, monkeypatch):
    listing.send(do='pause', **{'for': None})
    monkeypatch.setenv('JUJU_CONTEXT_ID', 'app/0-install-1')
    result = listing.kicker('notify', 'rotated', '--wait')
    assert (result.status, 'holds the machine lock' in result.err) == (2, True)
    assert not listing.report()['notices']


def test_a_user_is_told_when_no_daemon_listens(down, monkeypatch):
    monkeypatch.setattr('kicker._cli.units.is_readable', lambda _: False)
    result = down.kicker('notify', 'rotated', '--timeout', '0.05s')
    assert result.status == 3
    assert 'is not running' in result.err


def test_a_user_to_whom_the_socket_stays_closed_is_told_to_use_sudo(down, monkeypatch):
    monkeypatch.setattr('kicker._cli.units.is_readable', lambda _: False)
    monkeypatch.setattr('socket.socket.connect', mock.Mock(side_effect=PermissionError))
    result = down.kicker('notify', 'rotated', '--timeout', '0.05s')
    assert result.status == 2
    assert result.err.endswith('use sudo\n')


def test_a_user_outlasts_a_socket_that_is_closed_for_a_moment(listing, monkeypatch):
    refusals, connect = [PermissionError] * 2, socket.socket.connect

    def refuse_at_first(self, address):
        if refusals:
            raise refusals.pop()
        connect(self, address)

    monkeypatch.setattr('kicker._cli.units.is_readable', lambda _: False)
    monkeypatch.setattr('socket.socket.connect', refuse_at_first)
    assert listing.kicker('notify', 'rotated', '--wait') == (0, '', '')
    assert not refusals
    assert f'notice rotated from {ME}' in listing.kicks()[-1]


def test_the_installed_command_holds_all_that_notify_imports(listing):
    command.install(listing.paths)
    script = (
        'import pathlib, sys; sys.path.insert(0, sys.argv[1]); import kicker._cli.units as u;'
        'u.is_readable = lambda _: False; from kicker._cli import main;'
        'sys.exit(main(["notify", "rotated", "--wait"], root=pathlib.Path(sys.argv[2])))'
    )
    argv = [sys.executable, '-I', '-S', '-c', script, listing.paths.command, listing.root]
    subprocess.run(argv, check=True, timeout=DEADLINE)
    until(lambda: f'notice rotated from {ME}' in listing.kicks()[-1])


def test_a_notice_that_is_only_in_memory_is_an_error(listing, name):
    listing.send(**{'do': 'pause', 'for': None})
    full = OSError(errno.ENOSPC, 'No space left on device')
    with mock.patch('kicker._daemon.state_file.StateFile._write', side_effect=full):
        result = listing.kicker('notify', 'rotated')

    assert result.status == 1
    assert result.err.startswith('kicker: cannot store the notice: No space left on device')
    assert listing.kicker('notify', 'rotated') == (0, '', '')
    assert listing.report()['notices'][name] == 2
