"""The figures for services and for a workload that is down, from the real daemon."""

import pytest

import kicker
from kicker._cli import status
from kicker._daemon.counters import count_services
from kicker._probes.base import Probe
from kicker._protocol.settings import Settings
from kicker._unit_events import UnitState
from kicker._watches.specs import to_spec

from .rig import until

SERVICE = kicker.Service('db', threshold=1)


@pytest.fixture
def db(rig, monkeypatch):
    """A function that sets the state of the charm's service, and returns the figures."""
    states = ['inactive']

    class Scripted(Probe):
        def __init__(self, watch, host):
            super().__init__(host, 'systemd')
            host.follow_units(
                lambda: {'db.service': UnitState(states[-1], is_down=states[-1] != 'active')}
            )

        async def read(self):
            state = {'active': 'ready', 'unknown': 'unknown'}.get(states[-1], 'not-ready')
            data = {} if state == 'unknown' else {'state': states[-1]}
            return kicker.Reading(state, f'db.service is {states[-1]}', data)

    def become(state):
        states.append(state)
        until(
            lambda: rig.ask({'do': 'check', 'watch': 'db'})['readings']['db']['reason'].endswith(
                f' {state}'
            )
        )
        return rig.ask({'do': 'report', 'figures': True})['figures']

    monkeypatch.setattr('kicker._probes.systemd.service.ServiceProbe', Scripted)
    watches = {**rig.settings().watches, 'db': to_spec(SERVICE)}
    rig.settings = lambda: Settings(watches)
    rig.start()
    return become


def is_down(figures):
    return figures['deliveries']['app/0']['workload_down']


def test_a_charms_service_is_down_only_once_it_has_run(rig, db):
    figures = db('inactive')
    assert figures['services'] == [['db.service', 'stopped', 1]]
    assert not is_down(figures)
    assert db('active')['services'] == [['db.service', 'running', 1]]

    until(lambda: is_down(db('failed')))

    assert db('failed')['services'] == [['db.service', 'failed', 1]]
    assert '\n  Alarm: db.service is failed\n' in status.render(rig.paths, rig.report())
    assert not is_down(db('unknown'))
    assert not is_down(db('active'))


def test_a_new_daemon_knows_that_the_service_has_run(rig, db):
    db('active')
    db('failed')
    rig.stop()
    rig.start()

    until(lambda: is_down(db('failed')))


def test_a_charms_watch_of_a_file_is_not_its_workload(rig, db):
    for change, state in (rig.switch.touch, 'ready'), (rig.switch.unlink, 'not-ready'):
        change()
        until(lambda state=state: rig.report()['watches']['switch']['state'] == state)

    assert not is_down(db('active'))
    assert rig.report()['alarms'] == []


def instances(count, state):
    return {f'osd@{n}.service': state for n in range(count)}


def test_a_few_instances_have_a_series_each():
    assert count_services(instances(2, 'running')) == [
        ('osd@0.service', 'running', 1),
        ('osd@1.service', 'running', 1),
    ]


def test_of_thousands_of_instances_those_that_are_down_are_named():
    states = {**instances(2400, 'running'), 'osd@7.service': 'failed', 'mon.service': 'running'}

    assert count_services(states) == [
        ('osd@7.service', 'failed', 1),
        ('mon.service', 'running', 1),
        ('osd@*.service', 'running', 2399),
    ]


def test_thousands_that_are_down_are_all_counted_in_a_bounded_number_of_series():
    series = count_services({**instances(2400, 'stopped'), 'web.service': 'failed'})

    assert len(series) == 501
    assert (series[0], series[-1]) == (('web.service', 'failed', 1), ('*', 'stopped', 1901))
