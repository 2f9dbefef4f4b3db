"""`kicker.retry`, with the pauses that it takes noted and not taken."""

import math
from unittest import mock

import pytest

import kicker
import kicker.testing

from .charms import context


@pytest.fixture
def pauses(mocker):
    """The clock moves only when a test moves it."""
    time = mocker.patch('kicker._charm.retry.time')
    time.monotonic.return_value = 0.0
    time.sleep.side_effect = (taken := []).append
    return taken


@pytest.mark.parametrize('result', [True, None, 0, [], 'id'])
def test_only_an_exception_or_false_means_not_yet(pauses, result):
    function = mock.Mock(side_effect=[OSError(), False, result])
    assert kicker.retry(function, timeout=60) is result
    assert pauses == [0.25, 0.5]


def test_the_last_exception_is_the_charms_own_and_comes_at_the_end(pauses):
    errors = [KeyError(number) for number in range(8)]
    with pytest.raises(KeyError) as raised:
        kicker.retry(mock.Mock(side_effect=errors), timeout=15)
    assert raised.value is errors[-1]
    assert pauses == [0.25, 0.5, 1, 2, 4, 5, 2.25]


def test_false_stands_at_the_end(pauses):
    assert kicker.retry(lambda: False, timeout=25, period=10) is False
    assert pauses == [10, 10, 5]


def test_the_calls_own_time_counts(pauses):
    def slow():
        kicker._charm.retry.time.monotonic.return_value += 20
        return False

    kicker.retry(slow, timeout=30, period=1)
    assert pauses == [1]


def test_the_end_of_the_process_is_not_retried(pauses):
    with pytest.raises(SystemExit):
        kicker.retry(mock.Mock(side_effect=SystemExit), timeout=30)
    assert pauses == []


def test_under_the_test_kit_it_takes_no_time(pauses):
    function = mock.Mock(return_value=False)
    with kicker.testing.Daemon(context(lambda charm: None)):
        kicker.retry(function, timeout=20, period=10)
    assert (function.call_count, pauses) == (3, [])


def test_a_result_in_place_of_its_function_is_refused():
    with pytest.raises(TypeError, match='pass the function'):
        kicker.retry(True, timeout=1)


def test_a_reading_that_is_not_ready_means_not_yet(pauses):
    readings = [kicker.Reading(state) for state in ('unknown', 'not-ready', 'ready')]
    assert kicker.retry(mock.Mock(side_effect=readings), timeout=5).ready


def test_each_new_error_is_logged_without_its_secrets(pauses, caplog):
    errors = [OSError('password=hush'), OSError('password=hush'), KeyError('typo'), True]
    with caplog.at_level('INFO'):
        kicker.retry(mock.Mock(side_effect=errors), timeout=5)
    assert [text.partition('after ')[2] for text in caplog.messages] == [
        'OSError: password=***',
        "KeyError: 'typo'",
    ]


def test_under_the_test_kit_an_endless_one_ends(pauses):
    with kicker.testing.Daemon(context(lambda charm: None)):
        assert kicker.retry(lambda: False, timeout=math.inf, period=600) is False


def test_with_no_limit_only_the_named_errors_are_retried(pauses):
    with pytest.raises(ConnectionError):
        kicker.retry(mock.Mock(side_effect=[False, ConnectionError]), timeout=math.inf)
    with pytest.raises(KeyError):
        kicker.retry(mock.Mock(side_effect=[OSError, KeyError]), timeout=math.inf, errors=OSError)
    assert len(pauses) == 2
