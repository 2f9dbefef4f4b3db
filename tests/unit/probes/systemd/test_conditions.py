"""The rules that give a unit's condition."""

import types

import pytest

from kicker._probes.systemd.conditions import is_down, judge, phrase
from kicker._watches.workload_lists import PROBLEMS


def unit(states, load='loaded', keeps_restarting=False):
    active, sub = states.split('/')
    return types.SimpleNamespace(
        active_state=active, sub_state=sub, load_state=load, keeps_restarting=keeps_restarting
    )


# systemd's states; the condition, after a failure, and with its step shown; whether it is down.
TABLE = """
active/running                     running  running  running   up
active/exited                      running  running  running   up
active/listening                   running  running  running   up
reloading/reload                   running  running  running   up
reloading/reload-notify            running  running  running   up
refreshing/mounting                running  running  running   up
activating/start-pre               stopped  failed   starting  up
activating/start                   stopped  failed   starting  up
activating/start-post              stopped  failed   starting  up
activating/condition               stopped  failed   stopped   up
activating/dead                    stopped  failed   stopped   up
activating/auto-restart            stopped  failed   stopped   up
activating/auto-restart-queued     stopped  failed   stopped   up
deactivating/stop-sigterm          stopped  failed   stopping  down
deactivating/stop-post             stopped  failed   stopping  down
maintenance/cleaning               stopped  failed   stopped   down
inactive/dead                      stopped  stopped  stopped   down
inactive/dead-before-auto-restart  stopped  stopped  stopped   down
inactive/dead-resources-pinned     stopped  stopped  stopped   down
failed/failed                      failed   failed   failed    down
failed/failed-before-auto-restart  failed   failed   failed    down
"""
ROWS = [line.split() for line in TABLE.strip().splitlines()]


@pytest.mark.parametrize(('states', 'plain', 'after_failure', 'with_step', 'down'), ROWS)
def test_each_state_of_systemd(states, plain, after_failure, with_step, down):
    for before in (None, 'running', 'stopped', 'starting'):
        assert judge(unit(states), before) == plain
    for before in ('failed', 'restarting'):
        assert judge(unit(states), before) == after_failure
    assert judge(unit(states), None, show_step=True) == with_step
    assert is_down(unit(states)) == (down == 'down')


@pytest.mark.parametrize('states', [row[0] for row in ROWS])
def test_to_keep_restarting_comes_before_all_else(states):
    looping = unit(states, 'masked', keeps_restarting=True)
    options = {'show_absence': True, 'show_step': True}
    assert judge(looping, 'running', **options) == 'restarting'
    assert is_down(looping)


@pytest.mark.parametrize(
    ('states', 'load', 'shown', 'not_shown'),
    [
        ('inactive/dead', 'not-found', 'not-found', 'stopped'),
        ('inactive/dead', 'masked', 'masked', 'stopped'),
        ('failed/failed', 'masked', 'masked', 'failed'),
        ('active/running', 'not-found', 'running', 'running'),
        ('inactive/dead', 'bad-setting', 'stopped', 'stopped'),
    ],
)
def test_a_missing_file_shows_only_when_asked_and_nothing_runs(states, load, shown, not_shown):
    assert judge(unit(states, load), None, show_absence=True) == shown
    assert judge(unit(states, load), None) == not_shown


@pytest.mark.parametrize(
    ('states', 'condition'),
    [
        ('activating/start', 'starting'),
        ('deactivating/stop-post', 'stopping'),
        ('activating/auto-restart', 'failed'),
    ],
)
def test_a_step_that_is_shown_comes_before_an_earlier_failure(states, condition):
    assert judge(unit(states), 'failed', show_step=True) == condition


@pytest.mark.parametrize(
    ('condition', 'one', 'several'),
    [
        ('running', 'is running', 'are running'),
        ('stopped', 'is not running', 'are not running'),
        ('failed', 'has failed', 'have failed'),
        ('restarting', 'keeps restarting', 'keep restarting'),
        ('not-found', 'is not installed', 'are not installed'),
        ('masked', 'is masked', 'are masked'),
    ],
)
def test_a_phrase_agrees_with_the_number_of_units(condition, one, several):
    assert (phrase(condition), phrase(condition, 2)) == (one, several)


def test_discover_speaks_of_a_service_as_a_reading_does():
    assert {condition: phrase(condition) for condition in PROBLEMS} == PROBLEMS
