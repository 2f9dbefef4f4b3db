"""Each of the pacer's rules, on a simulated machine."""

import itertools

import pytest

from kicker import Reading

from .paced_machine import MODES, STARTUP, Machine, Service, healing, truthful

UNGUARDED = ('repair', 'library')
in_every_mode = pytest.mark.parametrize('mode', MODES)


@pytest.fixture
def boot():
    machines = []
    yield lambda *args, **options: machines.append(Machine(*args, **options)) or machines[-1]
    for machine in reversed(machines):
        machine.close()


def flap(machine, service, seconds, pause=0.5):
    for _ in range(round(seconds / pause)):
        service.stop() if service.runs else service.start()
        machine.run(pause)


def gaps(machine):
    return [after.began - before.ended for before, after in itertools.pairwise(machine.runs)]


# Work in progress


@in_every_mode
def test_one_update_status_follows_an_upgrade(boot, mode):
    machine = boot(healing(), mode).settle()
    machine.dpkg_works = True
    machine.app.stop()
    machine.run(100)
    assert machine.courier.status().reason == 'waiting for dpkg to finish'
    machine.app.start()
    machine.run(10)
    machine.dpkg_works = False
    machine.run(600)
    assert (len(machine.runs), machine.app.starts) == (1, 2)


@in_every_mode
def test_update_status_waits_for_a_slow_stop(boot, mode):
    machine = boot(truthful(), mode).settle()
    machine.app.stop(takes=40)
    machine.run(20)
    assert machine.courier.status().reason == 'waiting for app.service to stop'
    machine.run(21)
    assert machine.status == 'blocked'


# The charm's own doing


@in_every_mode
@pytest.mark.parametrize('steps', [['stop'], ['exit'], ['crash', 'stop']])
def test_what_a_real_hook_stopped_stays_down(boot, mode, steps):
    machine = boot(healing(), mode).settle()
    machine.app.restart_after = 20
    machine.real_hook(lambda: [getattr(machine.app, step)() for step in steps])
    machine.run(600)
    machine.start_daemon()
    machine.ledger.mark_all_changed()
    machine.run(600)
    assert machine.runs == []
    assert machine.courier.status().state == 'up-to-date'


@in_every_mode
def test_a_stop_that_only_ends_in_a_real_hook_is_news(boot, mode):
    machine = boot(truthful(), mode).settle()
    machine.app.stop(takes=5)
    machine.run(4.9)
    machine.real_hook(lambda: None)
    machine.run(5)
    assert machine.status == 'blocked'


@in_every_mode
def test_what_was_never_started_stays_down(boot, mode):
    machine = boot(healing(), mode, started=['other'])
    machine.run(600)
    assert machine.runs == []


@pytest.mark.parametrize('mode', UNGUARDED)
def test_without_the_guard_the_start_of_another_service_does_not_start_it(boot, mode):
    machine = boot(healing(), mode, started=[])
    machine.real_hook(machine.other.start)
    machine.real_hook(machine.other.restart)
    machine.run(600)
    assert machine.runs == []


@pytest.mark.parametrize('mode', UNGUARDED)
def test_nor_does_the_failure_of_a_watch_that_talks_to_it(boot, mode):
    def stop():
        machine.app.stop()
        machine.set_port(Reading('not-ready', 'connection refused'))

    machine = boot(healing(), mode).settle()
    machine.real_hook(stop)
    machine.run(600)
    assert machine.runs == []


def test_under_the_guard_another_watch_is_news_whatever_is_kept_down(boot):
    machine = boot(truthful(), started=['app']).settle()
    assert machine.delay_of(lambda: machine.set_port(Reading('not-ready'))) == 0


def test_rechecks_that_were_asked_for_come_whatever_is_kept_down(boot):
    machine = boot(truthful(), started=['other'], recheck=True).settle()
    machine.run(1000)
    assert len(machine.runs) >= 3


@in_every_mode
@pytest.mark.parametrize('name', ['app', 'other'])
def test_rechecks_end_when_a_real_hook_stops_a_service(boot, mode, name):
    machine = boot(truthful(), mode).settle()
    machine.app.recovery = 100
    machine.app.restart()
    machine.run(20)
    machine.real_hook(machine.services[name].stop)
    before = len(machine.runs)
    machine.run(600)
    assert len(machine.runs) == before


@in_every_mode
def test_another_service_is_still_news_and_so_is_a_kick_by_hand(boot, mode):
    machine = boot(truthful(), mode, started=['app']).settle()
    assert machine.delay_of(machine.app.crash) == 0
    machine.run(1000)
    assert machine.delay_of(machine.app.start) == 0
    machine.run(1000)
    assert machine.delay_of(machine.kick_by_hand) == 0


