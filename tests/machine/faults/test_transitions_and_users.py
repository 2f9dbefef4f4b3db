"""Transitions through real restarts, and notices from real users."""

import pytest

from tests.chaos import faults
from tests.chaos.shell import ShellError
from tests.chaos.unit import wait_for


@pytest.fixture(scope='module', autouse=True)
def _note_file_events(deployed):
    deployed.sh.write(f'{deployed.home}/note-file-events', 'yes')


def transitions(unit):
    return [note for note in unit.notes() if note.startswith('transition')]


def digest(unit):
    return unit.expected_status().split()[0].removeprefix('file=')


def test_no_redelivery_is_a_transition_and_a_change_while_down_is_one(unit):
    def kill():
        with faults.daemon_killed(unit):
            pass

    def refresh():
        with faults.refreshed(unit):
            pass

    for redeliver in (
        lambda: unit.sh('kicker kick'),
        lambda: unit.sh('kicker pause; kicker resume'),
        lambda: unit.sh('systemctl restart $1', unit.service),
        kill,
        refresh,
        lambda: faults.reboot(unit),
    ):
        unit.forget()
        redeliver()
        wait_for('the redelivery', lambda: 'ready file' in unit.notes())
        unit.settle()
        assert transitions(unit) == []

    before = digest(unit)
    unit.sh('systemctl stop $1', unit.service)
    unit.change()
    faults.reboot(unit)
    unit.settle()
    assert transitions(unit) == [f'transition {before} {digest(unit)}']


def test_a_transition_repeats_until_its_kick_is_acknowledged(unit):
    before = digest(unit)
    with unit.on('changed', 'raise OSError("not now")'):
        unit.change()
        wait_for('a second try', lambda: len(transitions(unit)) >= 2)
    unit.settle()
    assert set(transitions(unit)) == {f'transition {before} {digest(unit)}'}

    unit.forget()
    unit.sh('kicker kick --wait')
    assert unit.notes() == ['ready file']


@pytest.fixture
def as_user(unit):
    """Lists the user `daemon`, and runs a script as it or as another."""
    with unit.temporary_file('notices-from', 'daemon'):
        unit.hook()
        yield lambda script, user='daemon': unit.sh('runuser -u $1 -- sh -c "$2"', user, script)
    unit.hook()


def test_a_listed_user_sends_notices_and_can_wait_for_them(unit, as_user):
    as_user('/usr/local/bin/kicker notify promoted timeline=2 --wait')
    assert "notice promoted x1 {'timeline': '2'} from daemon" in unit.notes()
    unit.sh('kicker notify --wait rotated')
    assert 'notice rotated x1 {}' in unit.notes()

    with faults.daemon_killed(unit):
        as_user('/usr/local/bin/kicker notify during-a-restart --timeout 2m')
    unit.await_note('notice during-a-restart x1 {} from daemon')


def test_users_can_do_and_read_nothing_else(unit, as_user):
    with pytest.raises(ShellError, match='does not list the user 65534 in notices_from'):
        as_user('/usr/local/bin/kicker notify promoted', user='nobody')
    for command in 'status', 'kick', 'pause', 'log', 'wait notify':
        with pytest.raises(ShellError, match='use sudo'):
            as_user(f'/usr/local/bin/kicker {command}')

    paths = unit.sh('find $1 $2 ! -type l', unit.run_folder, unit.state_folder).split()
    usable = as_user(f'for p in {" ".join(paths)}; do test -r $p -o -w $p && echo $p; done; true')
    assert usable == f'{unit.run_folder}/notices.socket'
