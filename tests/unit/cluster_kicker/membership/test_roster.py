"""The primary removes the nodes of units that have departed."""

from cluster_kicker.kube import drain

from kicker import Reading
from tests.unit.cluster_kicker.rig.members import first_control_plane, standby
from tests.unit.cluster_kicker.rig.samples import (
    REFUSED,
    claim,
    joined,
    member,
    nodes,
    token_request,
)
from tests.unit.cluster_kicker.rig.unit import Unit


def test_departed_workers_are_evicted():
    unit = first_control_plane().relate('workers', 'w', {0: joined(0), 1: joined(1)})

    assert unit.relation_changed('workers', {1: joined(1)}).fire('members').calls == [
        ('remove', 'w0')
    ]

    unit.unrelate('workers')

    assert unit.fire('members').calls == [('remove', 'w0'), ('remove', 'w1')]


def test_a_dead_primary_that_is_removed_is_evicted_by_the_new_primary_with_force():
    unit = standby().kick(api_0=REFUSED, nodes=nodes('cp1', 'cp2', not_ready=['cp0']))
    unit.failing.update({'remove': 'no route', 'force': 'busy'})

    unit.relation_changed('peers', {2: member(2)}).fire('members')
    del unit.failing['force']
    unit.fire('retry-evict').kick(nodes=nodes('cp1', 'cp2'))

    assert unit.calls == [('remove', 'cp0'), ('force', 'cp0')] * 2


def test_a_primary_that_departs_while_it_still_answers_is_replaced():
    unit = standby().relation_changed('peers', {2: member(2, **claim(1, 0))})

    assert unit.bag('peers') == member(1, **claim(2, 1))
    assert unit.fire('members').calls == []  # That would wipe it while it saves etcd.

    unit.clock.sleep(30)
    assert unit.fire('members').calls == [('remove', 'cp0')]


def test_a_standby_evicts_only_what_the_primary_left_undone():
    unit = standby().relate('workers', 'w', {0: joined(0), 1: joined(1)})
    unit.kick(nodes=nodes('cp0', 'cp1', 'cp2', 'w0', 'w1')).unrelate('workers')
    assert unit.kick(nodes=nodes('cp0', 'cp1', 'cp2', 'w1')).calls == []

    assert unit.kick(api_0=REFUSED).calls == []  # The claim must not wait for it.
    assert unit.fire('members').calls == [('remove', 'w1')]


def test_a_primary_that_is_being_removed_evicts_only_itself():
    unit = standby().relate('workers', 'w', {0: joined(0)}).kick(api_0=REFUSED)
    unit.staying.remove('cp/1')

    unit.unrelate('workers')  # Nothing in this hook says who is leaving.
    unit.fire('members')
    unit.edit('peers', peers_data={})
    unit.hook(unit.on.relation_departed(unit.relation('peers'), remote_unit=2, departing_unit=1))
    assert unit.status == ('maintenance', 'leaving the cluster')

    unit.kick().hook(unit.on.stop()).hook(unit.on.remove())

    assert unit.calls == [('remove', 'cp1'), ('remove with snapshot',)]


CP0_IS_DEAD = {'api_0': REFUSED, 'nodes': nodes('cp1', 'cp2', not_ready=['cp0'])}


def primary_of_three():
    unit = standby().relation_changed('peers', {0: member(0), 2: member(2, **claim(2, 1))})
    assert unit.bag('peers')['primary-unit'] == unit.name
    return unit


def test_the_primary_deletes_a_workers_node_only_once_it_is_drained_or_down():
    workers = {n: joined(n) for n in range(3)}
    unit = first_control_plane().relate('workers', 'w', workers)
    unit.kick(nodes=nodes('cp0', 'w0', 'w1', not_ready=['w2']))
    unit.kube.pods = {name: ['default/pod'] for name in ('w0', 'w1')}

    assert unit.relation_changed('workers', {}).fire('members').calls == [('remove', 'w2')]
    assert unit.kube.drained == ['w0', 'w1', 'w2']

    del unit.kube.pods['w0']
    assert unit.fire('members').calls[1:] == [('remove', 'w0')]

    unit.clock.sleep(100 * drain.DEADLINE)
    assert unit.fire('members').calls[2:] == []
    assert unit.daemon.timers['members'].after == 60

    unit.kick(nodes=nodes('cp0', not_ready=['w1'])).clock.sleep(120)
    assert unit.fire('members').calls[2:] == [('remove', 'w1')]