@in_every_mode
def test_once_it_has_run_again_its_stop_is_news(boot, mode):
    machine = boot(truthful(), mode).settle()
    machine.real_hook(machine.app.stop)
    machine.real_hook(machine.app.start)
    machine.run(60)
    assert machine.delay_of(machine.app.stop) == 0


@pytest.mark.parametrize(('mode', 'status'), [('kick', 'blocked'), ('library', 'active')])
def test_a_stop_that_no_daemon_saw_is_news_only_under_the_guard(boot, mode, status):
    machine = boot(truthful(), mode).settle()
    machine.app.state = ('inactive', 'dead')
    machine.start_daemon()
    machine.run(60)
    assert machine.status == status


# Restarts


def test_a_slow_recovery_is_left_alone_and_the_ended_hook_is_not_tried_again(boot):
    machine = boot(healing(tries=3), recheck=True).settle()
    machine.app.recovery, machine.app.restart_after = 150, 0.1
    machine.app.crash()
    machine.run(150.2)
    assert machine.app.serves
    machine.run(3600)
    assert machine.refusals == ['restart app.service']


@pytest.mark.parametrize('mode', UNGUARDED)
def test_without_the_guard_a_slow_recovery_ends_after_two_restarts_at_most(boot, mode):
    machine = boot(healing(tries=3), mode).settle()
    machine.app.recovery = 150
    machine.app.crash()
    machine.run(900)
    assert (len(machine.restarts_by_kicks), machine.status) == (2, 'active')


@pytest.mark.parametrize('mode', UNGUARDED)
@pytest.mark.parametrize('in_hook', [False, True])
def test_so_does_the_slow_start_after_someone_elses_restart(boot, mode, in_hook):
    machine = boot(healing(), mode).settle()
    machine.app.recovery = 150
    machine.real_hook(machine.app.restart) if in_hook else machine.app.restart()
    machine.run(900)
    assert (len(machine.restarts_by_kicks), machine.status) == (2, 'active')


@pytest.mark.parametrize('mode', UNGUARDED)
@pytest.mark.parametrize('hook_time', [STARTUP, 1.25])
@pytest.mark.parametrize('pause', [0.2, 1, 2.1, 3.9, 5.1, 8])
@pytest.mark.parametrize('count', [2, 3, 4, 5])
def test_an_operators_restarts_that_fall_in_kicks_start_no_backoff(
    boot, mode, hook_time, pause, count
):
    machine = boot(truthful(hook_time), mode).settle()
    machine.app.recovery = 9
    for _ in range(count):
        machine.app.restart()
        machine.run(pause)
    machine.run(30)
    assert machine.status == 'active'


@pytest.mark.parametrize('life', [0.1, 3, 30])
@pytest.mark.parametrize(
    ('mode', 'hook'),
    [
        ('repair', healing()),
        ('library', healing()),
        ('repair', healing(then_raises=True)),
        ('kick', healing(Machine.dbus_restart)),
    ],
)
def test_a_restart_loop_waits_5_minutes_doubling_to_an_hour(boot, mode, hook, life):
    machine = boot(hook, mode).settle()
    machine.app.life = life
    machine.app.crash()
    machine.run(200)
    assert machine.courier.status().reason.endswith(('restarted app.service', 'exit 1'))
    machine.run(12000)
    waits = [b - a for a, b in itertools.pairwise(machine.restarts_by_kicks)][1:]
    assert waits == pytest.approx([300, 600, 1200, 2400, 3600, 3600], abs=1)


def test_work_on_another_service_does_not_keep_such_a_loop_going(boot):
    machine = boot(healing(), 'repair').settle()
    machine.app.life = 3
    machine.app.crash()
    flap(machine, machine.other, 280, pause=7)
    assert len(machine.restarts_by_kicks) == 2


def test_after_a_healthy_spell_a_charm_heals_at_once_again(boot):
    machine = boot(healing(), 'repair').settle()
    for _ in range(10):
        assert machine.delay_of(machine.app.crash) == 0
        machine.run(70)
    assert len(machine.restarts_by_kicks) == 10


def test_restarts_by_another_kicker_count(boot):
    machine = boot(truthful(), 'repair').settle()
    for _ in range(2):
        machine.neighbours_kick = 'library'
        machine.other.restart()
        machine.neighbours_kick = None
        machine.run(5)
    assert machine.delay_of(machine.other.crash) > 290


@pytest.mark.parametrize('remedy', [lambda m: m.app.start(), Machine.kick_by_hand])
def test_the_operator_ends_that_wait(boot, remedy):
    machine = boot(healing(), 'repair').settle()
    machine.app.life = 3
    machine.app.crash()
    machine.run(100)
    assert machine.delay_of(lambda: remedy(machine)) == 0


