"""Notices from users other than root: the limits, and the real socket."""

import json
import os
import pwd
import socket
import stat

import pytest

from kicker import _files
from kicker._daemon.state_file import StateFile
from kicker._delivery import user_notices
from kicker._names import MAX_KEYS_PER_USER, MAX_PER_UNIT
from kicker._protocol import control, state

from .rig import DEADLINE, until
from .stored import Stored

ME = pwd.getpwuid(os.geteuid()).pw_name


class Desk(Stored):
    def __init__(self, paths):
        self.now = 0.0
        super().__init__(paths, lambda: self.now)


@pytest.fixture
def desk(paths):
    return Desk(paths)


def test_senders_are_never_merged(desk):
    desk.ledger.notify('promoted', {'by': 'root'})
    desk.send('postgres', data={'by': 'postgres'})
    assert desk.ledger.notices == {
        'promoted': (1, {'by': 'root'}),
        'promoted from postgres': (1, {'by': 'postgres'}),
    }


@pytest.mark.parametrize(
    ('user', 'key', 'taken'),
    [
        ('barman', 'backup/done', True),
        ('barman', 'done', False),
        ('postgres', 'backup/done', False),
        ('postgres', 'example.com/done', True),
        ('postgres', 'done from mysql', False),
    ],
)
def test_a_user_reaches_only_the_kicker_that_lists_it(desk, user, key, taken):
    assert list(desk.send(user, key)) == ['handled' if taken else 'forbidden']
    assert bool(desk.ledger.notices) == taken


def test_a_user_who_fills_its_keys_takes_none_of_the_others(desk):
    answers = [desk.send('postgres', f'key-{n}') for n in range(MAX_KEYS_PER_USER + 1)]
    assert answers[-2:] == [
        {'handled': False},
        {'refused': "cannot take notice 'key-16': 16 others are undelivered"},
    ]
    assert desk.send('mysql') == desk.send('postgres', 'key-0') == {'handled': False}
    for n in range(MAX_PER_UNIT):
        desk.ledger.notify(f'key-{n}', {})
    assert len(desk.ledger.notices) == MAX_PER_UNIT + MAX_KEYS_PER_USER + 1


def test_past_a_burst_a_user_is_told_when_to_try_again(desk):
    answers = [desk.send('postgres') for _ in range(user_notices.BURST + 5)]
    assert answers[user_notices.BURST :] == [{'retry_after': 0.2}] * 5
    assert desk.send('mysql') == {'handled': False}
    desk.now += 0.2
    assert [*desk.send('postgres'), *desk.send('postgres')] == ['handled', 'retry_after']
    assert desk.ledger.notices['promoted from postgres'].times == user_notices.BURST + 1


def test_a_notice_outlives_the_daemon_and_counts_once_however_often_it_is_sent(desk, paths):
    assert desk.send('postgres', id='1') == desk.send('postgres', id='1') == {'handled': False}
    desk = Desk(paths)
    assert desk.send('postgres', id='1') == {'handled': False}
    assert desk.ledger.notices['promoted from postgres'].times == 1
    desk.ledger.acknowledge(desk.ledger.generation, {'promoted from postgres': 1})
    assert desk.send('postgres', id='1') == {'handled': True}
    assert Desk(paths).ledger.notices == {}


def test_stored_notices_open_whole_past_the_limit(paths):
    names = [f'key-{n} from postgres' for n in range(2 * MAX_KEYS_PER_USER)]
    notices = {name: {'times': 1, 'data': {}} for name in names}
    StateFile(paths).save({'notices': notices})
    assert list(Desk(paths).ledger.notices) == names


def test_text_that_no_hook_tool_can_take_is_replaced(desk):
    desk.send('postgres', data={'a\0': 'b\0\udcff'})
    assert desk.ledger.notices['promoted from postgres'].data == {'a\ufffd': 'b\ufffd\ufffd'}


def test_a_notice_that_kicks_leave_out_is_unhandled_and_is_offered_ever_later(desk):
    desk.send('postgres', id='1')
    delays = []
    for _ in range(8):
        desk.ledger.acknowledge(desk.ledger.generation, {})
        delays.append(desk.ledger.wanted_at() - desk.now)
        desk.now += delays[-1]
        assert desk.send('postgres', id='1') == {'handled': False}
    assert delays == [1, 2, 4, 8, 16, 32, 60, 60]
    desk.ledger.acknowledge(desk.ledger.generation, {'promoted from postgres': 1})
    assert desk.send('postgres', id='1') == {'handled': True}


def exchange(rig, line):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(DEADLINE)
        connection.connect(str(rig.paths.notice_socket))
        connection.sendall(line)
        answer = json.loads(connection.makefile().readline())
    assert answer.pop('format') == 1
    return answer


