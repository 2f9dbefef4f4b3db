"""The services in each kind of reading."""

import pytest

import kicker
from kicker._probes.workload.summary import summarise
from kicker._unit_events import UnitState
from kicker._watches.service_states import service_states
from kicker._watches.specs import to_spec


@pytest.mark.parametrize(
    ('watch', 'data', 'expected'),
    [
        (kicker.Service('db'), {}, {}),
        (kicker.Service('db'), {'state': 'failed'}, {'db.service': 'failed'}),
        (kicker.Service('db'), {'state': 'not-found'}, {'db.service': 'stopped'}),
        (
            kicker.Service('db'),
            {'state': 'active', 'running': [], 'stopped': ['db@1.service']},
            {'db.service': 'running', 'db@1.service': 'stopped'},
        ),
        (
            kicker.Service('db@*'),
            {'state': 'active', 'running': ['db@1.service'], 'stopped': []},
            {'db@1.service': 'running'},
        ),
        (
            kicker.Snap('k8s'),
            {'running': ['etcd'], 'stopped': ['api'], 'failed': ['api']},
            {'snap.k8s.etcd.service': 'running', 'snap.k8s.api.service': 'failed'},
        ),
        (
            kicker.Workload(),
            {
                'running': ['a'],
                'failed': ['b'],
                'faults': [{'service': s} for s in ('a', 'b', '')],
            },
            {'a': 'faulty', 'b': 'failed'},
        ),
        (kicker.Custom('probes:mine'), {'failed': 3}, {}),
    ],
)
def test_each_service_has_its_units_name_and_its_worst_state(watch, data, expected):
    assert service_states(to_spec(watch), data, {}) == expected


def test_a_services_instance_that_has_failed_is_not_just_stopped():
    data = {'state': 'failed', 'running': [], 'stopped': ['db@1.service', 'db@2.service']}
    units = {
        'db@1.service': UnitState('failed', True),
        'db@2.service': UnitState('inactive', True),
    }

    states = service_states(to_spec(kicker.Service('db@*')), data, units)

    assert states == {'db@1.service': 'failed', 'db@2.service': 'stopped'}


def test_instances_that_a_reading_is_too_small_to_name_are_named():
    found = {f'a-long-name-of-a-template@{n}.service': 'running' for n in range(2400)}
    found |= dict.fromkeys(list(found)[:100], 'restarting')
    units = {name: UnitState('active', False, label) for name, label in found.items()}
    data = summarise(found, {}).data
    assert data['failed'] == ['a-long-name-of-a-template@*.service']

    states = service_states(to_spec(kicker.Workload()), data, units)

    assert states == {n: label.replace('restarting', 'failed') for n, label in found.items()}