@in_every_mode
@pytest.mark.parametrize('hook_time', [STARTUP, 1.25, 4])
@pytest.mark.parametrize('pause', [0.1, 0.3, 1, 2.1, 20])
@pytest.mark.parametrize('in_two_steps', [False, True])
def test_an_outage_after_four_ordinary_restarts_shows_soon(
    boot, mode, hook_time, pause, in_two_steps
):
    machine = boot(truthful(hook_time), mode).settle()
    for _ in range(4):
        if in_two_steps:
            machine.app.stop()
            machine.run(0.05)
        machine.app.restart()
        machine.run(pause)
    assert machine.delay_of(machine.app.crash) <= max(3, 7 * hook_time)


@in_every_mode
@pytest.mark.parametrize('down_for', [0.1, 1.3, 5])
def test_changes_that_the_charm_reports_correctly_delay_no_later_one(boot, mode, down_for):
    machine = boot(truthful(), mode).settle()
    for _ in range(30):
        assert machine.delay_of(machine.app.stop) <= 2
        machine.run(down_for)
        machine.app.start()
        machine.run(10)
        assert machine.status == 'active'


def test_under_the_guard_a_start_that_falls_in_a_kick_is_not_taken_for_its_doing(boot):
    machine = boot(truthful()).settle()
    for _ in range(10):
        machine.app.crash()
        machine.run(0.1)
        machine.app.start()
        machine.run(20)
    assert machine.delay_of(machine.app.crash) == 0


# Flapping, and the machine lock


@in_every_mode
def test_flapping_is_kicked_at_once_at_first_then_every_10_s_and_2_s_after_its_end(boot, mode):
    machine = boot(lambda m: (yield STARTUP) or 'active', mode).settle()
    began = machine.now
    flap(machine, machine.other, 60)
    starts = [run.began - began for run in machine.runs]
    assert starts == pytest.approx([0, 0.5, 1, 1.5, 11.5, 21.5, 31.5, 41.5, 51.5], abs=0.3)
    flap(machine, machine.other, 5)
    assert machine.delay_of(machine.other.stop) == pytest.approx(2)
    machine.run(10)
    assert machine.delay_of(machine.app.crash) == 0


def test_many_instances_have_one_bound(boot):
    machine = boot(truthful()).settle()
    for number in range(600):
        instance = machine.services['job'] = Service(machine, f'job@{number}')
        instance.start()
        machine.run(0.5)
    assert len(machine.runs) <= 4 + 300 / 10


@in_every_mode
@pytest.mark.parametrize('pause', [0.5, 2.5, 7])
@pytest.mark.parametrize('hook_time', [0.25, 1, 4, 10, 15])
def test_kicks_hold_the_lock_for_at_most_a_quarter_of_any_minute(boot, mode, hook_time, pause):
    machine = boot(truthful(hook_time), mode).settle()
    flap(machine, machine.app, 600, pause)
    assert len(machine.runs) >= 5
    assert machine.busiest_share() <= 0.25


@pytest.mark.parametrize('hook_time', [30, 290])
def test_a_hook_that_is_longer_than_that_is_followed_by_six_times_its_length(boot, hook_time):
    machine = boot(truthful(hook_time), recheck=True).settle()
    flap(machine, machine.app, 12 * hook_time)
    assert min(gaps(machine)) >= 6 * hook_time - 0.01


# Rechecks


@in_every_mode
def test_rechecks_double_up_to_30_s_for_the_full_5_minutes(boot, mode):
    machine = boot(truthful(), mode).settle()
    machine.app.crash()
    machine.run(86400)
    assert gaps(machine) == pytest.approx([0.25, 0.5, 1, 2, 4, 8, 16, *[30] * 9])
    assert machine.runs[-1].began >= machine.runs[0].ended + 300


@in_every_mode
def test_rechecks_end_when_the_server_serves(boot, mode):
    machine = boot(truthful(), mode).settle()
    machine.app.recovery = 20
    machine.app.restart()
    machine.run(600)
    assert (gaps(machine), machine.status) == (
        pytest.approx([0.25, 0.5, 1, 2, 4, 8, 16]),
        'active',
    )


def test_with_the_option_rechecks_go_on_every_5_minutes(boot):
    machine = boot(truthful(), recheck=True).settle()
    machine.app.crash()
    machine.run(3000)
    assert gaps(machine)[-3:] == pytest.approx([300] * 3)


@in_every_mode
def test_a_crash_loop_is_asked_about_while_its_service_is_down(boot, mode):
    def looks_late_at_first(machine):
        is_looping = machine.app.found.condition == 'restarting'
        yield STARTUP if is_looping and len(seen_looping) else 0.6
        seen_looping.extend([machine.app.runs] * is_looping)
        return 'active' if machine.app.runs else 'blocked'

    seen_looping = []
    machine = boot(looks_late_at_first, mode).settle()
    machine.app.life, machine.app.restart_after = 7, 0.5
    machine.app.crash()
    machine.run(1000)
    assert seen_looping[0]
    assert not any(seen_looping[1:])
    assert machine.status == 'blocked'
