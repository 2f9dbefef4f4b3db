"""What one change costs in clusters of 10, 100 and 1,000 workers, counted on the real charm.

Juju runs relation-changed on every remote unit for each databag that a dispatch changes, so the
hooks that a change causes follow from the databags before and after. Workers are all alike, so
one of them stands for the rest.
"""

import collections
import copy
import functools

import pytest
from cluster_kicker.membership import tokens
from scenario.mocking import _MockModelBackend

from tests.unit.cluster_kicker.rig import members, samples
from tests.unit.cluster_kicker.rig.samples import REFUSED, joined, member, nodes, stopped, url

SIZES = [10, 100, 1000]
CONTROL_PLANES = 3
TOOLS = ('config_get', 'relation_ids', 'relation_list', 'relation_get', 'update_relation_data')


@functools.cache
def _settled(size):
    unit = members.standby(leader=True).relate('workers', 'w', {n: joined(n) for n in range(size)})
    unit.daemon['nodes'] = nodes('cp0', 'cp1', 'cp2', *(f'w{n}' for n in range(size)))
    return unit.kick().state


def control_plane(size):
    """cp/1: the leader, but not the primary."""
    unit = members.standby()
    unit.state = _settled(size)
    unit.daemon['nodes'] = nodes('cp0', 'cp1', 'cp2', *(f'w{n}' for n in range(size)))
    return unit


def hooks_caused(unit, size, dispatch):
    """Run a dispatch, and count by application the hooks that its writes cause."""

    def bags():
        return {
            (relation.endpoint, side): copy.copy(getattr(relation, side))
            for relation in unit.state.relations
            for side in ('local_unit_data', 'local_app_data')
        }

    before = bags()
    dispatch()
    peers = ('w', size - 1) if unit.name.startswith('w/') else ('cp', CONTROL_PLANES)
    readers = {'peers': peers, 'workers': ('w', size), 'control-plane': ('cp', CONTROL_PLANES)}
    caused = collections.Counter()
    for key, data in bags().items():
        if data != before[key]:
            app, count = readers[key[0]]
            caused[app] += count
    return caused


@pytest.mark.parametrize('size', SIZES)
def test_one_workers_change_wakes_the_control_planes_and_no_other_worker(size):
    worker, cp = members.worker(CONTROL_PLANES), control_plane(size)

    caused = hooks_caused(worker, size, lambda: worker.kick(snap=stopped('kubelet')))
    assert caused == {'cp': CONTROL_PLANES}

    data = {**cp.relation('workers').remote_units_data, 0: worker.bag('control-plane')}
    assert hooks_caused(cp, size, lambda: cp.relation_changed('workers', data).kick()) == {}
    assert cp.status[1].startswith(f'{size - 1}/{size} workers ready')


@pytest.mark.parametrize('size', SIZES)
def test_a_failover_costs_each_worker_one_hook_and_one_jittered_kick(size):
    worker, cp = members.worker(CONTROL_PLANES), control_plane(size)

    caused = hooks_caused(cp, size, lambda: cp.kick(api_0=REFUSED))
    assert caused == {'cp': CONTROL_PLANES, 'w': size}

    peers = {0: member(0), 2: member(2, **samples.claim(2, 1))}
    assert hooks_caused(cp, size, lambda: cp.relation_changed('peers', peers)) == {}

    data = {0: {'endpoint': url(0)}, 1: cp.bag('workers'), 2: {'endpoint': url(2)}}
    assert hooks_caused(worker, size, lambda: worker.relation_changed('control-plane', data)) == {}
    assert hooks_caused(worker, size, lambda: worker.kick(api_0=REFUSED)) == {}
    assert worker.status == ('active', 'Node is Ready; primary 192.0.2.11:6443')
    for shared in ('node', 'api-0'):  # At most 100 kicks fall in the average second.
        assert size / max(worker.daemon.watches[shared].jitter, 0.1) <= 100


def test_a_control_planes_hook_grows_by_one_read_for_each_worker(mocker):
    units = {size: control_plane(size) for size in SIZES}
    spies = [mocker.spy(_MockModelBackend, tool) for tool in TOOLS]
    beyond_reading = set()
    for size, unit in units.items():
        before = sum(spy.call_count for spy in spies)
        unit.hook(unit.on.update_status())
        beyond_reading.add(sum(spy.call_count for spy in spies) - before - size)
        assert unit.calls == []

    (calls,) = beyond_reading
    assert calls <= 12


def test_tokens_for_many_workers_are_issued_in_batches(monkeypatch):
    monkeypatch.setattr(tokens, 'BATCH', 4)
    workers = {n: samples.token_request(f'w{n}') for n in range(10)}
    unit = members.first_control_plane().relate('workers', 'w', workers)

    issued = [
        len(unit.kick().relation_changed('peers').relation('workers').local_app_data)
        for _ in range(3)
    ]

    assert issued == [4, 8, 10]
    assert len(unit.calls) == 10
