"""What saving costs, and what is left of a file that is damaged or cannot be written."""

import errno
import os
import stat

import pytest

from kicker import Reading, _files
from kicker._daemon.state_file import StateFile
from kicker._protocol import state

from .stored import Stored

LARGE = 60_000


def full_disk(*_):
    raise OSError(errno.ENOSPC, 'No space left on device')


def with_large_state(paths):
    daemon = Stored(paths)
    for number in range(10):
        daemon.ledger.define(name := f'watch-{number}', definition=7)
        daemon.deliver(Reading('ready', data={'text': 'x' * LARGE}), name)
    for number in range(50):
        daemon.ledger.notify(f'key-{number}', {'text': 'x' * 4000})
    daemon.store.save()
    return daemon


@pytest.fixture
def written(monkeypatch):
    """Gets the size of each write to a file, taken as the file is synced."""
    sizes, writes, fsync = {}, [], os.fsync

    def measure(descriptor):
        status = os.fstat(descriptor)
        if stat.S_ISREG(status.st_mode):
            writes.append(status.st_size - sizes.get(status.st_ino, 0))
            sizes.clear()
            sizes[status.st_ino] = status.st_size
        fsync(descriptor)

    monkeypatch.setattr(os, 'fsync', measure)
    return writes


@pytest.mark.parametrize(
    ('change', 'most'),
    [
        (lambda daemon: daemon.send('postgres', id='1'), 200),
        (lambda daemon: daemon.ledger.notify('vip', {}), 200),
        (lambda daemon: daemon.ledger.schedule('retry', after=5), 400),
        (lambda daemon: daemon.deliver(Reading('not-ready'), 'watch-0'), LARGE + 2000),
    ],
    ids=["a user's notice", "root's notice", 'a timer', 'a baseline'],
)
def test_a_change_is_one_write_of_its_own_size(paths, written, change, most):
    daemon = with_large_state(paths)
    written.clear()
    change(daemon)
    daemon.store.save()
    assert len(written) == 1
    assert written[0] < most


def test_a_user_cannot_have_the_rest_of_the_state_written_more_than_its_notices(paths, written):
    with_large_state(paths)
    daemon, size = Stored(paths, clock=iter(range(10**6)).__next__), paths.state.stat().st_size
    written.clear()
    for number in range(500):
        assert daemon.send('postgres', id=str(number), data={'a': 'x' * 4000}) == {
            'handled': False
        }
    assert sum(written) < 2 * 500 * 4200 + size
    assert paths.state.stat().st_size < 2.2 * size
    assert Stored(paths).ledger.notices == daemon.ledger.notices


def test_the_file_stays_small_however_often_the_daemon_restarts(paths):
    for number in range(100):
        StateFile(paths).save({'notices': {'vip': f'{number:04000}'}})
    assert paths.state.stat().st_size < 80_000
    assert stat.S_IMODE(paths.state.stat().st_mode) == 0o600


def test_a_write_that_is_cut_short_anywhere_costs_that_change_alone(paths):
    file = StateFile(paths)
    file.save(before := {'notices': {'a': 1, 'b': 2}, 'batches': {'x': True}})
    size = paths.state.stat().st_size
    file.save({'notices': {'b': 3}, 'batches': {'y': True}})
    content = paths.state.read_bytes()
    for end in range(size, len(content)):
        paths.state.write_bytes(content[:end])
        file = StateFile(paths)
        assert file.sections == before
        file.save({'metrics': {'port': end}})
        assert state.load(paths).sections == {**before, 'metrics': {'port': end}}


def test_a_damaged_line_spares_the_others(paths, caplog):
    StateFile(paths).save({'notices': {'a': 1}, 'metrics': {'port': 2}})
    paths.state.write_text(text := paths.state.read_text().replace('"a"', '"a'))
    assert StateFile(paths).sections == StateFile(paths).sections == {'metrics': {'port': 2}}
    assert (paths.state_folder / 'unreadable-state.json').read_text() == text
    assert caplog.text.count('line 2 is damaged') == 1


@pytest.mark.parametrize('last', [{'a': 1}, {'a': 3}])
def test_on_a_full_disk_the_last_state_is_saved_once_there_is_room(
    paths, monkeypatch, caplog, last
):
    file = StateFile(paths)
    file.save({'notices': {'a': 1}})
    with monkeypatch.context() as patch:
        patch.setattr(os, 'fsync', full_disk)
        assert not file.save({'notices': {'b': 2}})
        assert not file.save({'notices': last})
    assert file.save({})
    assert state.load(paths).sections == {'notices': last}
    assert caplog.text.count('Cannot save') == 1


def test_changes_are_saved_even_without_room_for_a_copy(paths, mocker):
    file = StateFile(paths)
    file.save({'notices': {'a': ''}})
    replace = mocker.patch.object(_files, 'replace', side_effect=full_disk)
    assert all(file.save({'notices': {'a': f'{number:04000}'}}) for number in range(40))
    assert state.load(paths).sections == file.sections
    assert replace.call_count == 1


def test_a_file_that_is_deleted_comes_back_whole_with_the_next_change(paths):
    file = StateFile(paths)
    file.save({'notices': {'a': 1}})
    paths.state.unlink()
    file.save({'metrics': {'port': 2}})
    assert state.load(paths).sections == {'notices': {'a': 1}, 'metrics': {'port': 2}}
