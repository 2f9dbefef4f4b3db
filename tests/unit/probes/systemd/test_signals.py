"""What a unit, a snap and the workload make of the signals of several versions of systemd.

A signal is written as its states, with a `+` if the unit has a job.
"""

import itertools
import types

import pytest

from kicker._probes.systemd.conditions import SLOW_STEP, judge
from kicker._probes.systemd.snap_services import SnapServices
from kicker._probes.systemd.snapd import App
from kicker._probes.systemd.unit import Unit
from kicker._probes.workload.member import Member, Traits

RUN = 'active/running+ active/running'
WAIT, QUEUED = 'activating/auto-restart', 'activating/auto-restart-queued+'
ENDED = 'inactive/dead-before-auto-restart'
STOP = 'deactivating/stop-sigterm+'
# One round of an automatic restart.
CRASHES = {
    '252': f'failed/failed {WAIT} {WAIT}+ inactive/dead+ {RUN}',
    '257': f'failed/failed-before-auto-restart {WAIT} {QUEUED} {RUN}',
    '257, as a part': f'failed/failed-before-auto-restart {WAIT} {QUEUED} inactive/dead+ {RUN}',
}
OTHER_RESTARTS = {
    '252, exit with 0': f'inactive/dead {WAIT} {WAIT}+ inactive/dead+ {RUN}',
    '257, exit with 0': f'{ENDED} {WAIT} {QUEUED} {RUN}',
    '252, exit with 0 as it starts': (
        f'activating/start+ inactive/dead+ inactive/dead {WAIT} {WAIT}+ inactive/dead+'
    ),
    '257, exit with 0 as it starts': (f'activating/start+ {ENDED}+ {ENDED} {WAIT} {QUEUED}'),
    '257, direct': f'{WAIT} {QUEUED} {RUN}',
    '257, direct, cannot be spawned': f'{WAIT} {QUEUED}',
    '257, seen late': f'{QUEUED} {RUN}',
}
RESTARTS = CRASHES | OTHER_RESTARTS
# A start that fails, and leaves something to clean up.
FAILED_RETRY = 'activating/start+ deactivating/stop-post+ failed/failed+ failed/failed'


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = types.SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    for module in ('systemd.unit', 'workload.member'):
        monkeypatch.setattr(f'kicker._probes.{module}.time', clock)
    return clock


class Follower:
    """Judges one enabled service in each of the three ways, after every signal."""

    def __init__(self, signals=RUN):
        self.member = Member(Unit('snap.app.web.service', '', load_state='loaded'))
        self.member.take_traits(Traits(long_running=True, is_daemon=True, enabled=True))
        self.unit, self.snap = self.member.unit, SnapServices('app', None, ())
        self.condition = None
        self.send(signals)

    def send(self, signals):
        """Return the conditions, the snap's problems and the workload's, each without repeats."""
        seen = [self._take(signal) for signal in signals.split()]
        return [[key for key, _ in itertools.groupby(each)] for each in zip(*seen, strict=True)]

    def _take(self, signal):
        self.member.update(*signal.rstrip('+').split('/'), has_job=signal.endswith('+'))
        self.condition = judge(self.unit, self.condition)
        apps = {'web': App(enabled=True, active=True, stays_up=True, sockets={})}
        _, problem = self.snap.judge(apps, {self.unit.name: self.unit})
        return self.condition, problem.removeprefix('snap app: '), self.member.judge({})


@pytest.mark.parametrize('crash', CRASHES.values(), ids=CRASHES)
def test_a_crash_is_one_failure_until_the_service_runs_again(crash):
    plain, snap, workload = Follower().send(crash)
    assert plain == workload == ['failed', 'running']
    assert snap == ['web has failed', '']


@pytest.mark.parametrize('restart', RESTARTS.values(), ids=RESTARTS)
def test_the_third_restart_begins_one_steady_condition(restart):
    follower = Follower()
    assert 'restarting' not in follower.send(f'{restart} {restart}')[0]
    assert follower.send(restart)[0][-1] == 'restarting'
    steady = [['restarting'], ['web keeps restarting'], ['restarting']]
    assert follower.send(f'{restart} {restart}') == steady


@pytest.mark.parametrize('crash', CRASHES.values(), ids=CRASHES)
def test_at_the_start_limit_a_service_has_failed(crash):
    follower = Follower(' '.join([RUN, *[crash] * 4]))
    follower.send(crash.removesuffix(RUN) + 'failed/failed+ failed/failed')
    follower.unit.update('failed', 'failed', has_job=False, is_answer=True)
    assert follower.send('failed/failed') == [['failed'], ['web has failed'], ['failed']]


@pytest.mark.parametrize('dead', ['inactive/dead', 'inactive/dead-resources-pinned'])
@pytest.mark.parametrize(
    'last', [WAIT, f'{WAIT} {QUEUED}', STOP, f'{WAIT} {QUEUED} activating/start+ {STOP}']
)
def test_a_stop_ends_a_crash_loop_at_once(last, dead):
    follower = Follower(' '.join([RUN, *[CRASHES['257']] * 3, last]))
    assert follower.condition == 'restarting'
    assert follower.send(f'{dead}+ {dead} {RUN}')[0] == ['restarting', 'stopped', 'running']


def test_a_retry_that_fails_is_no_change():
    follower = Follower('failed/failed')
    assert follower.send(FAILED_RETRY) == [['failed'], ['web has failed'], ['failed']]


@pytest.mark.parametrize('is_slow', [False, True])
def test_an_init_script_that_succeeds_without_a_daemon_has_not_failed(clock, is_slow):
    follower = Follower('failed/failed activating/start+')
    clock.now += SLOW_STEP * is_slow
    assert follower.member.judge({}) == ('starting' if is_slow else 'failed')
    assert follower.send('active/exited')[2] == [None]


@pytest.mark.parametrize('reload', ['reloading/reload+', 'refreshing/mounting'])
def test_a_reload_is_no_change_for_the_pacer_either(reload):
    follower = Follower()
    before = follower.unit.state()
    assert follower.send(reload) == [['running'], [''], ['running']]
    assert follower.unit.state() == before


@pytest.mark.parametrize(
    ('main', 'begun', 'ended'),
    [
        ('active/running', '; extra is stopping', ''),
        (
            'failed/failed',
            'snap app: main has failed; extra is stopping',
            'snap app: main has failed',
        ),
    ],
)
def test_the_end_of_a_slow_stop_shows_for_a_service_that_is_not_enabled(main, begun, ended):
    snap = SnapServices('app', None, ())
    apps = {
        name: App(name == 'main', True, stays_up=True, sockets={}) for name in ('main', 'extra')
    }
    members = {name: Member(Unit(snap.unit(name), '', load_state='loaded')) for name in apps}
    units = {each.unit.name: each.unit for each in members.values()}
    members['main'].update(*main.split('/'), has_job=False)
    said = []
    for state in 'active/running', 'deactivating/stop-sigterm', 'inactive/dead':
        members['extra'].update(*state.split('/'), has_job=False)
        said.append(snap.judge(apps, units)[1] or snap.remark(apps, units))
    assert said == [ended, begun, ended]
