"""What a wake-up and a stream of hints cost, and how late they leave a probe."""

import itertools
import math

import pytest

from kicker._monitor.schedule import Schedule


def probe_times(schedule, until, *, failing, min_gap=0.02, each=lambda now: None):
    times = [0.0]
    while times[-1] < until:
        schedule.begin(times[-1], min_gap)
        each(times[-1])
        due = schedule.due(failing=failing, eager=False, interval=math.inf, min_gap=min_gap)
        times.append(due)
    return times


def gaps(times):
    return [round(b - a, 6) for a, b in itertools.pairwise(times)]


def test_a_failing_watch_is_probed_often_after_a_wake_up_and_then_by_its_period():
    schedule = Schedule(5)
    schedule.wake(0)
    times = probe_times(schedule, 120, failing=True)
    assert max(gaps([time for time in times if time < 10])) <= 0.15
    assert set(gaps([time for time in times if time > 60])) == {5}


def test_a_passing_watch_is_probed_only_a_few_more_times():
    schedule = Schedule(5)
    schedule.wake(0)
    assert gaps(probe_times(schedule, 12, failing=False)) == [
        *(0.05, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 5, 5)
    ]


@pytest.mark.parametrize('min_gap', [0.02, 0.15])
def test_a_stream_of_hints_is_spaced_out(min_gap):
    schedule = Schedule(5)
    times = probe_times(schedule, 10, failing=True, min_gap=min_gap, each=schedule.wake)
    assert set(gaps(times)[25:]) == {min_gap}


def test_a_probe_with_no_answer_is_retried_with_backoff_until_one_comes():
    schedule = Schedule(300)

    def retry(now):
        schedule.end(now, retry=not 100 < now < 400)

    times = probe_times(schedule, 423, failing=True, each=retry)
    assert gaps(times) == [1, 2, 4, 8, 16, 30, 30, 30, 300, 1, 2]
