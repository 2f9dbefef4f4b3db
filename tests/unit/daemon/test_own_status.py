"""The status that the daemon sets for a subordinate, and the units beside its principal."""

import pytest

from .rig import until
from .test_principal import principal  # noqa: F401


@pytest.fixture
def web(rig, principal):  # noqa: F811
    rig.switch.touch()
    rig.program('usr/bin/status-set', 'echo "$*" >>$ROOT/principal')
    return principal


def start(web, **options):
    web.start(readiness=True, active_message='all is well', **options)
    web.await_not_ready()
    web.await_status('up-to-date')
    (web.rig.root / 'principal').unlink(missing_ok=True)


def steps(web, count):
    until(lambda: len(web.ran()) >= count)
    return [line.split()[0] for line in web.ran()]


def test_an_alarm_and_its_end_are_shown_before_the_principals_hook_runs(rig, web):
    start(web)
    rig.switch.unlink()
    assert steps(web, 2) == ['blocked', 'dispatch']
    web.await_status('up-to-date')
    rig.switch.touch()
    assert steps(web, 4) == ['blocked', 'dispatch', 'active', 'dispatch']
    assert web.ran()[::2] == [
        f'blocked -- switch: {rig.switch} does not exist',
        'active -- all is well',
    ]


def test_the_message_stays_text(rig, web):
    rig.switch = rig.root / "$(touch hacked)'`touch hacked`"
    web.start(readiness=True, active_message='')
    assert str(rig.switch) in until(web.ran)[0]
    assert not (rig.charm / 'hacked').exists()


def test_an_alarm_that_ends_while_it_waits_for_the_lock_is_never_shown(rig, web):
    start(web)
    (rig.root / 'locked').touch()
    rig.switch.unlink()
    until(lambda: rig._daemon._principal._status.is_sent)
    rig.switch.touch()
    until(lambda: rig.lines('commands')[-1] == 'web/3')
    (rig.root / 'locked').unlink()
    until(lambda: len(rig.lines('commands')) == len(rig.lines('ended')))
    assert steps(web, 1) == ['dispatch']


def test_a_status_that_cannot_be_set_does_not_hold_up_the_principals_kick(rig, web):
    start(web)
    rig.program('usr/bin/status-set', 'exit 1')
    rig.switch.unlink()
    assert steps(web, 1) == ['dispatch']


def test_no_alarm_is_shown_during_a_pause(rig, web):
    start(web)
    rig.send(do='pause', **{'for': None})
    rig.switch.unlink()
    web.await_not_ready('switch')
    assert web.ran() == []
    rig.send(do='resume')
    assert steps(web, 2)[0] == 'blocked'


def test_there_is_no_alarm_until_the_principal_has_started(rig, web):
    rig.switch.unlink()
    web.agent_says(started='false')
    web.start(readiness=True, active_message='')
    until(lambda: web.reading('verdict').get('state') == 'unknown')
    assert web.ran() == []
    web.agent_says()
    until(lambda: 'blocked' in steps(web, 1))


def test_the_verdict_says_for_as_long_as_the_principal_stays_active(rig, web, monkeypatch):
    monkeypatch.setattr('kicker._daemon.subordinate.principal_state.STILL_ACTIVE_AFTER', 0.01)
    start(web, mode='report')
    rig.program('usr/bin/status-get', 'echo active')
    rig.switch.unlink()
    until(lambda: web.reading('verdict').get('data') == {'principal-active': True})
    rig.program('usr/bin/status-get', 'echo blocked')
    (web.charm.parent / 'agent.socket').touch()
    until(lambda: web.reading('verdict').get('data') == {})


def test_asking_for_the_principals_status_does_not_drop_a_refusal(rig, web, monkeypatch):
    monkeypatch.setattr('kicker._daemon.subordinate.principal_state.STILL_ACTIVE_AFTER', 0.01)
    socket = web.charm.parent / 'agent.socket'
    start(web)
    web.hook('dispatch', 'echo restart web >"$KICKER_NOTES.refused"; exit 137')
    after_refusal = 'until [[ $* || -e $ROOT/go ]]; do sleep 0.01; done'
    rig.program('usr/bin/status-get', f'{after_refusal}; [[ $* ]] || touch {socket}; echo active')
    rig.switch.unlink()
    until(lambda: web.reading('delivery')['data'])
    (rig.root / 'go').touch()
    until(lambda: web.reading('verdict').get('data'))
    web.await_status('up-to-date')
    assert web.reading('delivery')['data'] == {'refused': 'restart web'}


def test_also_kicks_the_units_of_those_applications_as_they_come(rig, web):
    for unit in ('other/1', 'my-exporter-ui/0'):
        rig.program(rig.add_unit(unit) / 'dispatch', 'true')
    start(web, also=['my-exporter'])
    rig.program(rig.add_unit('my-exporter/4') / 'dispatch', 'echo >>$ROOT/exporter')
    until(lambda: rig.report() and rig.lines('exporter'))
    rig.switch.unlink()
    until(lambda: len(rig.lines('exporter')) == 2)
    assert web.reading('delivery')['data'] == {'also': {'my-exporter/4': ''}}
    assert set(rig.lines('commands')) == {'app/0', 'web/3', 'my-exporter/4'}


def test_a_neighbour_that_fails_is_named_and_holds_up_no_other(rig, web):
    rig.program(rig.add_unit('exporter/0') / 'dispatch', 'exit 3')
    start(web, also=['exporter'])
    failure = {'also': {'exporter/0': 'the charm exited with status 3'}}
    until(lambda: web.reading('delivery')['data'] == failure)
    rig.switch.unlink()
    assert steps(web, 2) == ['blocked', 'dispatch']
