"""Bootstrapping the cluster, and the status of its units and application."""

import json

import pytest
from ops import testing

from kicker import Reading
from tests.unit.cluster_kicker.rig.members import first_control_plane, standby
from tests.unit.cluster_kicker.rig.samples import (
    BLANK_K8SD,
    CA,
    NO_ETCD,
    READY,
    REFUSED,
    claim,
    joined,
    member,
    nodes,
    stopped,
    url,
)
from tests.unit.cluster_kicker.rig.unit import Unit


def bootstraps(unit):
    return [call for call in unit.calls if call[0] == 'bootstrap']


def test_one_kick_names_the_bootstrapper_and_a_later_dispatch_bootstraps():
    unit = Unit('cp', leader=True).deploy()
    assert unit.relation('peers').local_app_data == {}

    unit.kick()
    assert unit.relation('peers').local_app_data == {'bootstrapper': 'cp/0'}
    assert bootstraps(unit) == []

    unit.change(leader=False)
    unit.relation_changed('peers').relation_changed('peers')
    assert bootstraps(unit) == [('bootstrap', 'cp0', '192.0.2.10:6400')]
    assert {status.name for status in unit.ctx.unit_status_history[1:]} == {'blocked'}
    assert unit.state.opened_ports == {testing.TCPPort(6443)}


@pytest.mark.parametrize('in_view', [{0: {}}, {}], ids=['seen', 'not yet seen'])
def test_a_leader_elected_during_the_bootstrap_does_not_start_another(in_view):
    unit = Unit('cp', 1, **{'min-workers': 0}).deploy()
    unit.staying.add('cp/0')
    unit.edit('peers', local_app_data={'bootstrapper': 'cp/0'}, peers_data=in_view)
    unit.change(leader=True)

    unit.hook(unit.on.leader_elected()).kick().relation_changed('peers')

    assert unit.status == ('waiting', 'waiting for cp/0 to bootstrap the cluster')
    assert bootstraps(unit) == []


def test_a_bootstrapper_removed_before_there_was_a_cluster_is_replaced():
    unit = Unit('cp', 1, leader=True)
    unit.edit('peers', local_app_data={'bootstrapper': 'cp/0'})

    unit.deploy().kick().relation_changed('peers')

    assert len(bootstraps(unit)) == 1


def test_a_lost_cluster_is_never_bootstrapped_again():
    reset = first_control_plane().kick(k8sd=BLANK_K8SD)
    successor = Unit('cp', 1, leader=True)
    successor.edit('peers', local_app_data=reset.relation('peers').local_app_data)

    for unit in (reset, successor.deploy()):
        unit.kick().relation_changed('peers')
        assert unit.status[0] == 'blocked'
        assert unit.status[1].startswith('the cluster was lost')
        assert bootstraps(unit) == []


def test_a_failed_bootstrap_is_shown_even_while_blocked_and_is_retried():
    unit = Unit('cp', leader=True)
    unit.failing['bootstrap'] = 'port in use'
    unit.deploy().kick().relation_changed('peers').kick()

    assert unit.status[0] == 'blocked'
    assert unit.status[1].endswith('cannot bootstrap: port in use (retrying)')
    assert len(bootstraps(unit)) == 1

    unit.relate('workers', 'w')
    assert unit.status == ('waiting', 'cannot bootstrap: port in use (retrying)')

    unit.failing.clear()
    unit.fire('retry-bootstrap')
    assert unit.bag('peers')['endpoint'] == url(0)
    assert unit.daemon.timers == {}


def test_a_worker_counts_when_its_node_is_ready_and_it_says_that_it_is_healthy():
    unit = first_control_plane(**{'min-workers': 2})
    assert 'juju integrate cp:workers' in unit.status[1]

    unit.relate('workers', 'w', {0: joined(0), 1: joined(1)}).kick(nodes=nodes('cp0', 'w0', 'x'))
    assert unit.status == ('waiting', '1/2 workers ready, need 2; primary 192.0.2.10:6443')

    unit.kick(nodes=nodes('cp0', 'w0', 'w1'))
    assert unit.status == ('active', '2/2 workers ready; primary 192.0.2.10:6443')

    unit.relation_changed('workers', {0: joined(0), 1: {'node': 'w1', 'joined': 'true'}})
    assert unit.status[1].startswith('1/2 workers ready')


