"""The services in each kind of reading."""

import pytest

import kicker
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
    assert service_states(to_spec(watch), data) == expected
