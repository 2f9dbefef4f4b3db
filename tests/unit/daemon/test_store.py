import math
import time

import pytest

from kicker import _clock
from kicker._names import DEFERRED, MAX_PER_UNIT
from kicker._protocol import inbox

from .stored import Stored

NOTIFY = {'do': 'notify', 'key': 'vip', 'data': {'state': 'MASTER'}}

# Every later release must open it whole.
FORMAT_2 = """\
{"format": 2}
{"schedule": {"saved": {"boot": "an earlier boot", "uptime": 1e9, "wall": 1800000000}, "timers": \
{"retry": {"after": 500.0, "every": null, "jitter": 0.0}}, "fired": [], "pause": {"for": null}, \
"kept_down": {"etcd.service": 7200}}}
{"notices": {"gone": {"times": 1, "data": {}}, "vip": {"times": 3, "data": {"state": "MASTER"}}}}
{"baselines": {"ip": {"definition": 7, "earlier_ready": null, \
"reading": {"state": "ready", "reason": "", "data": {}, "since": null}}}}
{"notices": {"vip from postgres": {"times": 1, "data": {}}}, "notice_ids": {"postgres 1": true}}
{"batches": {"0123456789abcdef": true}, "metrics": {"port": 61001}}
{"notices": {"gone": null}, "schedule": {"fired": ["renew"]}}
"""


def start(paths):
    daemon = Stored(paths)
    return daemon.store, daemon.ledger


def schedule(name, after):
    return {'do': 'schedule', 'name': name, 'after': after, 'every': None, 'handling': False}


def remaining(ledger, name):
    return ledger.timers[name].due - _clock.uptime()


@pytest.mark.parametrize(('down_for', 'left'), [(100, 400), (-86400, 500)])
def test_format_2_opens_whole_after_a_reboot_even_if_the_clock_went_back(
    paths, monkeypatch, down_for, left
):
    paths.state.write_text(FORMAT_2)
    monkeypatch.setattr(time, 'time', lambda: 1800000000 + down_for)
    daemon = Stored(paths)
    store, ledger = daemon.store, daemon.ledger
    store.apply({**inbox.batch([NOTIFY]), 'id': '0123456789abcdef'})
    daemon.send('postgres', 'vip', id='1')
    assert remaining(ledger, 'retry') == pytest.approx(left, abs=30)
    assert list(ledger.pending('timer')) == ['renew']
    assert ledger.notices == {'vip': (3, {'state': 'MASTER'}), 'vip from postgres': (1, {})}
    assert ledger.paused_until == math.inf
    assert ledger.baselines.acknowledged['ip'].reading.ready
    assert (store.kept_down.names(), store.metrics) == ({'etcd.service'}, {'port': 61001})
    assert paths.state.read_text() == FORMAT_2


def test_a_section_that_cannot_be_used_costs_no_other(paths, caplog):
    paths.state.write_text(text := FORMAT_2.replace('"reading"', '"other"'))
    start(paths)
    _, ledger = start(paths)
    assert (list(ledger.timers), ledger.baselines.acknowledged) == (['retry'], {})
    assert (paths.state_folder / 'unreadable-state.json').read_text() == text
    assert caplog.text.count('Going on without') == 1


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


@pytest.mark.parametrize('text', ['', '{"form', '{"format": 3}\n{}\n', '{"format": 2}\n[]\n'])
def test_state_that_cannot_be_read_is_kept_aside(paths, text, caplog):
    paths.state.write_text(text)
    _, ledger = start(paths)
    assert ledger.timers == {}
    assert (paths.state_folder / 'unreadable-state.json').read_text() == text
    assert 'Going on without' in caplog.text


def test_a_damaged_batch_does_not_hold_up_the_rest(paths):
    inbox.leave(paths, inbox.batch([{'do': 'something new'}]))
    inbox.leave(paths, inbox.batch([NOTIFY]))
    store, ledger = start(paths)
    store.save()
    assert 'vip' in ledger.notices
    assert [path.name[:19] for path in paths.inbox.iterdir()] == ['unreadable-00000000']


def test_a_damaged_first_line_loses_nothing_else(paths, caplog):
    paths.state.write_text(FORMAT_2.replace('"format"', '"format', 1))
    _, ledger = start(paths)
    assert (set(ledger.timers), set(ledger.baselines.acknowledged)) == ({'retry'}, {'ip'})
    assert 'line 1 is damaged' in caplog.text


def test_a_pause_outlasts_damage_to_an_earlier_line_of_the_schedule(paths):
    store, ledger = start(paths)
    for operation in schedule('retry', 500), {'do': 'pause', 'for': None}:
        store.apply(inbox.batch([operation]))
        store.save()
    paths.state.write_text(paths.state.read_text().replace('"fired"', '"fired', 1))
    _, ledger = start(paths)
    assert ledger.paused_until == math.inf


def test_a_timers_data_outlives_the_daemon_until_its_tick_is_delivered(paths):
    store, ledger = start(paths)
    timers = {'later': 500, 'now': 0}
    store.apply(inbox.batch({**schedule(n, t), 'data': {n: None}} for n, t in timers.items()))
    store.save()
    store, ledger = start(paths)
    ledger.advance()
    ledger.schedule_edits += 1  # As any later change would.
    store.save()

    store, ledger = start(paths)
    assert ledger.timers['later'].data == {'later': None}
    assert ledger.snapshot()['timer_data'] == {'now': {'now': None}}
    ledger.acknowledge(ledger.generation, {})
    store.save()
    assert 'timer_data' not in start(paths)[1].snapshot()


def test_new_data_does_not_restart_a_repeating_timer(paths):
    store, ledger = start(paths)
    ledger.schedule('tick', after=5, every=600, data={'n': 1})
    store.save()
    ledger.schedule('tick', after=600, every=600, data={'n': True})
    store.save()

    ledger = start(paths)[1]
    assert ledger.timers['tick'].data['n'] is True
    assert remaining(ledger, 'tick') <= 5


def test_deferred_events_get_their_timer_beside_a_full_set(paths):
    store, ledger = start(paths)
    names = [*map(str, range(MAX_PER_UNIT - 1)), DEFERRED, 'last']
    assert store.apply(inbox.batch(schedule(name, 500) for name in names)) == []
    store.save()

    ledger = start(paths)[1]
    assert DEFERRED in ledger.timers
    assert len(ledger.snapshot()['armed']) == MAX_PER_UNIT
