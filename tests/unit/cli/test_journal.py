"""Which lines of the journal belong to a run, in orders that a real one gives only at times."""

import datetime
import sys
import types

import pytest

from kicker._cli import journal

UNIT = 'web.service'


def entry(at, text, **fields):
    when = datetime.datetime.fromtimestamp(at, datetime.timezone.utc)
    return {'__REALTIME_TIMESTAMP': when, '_BOOT_ID': 'b', 'MESSAGE': text, **fields}


def of_systemd(at, run, text, **fields):
    return entry(at, text, _PID='1', UNIT=UNIT, INVOCATION_ID=run, **fields)


def of_service(at, run, text):
    return entry(at, text, _SYSTEMD_UNIT=UNIT, _SYSTEMD_INVOCATION_ID=run)


class Reader:
    def __init__(self, entries):
        self._entries = entries

    def flush_matches(self):
        pass

    def add_match(self, **fields):
        self._matches = [each for each in self._entries if fields.items() <= each.items()]

    def seek_realtime(self, moment):
        count = sum(each['__REALTIME_TIMESTAMP'].timestamp() <= moment for each in self._matches)
        self._before, self._after = self._matches[:count], self._matches[count:]

    def get_previous(self):
        return self._before.pop() if self._before else {}

    def get_next(self):
        return self._after.pop(0) if self._after else {}


@pytest.fixture
def lines(monkeypatch):
    def lines(moment, *entries):
        module = types.SimpleNamespace(Reader=lambda: Reader(entries))
        monkeypatch.setitem(sys.modules, 'systemd', types.SimpleNamespace(journal=module))
        return [line.text for line in journal.Journal().look_up(UNIT, 'failed', moment)[1]]

    return lines


def test_what_the_next_run_writes_before_its_start_is_logged_is_left_out(lines):
    assert lines(
        12.5,
        of_systemd(10, 'a', 'Started'),
        of_service(11, 'a', 'first'),
        of_systemd(12, 'a', 'Failed', MESSAGE_ID=journal._UNIT_FAILED),
        of_service(13, 'b', 'second'),
        of_systemd(13.1, 'b', 'Started'),
    ) == ['Started', 'first', 'Failed']


@pytest.mark.parametrize('invocation', ['a', None])
def test_an_error_that_is_read_after_its_run_has_ended_stays_with_that_run(lines, invocation):
    entries = [
        of_systemd(10, 'a', 'Starting'),
        of_systemd(10.01, 'a', 'Failed', MESSAGE_ID=journal._UNIT_FAILED),
        of_service(10.02, invocation, 'bad config'),
        of_systemd(11, 'b', 'Started'),
        of_systemd(12, 'b', 'Crashed', MESSAGE_ID=journal._UNIT_FAILED),
    ]
    assert lines(10.015, *entries) == ['Starting', 'Failed', 'bad config']
    assert lines(12.5, *entries) == ['Started', 'Crashed']


def test_a_run_that_the_journal_has_dropped_has_no_lines_of_a_later_one(lines):
    other = entry(9, 'of something else')
    assert lines(10, other, of_systemd(11, 'b', 'Started'), of_service(11.5, 'b', 'later')) == []
