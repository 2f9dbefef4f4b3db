"""What the features and their pods add to a status, and that they hold nothing up."""

import pytest

from kicker import Reading
from tests.unit.cluster_kicker.rig.members import first_control_plane, standby, worker
from tests.unit.cluster_kicker.rig.samples import REFUSED, joined, nodes, token_request

PRIMARY = 'primary 192.0.2.10:6443'
FAILED = Reading(
    'not-ready',
    'k8sd failed to deploy network',
    {'deployed': [], 'pending': [], 'failed': ['network']},
)


def pods(name, *, any_ready=False):
    data = {'not_ready': {name: 'cannot pull its image'}, 'more': 0, 'any_ready': any_ready}
    return Reading('not-ready', f'{name} cannot pull its image', data)


BROKEN = {'features': FAILED, 'network_pods': pods('cilium-a'), 'dns_pods': pods('coredns-a')}


@pytest.fixture
def unit():
    return first_control_plane(**{'min-workers': 0})


def test_a_node_that_is_not_ready_comes_with_the_cause(unit):
    unit.kick(nodes=nodes(not_ready=['cp0']), **BROKEN | {'features': Reading('ready')})

    assert unit.status == (
        'waiting',
        'waiting for Node cp0 to be Ready; '
        'no network pod is Ready: cilium-a cannot pull its image',
    )


@pytest.mark.parametrize(
    ('name', 'cause'),
    [
        ('features', 'k8sd failed to deploy network'),
        ('network_pods', 'no network pod is Ready: cilium-a cannot pull its image'),
        ('dns_pods', 'no DNS pod is Ready: coredns-a cannot pull its image'),
    ],
)
def test_a_cluster_that_lacks_a_feature_is_waiting_until_it_has_it(unit, name, cause):
    unit.kick(**{name: BROKEN[name]})

    assert unit.status == ('waiting', f'{cause}; {PRIMARY}')
    assert unit.state.app_status == unit.state.unit_status
    assert unit.kick(**{name: Reading('ready')}).status == ('active', PRIMARY)


@pytest.mark.parametrize(
    ('failed', 'also'),
    [
        ('gateway', 'no network pod is Ready: cilium-a cannot pull its image; '),
        ('dns', 'no network pod is Ready: cilium-a cannot pull its image; '),
        ('network', ''),
    ],
)
def test_a_feature_that_failed_hides_only_the_pods_that_need_it(unit, failed, also):
    features = Reading('not-ready', f'{failed} failed', {'failed': [failed]})
    unit.kick(**BROKEN | {'features': features})

    assert unit.status == ('waiting', f'{failed} failed; {also}{PRIMARY}')


def test_one_nodes_broken_pod_is_only_a_note(unit):
    unit.kick(network_pods=pods('cilium-b', any_ready=True))

    assert unit.status == ('active', f'{PRIMARY}; cilium-b cannot pull its image')


def test_watches_that_cannot_tell_change_nothing(unit):
    unit.kick(**dict.fromkeys(BROKEN, Reading('unknown', 'k8sd cannot report on its features')))

    assert unit.status == ('active', PRIMARY)


def test_a_worker_asks_about_none_of_this(unit):
    names = {'features', 'network-pods', 'dns-pods'}

    assert names <= unit.daemon.watches.keys()
    assert names.isdisjoint(worker().daemon.watches)


def test_workers_still_join_and_leave():
    unit = first_control_plane().kick(**BROKEN)

    unit.relate('workers', 'w', {0: token_request('w0')}).kick()
    assert ('worker token', 'w0') in unit.calls
    assert unit.status[1].startswith('0/1 workers ready, need 1; k8sd failed to deploy network')

    unit.relation_changed('workers', {0: joined(0)}).kick(nodes=nodes('cp0', 'w0'))
    unit.unrelate('workers')
    unit.fire('members')
    assert ('remove', 'w0') in unit.calls


def test_the_primary_still_moves():
    unit = standby().kick(**BROKEN).kick(api_0=REFUSED)

    assert unit.bag('peers')['primary-unit'] == 'cp/1'
