import json
import math
import random
import time

import pytest

from kicker import _clock
from kicker._daemon.store import Store
from kicker._delivery.ledger import Ledger
from kicker._paths import Paths
from kicker._protocol import inbox

NOTIFY = {'do': 'notify', 'key': 'vip', 'data': {'state': 'MASTER'}}

# As the first release writes it. Every later one must open it whole.
FORMAT_1 = {
    'format': 1,
    'saved': {'boot': 'an earlier boot', 'uptime': 1e9, 'wall': None},
    'timers': {'retry': {'after': 500.0, 'every': None}, 'db/backup': {'after': 40, 'every': 60}},
    'fired': ['renew'],
    'notices': {'vip': {'times': 3, 'data': {'state': 'MASTER'}}},
    'pause': {'for': None},
    'obeyed': ['0123456789abcdef'],
}


@pytest.fixture
def paths(tmp_path):
    paths = Paths('app/0', tmp_path)
    paths.state_folder.mkdir(parents=True)
    return paths


def start(paths):
    ledger = Ledger(_clock.uptime, random.Random(0))
    store = Store(paths, ledger)
    store.empty_inbox()
    return store, ledger


def schedule(name, after):
    return {'do': 'schedule', 'name': name, 'after': after, 'every': None, 'handling': False}


def remaining(ledger, name):
    return ledger.timers[name].due - _clock.uptime()


@pytest.mark.parametrize(('down_for', 'left'), [(100, 400), (-86400, 500)])
def test_format_1_opens_whole_after_a_reboot_even_if_the_clock_went_back(paths, down_for, left):
    saved = {**FORMAT_1['saved'], 'wall': time.time() - down_for}
    paths.state.write_text(json.dumps({**FORMAT_1, 'saved': saved}))
    store, ledger = start(paths)
    store.apply({**inbox.batch([NOTIFY]), 'id': '0123456789abcdef'})
    assert remaining(ledger, 'retry') == pytest.approx(left, abs=30)
    assert ledger.timers['db/backup'].every == 60
    assert list(ledger.pending('timer')) == ['renew']
    assert ledger.notices == {'vip': (3, {'state': 'MASTER'})}
    assert ledger.paused_until == math.inf


def test_what_the_charm_keeps_down_outlives_the_daemon_but_not_its_time(paths):
    store, _ = start(paths)
    store.kept_down.add('etcd.service')
    store.kept_down.add('old.service', 0)
    store.save()
    assert start(paths)[0].kept_down.names() == {'etcd.service'}


def test_a_jump_of_the_wall_clock_moves_no_timer_within_a_boot(paths, monkeypatch):
    store, _ = start(paths)
    store.apply(inbox.batch([schedule('retry', 500)]))
    store.save()
    monkeypatch.setattr(time, 'time', lambda: 4e9)
    assert remaining(start(paths)[1], 'retry') == pytest.approx(500, abs=30)


def test_batches_left_while_down_are_applied_in_order_and_once(paths):
    notice = inbox.batch([NOTIFY])
    inbox.leave(paths, notice)
    for after in range(1000, 13000, 1000):
        inbox.leave(paths, inbox.batch([schedule('retry', after)]))
    store, ledger = start(paths)
    store.apply(notice)  # The copy that waited at the socket.
    store.save()
    assert remaining(ledger, 'retry') == pytest.approx(12000, abs=30)
    assert inbox.waiting(paths) == []
    assert start(paths)[1].notices['vip'].times == 1


def test_a_batch_stays_until_its_operations_are_saved(paths, monkeypatch):
    def full_disk(*_):
        raise OSError(28, 'No space left on device')

    inbox.leave(paths, inbox.batch([NOTIFY]))
    store, ledger = start(paths)
    with monkeypatch.context() as patch:
        patch.setattr('os.fsync', full_disk)
        store.save()
    store.empty_inbox()
    assert ledger.notices['vip'].times == 1
    assert start(paths)[1].notices['vip'].times == 1


def test_nothing_is_written_while_nothing_changes(paths):
    store, _ = start(paths)
    store.apply(inbox.batch([{'do': 'kick'}, {'do': 'cancel', 'name': 'x', 'handling': False}]))
    store.save()
    assert not paths.state.exists()


@pytest.mark.parametrize(
    'text', ['', '{"format": 1, "sav', '{"format": 2}', '{"format": 1, "x": 1}']
)
def test_state_that_cannot_be_read_is_kept_aside(paths, text, caplog):
    paths.state.write_text(text)
    _, ledger = start(paths)
    assert ledger.timers == {}
    assert (paths.state_folder / 'unreadable-state.json').read_text() == text
    assert 'Going on without' in caplog.text


def test_a_damaged_batch_does_not_hold_up_the_rest(paths):
    inbox.leave(paths, inbox.batch([{'do': 'something new'}]))
    inbox.leave(paths, inbox.batch([NOTIFY]))
    assert 'vip' in start(paths)[1].notices
