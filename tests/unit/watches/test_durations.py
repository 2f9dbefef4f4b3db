import pytest

from kicker._watches.durations import parse_duration


@pytest.mark.parametrize('text', ['90', '90s', '90 s', '90000ms', '1m30s', '1.5 Min', ' 1m 30s '])
def test_durations(text):
    assert parse_duration(text) == 90


@pytest.mark.parametrize('text', ['', 's', '-1', '1m30', '1,5s', 'nan', '1:30'])
def test_what_is_no_duration(text):
    with pytest.raises(ValueError, match='as a time'):
        parse_duration(text)
