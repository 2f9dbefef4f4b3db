"""When a service counts as one that keeps restarting."""

import math

import pytest

from kicker._probes.systemd.restarts import Restarts


def after(*runs):
    """Return how long a service must stay up after runs of these lengths, each restarted."""
    restarts, now = Restarts(), 0
    restarts.start(now)
    for run in runs:
        now += run
        restarts.stop(now)
        restarts.restart()
        restarts.start(now)
    return max(0, restarts.recovers_at - now)


@pytest.mark.parametrize(
    ('runs', 'needed'),
    [
        ([2, 2], 0),
        ([2, 2, 2], 10),
        ([86400, 2, 2], 10),
        ([20, 20, 20], 60),
        ([2, 2, 2, 15], 45),
        ([50, 50, 50, 100], 300),
        ([2, 2, 2, 3600], 0),
        ([3600] * 5, 0),
        ([2, 2, 3600, 2], 0),
    ],
)
def test_it_must_stay_up_well_beyond_its_short_runs(runs, needed):
    assert after(*runs) == needed


def test_a_service_that_never_finishes_starting_keeps_restarting():
    restarts = Restarts()
    for _ in range(3):
        restarts.restart()
    assert restarts.recovers_at == math.inf


def test_a_start_by_hand_begins_anew():
    restarts = Restarts()
    restarts.assume(7, started=100)
    assert restarts.recovers_at == 110
    restarts.stop(101)
    restarts.start(102)
    assert restarts.recovers_at < 102