def started(rig, users):
    rig.start(notices_from={'': users})
    rig.report()  # The notice socket's file is there before it listens. An answer comes after.
    return rig


def test_a_listed_user_is_known_by_its_credentials_and_not_by_what_it_says(rig):
    rig.dispatch('exit 1')
    started(rig, ['not-made-yet', ME])
    request = {'do': 'notify', 'key': 'promoted', 'user': 'not-made-yet'}
    assert exchange(rig, control.encode(request)) == {'handled': False}
    assert list(state.load(rig.paths).sections['notices']) == [f'promoted from {ME}']


def test_a_hook_that_is_not_a_kick_is_shown_no_notice_from_a_user(rig):
    rig.dispatch('exit 1')
    control.send_notice(started(rig, [ME]).paths, {'do': 'notify', 'key': 'promoted'})
    assert rig.ask({'do': 'snapshot'})['notices'] == {}


def test_a_notice_that_the_handler_fails_on_holds_up_nothing_else(rig):
    def is_handled():
        request = {'do': 'notify', 'key': 'bad', 'id': '1'}
        return control.send_notice(rig.paths, request)['handled']

    rig.dispatch('seen=$(acknowledge) && [[ $seen != *"bad from"* ]] && echo "$seen"')
    started(rig, [ME]).await_status('up-to-date')
    assert not is_handled()
    rig.send(do='notify', key='good', data={})
    until(lambda: list(rig.report()['notices']) == [f'bad from {ME}'])
    assert not is_handled()
    rig.dispatch('acknowledge')
    until(is_handled)


def test_a_notice_that_the_handler_fails_on_is_kept_out_of_a_kick_with_a_transition(rig):
    def next_kick():
        return rig.ask({'do': 'snapshot', 'kick': True})

    started(rig, [ME]).await_status('up-to-date')
    rig.dispatch('touch $ROOT/locked; exit 1')  # The second try waits.
    control.send_notice(rig.paths, {'do': 'notify', 'key': 'bad'})
    until(lambda: next_kick()['health']['state'] == 'not-ready')
    assert list(next_kick()['notices']) == [f'bad from {ME}']
    rig.switch.touch()
    assert until(lambda: (kick := next_kick())['transitions'] and kick)['notices'] == {}


def test_a_user_who_is_not_listed_is_refused(rig):
    answer = control.send_notice(
        started(rig, ['not-made-yet']).paths, {'do': 'notify', 'key': 'x'}
    )
    assert answer == {
        'forbidden': f'the charm does not list the user {os.geteuid()} in notices_from'
    }
    assert rig.report()['notices'] == {}


def test_the_socket_does_nothing_but_take_notices(rig):
    started(rig, [ME])
    lines = [control.encode({'do': do}) for do in ('snapshot', 'report', 'sync', 'pause', 'kick')]
    lines += [b'junk\n', b'[]\n', b'[' * 5000 + b'\n', b'x' * 70_000 + b'\n']
    lines.append(control.encode({'do': 'notify', 'key': 'x', 'data': {'a': 1}}))
    assert [list(exchange(rig, line)) for line in lines] == [['forbidden']] * len(lines)


def test_users_can_pass_through_a_shared_folder_that_a_daemon_made(rig):
    shared = rig.paths.run_folder.parent
    shared.mkdir(parents=True, exist_ok=True)
    shared.chmod(0o700)
    started(rig, [ME]).await_status('up-to-date')
    assert stat.S_IMODE(shared.stat().st_mode) == 0o755


def test_a_daemon_with_no_listed_user_closes_the_folder_that_systemd_opened(rig):
    rig.paths.run_folder.mkdir(parents=True, exist_ok=True)
    rig.paths.run_folder.chmod(0o711)
    rig.start()
    rig.await_status('up-to-date')
    assert stat.S_IMODE(rig.paths.run_folder.stat().st_mode) == 0o700


def test_the_socket_and_its_folder_are_open_only_while_a_user_is_listed(rig):
    def modes():
        return {p.name: stat.S_IMODE(p.stat().st_mode) for p in [folder, *folder.iterdir()]}

    def is_saved():
        report = _files.load(rig.paths.last_report)
        return report and report['verdict']['state'] == 'up-to-date'

    folder = started(rig, [ME]).paths.run_folder
    until(is_saved)  # No draft of the report comes and goes after that.
    open_to_others = {name: mode for name, mode in modes().items() if mode & 0o077}
    assert open_to_others == {'app-0': 0o711, 'notices.socket': 0o666}

    rig.ask({'do': 'sync', 'settings': rig.settings().to_json()})
    assert not any(mode & 0o077 for mode in modes().values())