@pytest.mark.parametrize(
    ('readings', 'message'),
    [
        ({'snap': stopped('etcd'), 'api': NO_ETCD}, 'etcd is not running'),
        ({'k8sd': Reading('unknown', 'no socket')}, 'waiting for k8sd: no socket'),
        ({'api': REFUSED}, 'connection refused'),
        ({'nodes': Reading('unknown', 'timed out')}, 'waiting for the list of Nodes: timed out'),
        ({'nodes': nodes('w0', not_ready=['cp0'])}, 'waiting for Node cp0 to be Ready'),
    ],
)
def test_the_status_names_what_is_not_ready_unless_the_relation_is_missing(readings, message):
    unit = first_control_plane().kick(**readings)
    assert unit.status[0] == 'blocked'

    assert unit.configure(**{'min-workers': 0}).status == ('waiting', message)


def test_application_status_is_set_only_in_a_kick():
    unit = first_control_plane()
    assert unit.state.app_status.name == 'blocked'
    assert not unit.hook(unit.on.update_status()).daemon.kick_owed

    unit.configure(**{'min-workers': 0})
    assert unit.state.app_status.name == 'blocked'
    assert unit.daemon.kick_owed

    assert unit.kick().state.app_status == testing.ActiveStatus('primary 192.0.2.10:6443')
    assert unit.kick(api=REFUSED).state.app_status.message == 'cp/0: connection refused'


def test_the_application_is_active_while_only_its_leader_is_unhealthy():
    unit = standby(leader=True).kick(api=REFUSED, nodes=Reading('unknown'))

    assert unit.status[0] == 'waiting'
    assert unit.state.app_status.name == 'active'
    assert unit.state.app_status.message.startswith('primary 192.0.2.10:6443')


def test_a_survivor_claims_and_publishes_the_primary_without_a_leader():
    unit = standby().relate('workers', 'w').relate('api', 'client')
    assert unit.status[1].endswith('10:6443, standby 192.0.2.11:6443 192.0.2.12:6443')
    assert (unit.bag('workers'), unit.bag('api')) == ({'endpoint': url(1)}, {})

    unit.kick(api_0=REFUSED)

    primary_fields = {'epoch': '2', 'primary': url(1), 'endpoints': json.dumps([url(1), url(2)])}
    assert unit.bag('peers') == member(1, **claim(2, 1))
    assert unit.bag('workers') == {
        'endpoint': url(1),
        'ca': CA,
        'release': member(1)['release'],
        **primary_fields,
    }
    assert unit.bag('api') == primary_fields
    assert unit.status[0] == 'active'
    assert unit.status[1].endswith(
        'primary 192.0.2.11:6443, standby 192.0.2.12:6443; cp/0 is down'
    )

    assert unit.kick(api_0=READY).bag('api')['primary'] == url(1)

    unit.relation_changed('peers', {0: member(0), 2: member(2, **claim(3, 2))})
    assert (unit.bag('peers'), unit.bag('api')) == (member(1, **claim(3, 2)), {})


def test_a_unit_that_reads_old_peer_data_does_not_take_the_primary_from_an_earlier_claimant():
    unit = standby().relate('api', 'client')
    unit.kube.lease[2] = 'cp/2'

    unit.kick(api_0=REFUSED)

    assert (unit.bag('peers'), unit.bag('api')) == (member(1, **claim(2, 2)), {})


@pytest.mark.parametrize(('lease', 'failing'), [({2: 'cp/9'}, {}), ({}, {'lease': 'no space'})])
def test_a_lease_that_names_no_serving_peer_or_cannot_be_written_delays_no_claim(lease, failing):
    unit = standby()
    unit.kube.lease = lease
    unit.failing.update(failing)

    assert unit.kick(api_0=REFUSED).bag('peers') == member(1, **claim(2, 1))


def test_a_unit_that_reaches_no_one_claims_nothing_and_says_that_quorum_is_lost():
    unit = standby().kick(api_0=REFUSED, api_2=REFUSED)  # Its own /readyz has yet to notice.
    assert unit.bag('peers')['epoch'] == '1'
    assert unit.status == ('waiting', 'waiting for a new primary; cp/0, cp/2 are down')

    unit.daemon['api'] = NO_ETCD
    unit.fire('primary')

    assert unit.bag('peers')['epoch'] == '1'
    assert unit.status == ('waiting', 'etcd has lost its quorum: cp/0, cp/2 are down')