def test_the_primary_removes_a_control_plane_whose_drain_is_overdue():
    unit = primary_of_three()
    unit.kube.pods['cp0'] = ['default/pod']
    unit.relation_changed('peers', {2: member(2)}).clock.sleep(drain.DEADLINE / 2)
    assert unit.fire('members').calls == []

    unit.clock.sleep(drain.DEADLINE / 2)

    assert unit.fire('members').calls == [('remove', 'cp0')]


def test_a_rejoining_workers_old_node_is_removed_only_when_its_token_is_issued():
    unit = (
        first_control_plane().relate('workers', 'w', {0: joined(0)}).kick(nodes=nodes('cp0', 'w0'))
    )
    unit.kube.pods['w0'] = ['default/pod']
    unit.unrelate('workers')

    unit.relate('workers', 'w', {0: token_request('w0', '2', rejoin='true')})

    assert unit.fire('members').calls == [('force', 'w0'), ('worker token', 'w0')]


def test_a_dead_peer_missing_from_goal_state_is_evicted():
    unit = primary_of_three().kick(**CP0_IS_DEAD)
    assert unit.fire('goal-state').calls == []
    assert unit.status[1].endswith('cp/0 is down')

    unit.removed_by_force.add('cp/0')

    assert unit.fire('goal-state').calls == [('remove', 'cp0')]
    assert unit.status[1] == 'primary 192.0.2.11:6443, standby 192.0.2.12:6443'
    assert 'api-0' not in unit.daemon.watches
    assert unit.kick().daemon.timers == {}


def test_a_force_removed_peer_is_evicted_before_a_new_peer_gets_a_token():
    unit = primary_of_three().kick(**CP0_IS_DEAD)
    unit.removed_by_force.add('cp/0')
    unit.failing.update({'remove': 'no route', 'force': 'busy'})
    new_peer = Unit('cp', 3).deploy().relation_changed('peers', {1: unit.bag('peers')})

    unit.relation_changed('peers', {**unit.relation('peers').peers_data, 3: new_peer.bag('peers')})
    assert unit.fire('members').calls == [('remove', 'cp0'), ('force', 'cp0')]

    unit.failing.clear()
    assert unit.fire('retry-evict').calls[2:] == [('remove', 'cp0'), ('peer token', 'cp3')]


def test_a_dead_worker_missing_from_goal_state_is_evicted_unless_it_is_in_another_model():
    unit = first_control_plane().relate('workers', 'w', {0: joined(0), 1: joined(1)})
    elsewhere = '0' * 8 + '-0000-4000-8000-' + '0' * 12
    unit.relate('workers', 'remote-5f3a', {0: joined(2)}, remote_model_uuid=elsewhere)
    unit.removed_by_force.add('w/0')

    unit.kick(nodes=nodes('cp0', not_ready=['w0', 'w1', 'w2'])).fire('goal-state')

    assert unit.calls == [('remove', 'w0')]
    assert unit.status[1].startswith('0/2 workers ready')


def test_no_worker_is_evicted_while_the_nodes_cannot_be_read():
    unit = first_control_plane().relate('workers', 'w', {0: joined(0)})
    unit.removed_by_force.add('w/0')
    unit.daemon['nodes'] = Reading('unknown', 'timed out')

    assert unit.fire('goal-state').calls == []


def test_the_primary_deletes_no_node_while_it_cannot_read_the_nodes():
    unit = first_control_plane().relate('workers', 'w', {0: joined(0)})
    unit.kick(nodes=Reading('unknown', 'timed out')).unrelate('workers')

    assert unit.fire('members').calls == []
    assert unit.kick(nodes=nodes('cp0', 'w0')).calls == [('remove', 'w0')]


def test_the_primary_keeps_a_node_with_pods_that_is_briefly_not_ready():
    unit = first_control_plane().relate('workers', 'w', {0: joined(0)})
    unit.kube.pods['w0'] = ['default/db']
    unit.relation_changed('workers', {})  # relation-broken has yet to come.
    for between in (nodes('cp0', 'w0'), Reading('unknown', 'the API is down')):
        unit.kick(nodes=nodes('cp0', not_ready=['w0'])).clock.sleep(100)
        assert unit.fire('members').calls == []
        unit.kick(nodes=between).clock.sleep(100)
    assert unit.kick(nodes=nodes('cp0', not_ready=['w0'])).calls == []

    unit.clock.sleep(120)

    assert unit.fire('members').calls == [('remove', 'w0')]
