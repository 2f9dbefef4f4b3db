"""A removed unit is drained and leaves the cluster, whichever hooks Juju runs."""

from cluster_kicker import drain

from kicker import Reading
from tests.unit.cluster_kicker.members import first_control_plane, standby, worker
from tests.unit.cluster_kicker.rig import Unit
from tests.unit.cluster_kicker.samples import REFUSED, claim, joined, member, nodes


def depart(unit, endpoint, remote_unit):
    unit.staying.discard(unit.name)
    number = int(unit.name.partition('/')[2])
    departed = unit.on.relation_departed(
        unit.relation(endpoint), remote_unit=remote_unit, departing_unit=number
    )
    return unit.hook(departed)


def primary_of_three():
    unit = standby().relation_changed('peers', {0: member(0), 2: member(2, **claim(2, 1))})
    assert unit.bag('peers')['primary-unit'] == unit.name
    return unit


def test_a_control_plane_needs_neither_stop_nor_remove_to_leave():
    unit = depart(standby(), 'peers', 0)

    assert unit.drained == ['cp1']
    assert unit.calls == [('remove', 'cp1'), ('remove with snapshot',)]

    depart(unit, 'peers', 2).hook(unit.on.stop()).hook(unit.on.remove())
    assert (len(unit.drained), len(unit.calls)) == (1, 2)


def test_the_last_member_keeps_its_data_for_the_snapshot_even_if_an_unjoined_peer_stays():
    unit = first_control_plane().relation_changed('peers', {1: {'node': 'cp1'}})
    unit.staying.add('cp/1')
    truststore = unit.machine.root / 'common/var/lib/k8sd/state/truststore'
    truststore.mkdir(parents=True)
    (truststore / 'cp0.yaml').touch()
    unit.staying.discard(unit.name)

    unit.hook(unit.on.relation_broken(unit.relation('peers')))

    assert (unit.drained, unit.calls) == ([], [('remove with snapshot',)])


def test_a_worker_needs_neither_stop_nor_remove_to_leave():
    unit = worker()
    unit.staying.clear()

    unit.hook(unit.on.relation_broken(unit.relation('peers')))

    assert (unit.drained, unit.calls) == (['w0'], [('purge',)])
    assert unit.status == ('maintenance', 'leaving the cluster')


def test_nothing_is_removed_early_unless_the_controller_says_that_the_unit_is_going():
    unit = standby()

    unit.hook(unit.on.relation_broken(unit.relation('peers')))

    assert (unit.drained, unit.calls, unit.status[0]) == ([], [], 'active')


def test_a_control_plane_that_cannot_leave_etcd_keeps_running_as_long_as_it_can():
    unit = standby()
    unit.failing['remove'] = 'no leader'

    depart(unit, 'peers', 0)

    assert len(unit.calls) > 1
    assert set(unit.calls) == {('remove', 'cp1')}
    assert unit.hook(unit.on.remove()).calls[-1] == ('remove with snapshot',)


def test_a_pod_that_cannot_be_evicted_delays_removal_until_the_deadline():
    unit = worker()
    unit.pods['w0'] = ['default/stuck']

    unit.unrelate('control-plane')

    assert unit.clock.elapsed == drain.DEADLINE
    assert unit.calls[0] == ('purge',)


def test_a_worker_does_not_wait_out_the_deadline_for_a_control_plane_that_is_gone():
    unit = worker()
    unit.failing['drain'] = 'connection refused'

    unit.unrelate('control-plane')

    assert (len(unit.drained), unit.calls[0]) == (3, ('purge',))


def test_the_primary_deletes_a_node_once_it_is_drained_or_its_time_is_up():
    workers = {n: joined(n) for n in range(3)}
    unit = first_control_plane().relate('workers', 'w', workers)
    unit.kick(nodes=nodes('cp0', 'w0', 'w1', not_ready=['w2']))
    unit.pods = {name: ['default/pod'] for name in ('w0', 'w1', 'w2')}

    assert unit.relation_changed('workers', {}).fire('members').calls == [('remove', 'w2')]
    assert unit.drained == ['w0', 'w1']

    del unit.pods['w0']
    assert unit.fire('members').calls[1:] == [('remove', 'w0')]

    unit.clock.sleep(drain.DEADLINE)
    assert unit.fire('members').calls[2:] == [('remove', 'w1')]
    assert unit.daemon.timers == {}


def test_a_rejoining_workers_old_node_is_removed_only_when_its_token_is_issued():
    unit = (
        first_control_plane().relate('workers', 'w', {0: joined(0)}).kick(nodes=nodes('cp0', 'w0'))
    )
    unit.pods['w0'] = ['default/pod']
    unit.unrelate('workers')

    unit.relate('workers', 'w', {0: {'node': 'w0', 'request': '2', 'rejoin': 'true'}})

    assert unit.fire('members').calls == [('force', 'w0'), ('worker token', 'w0')]


def test_a_dead_peer_missing_from_goal_state_is_evicted():
    unit = primary_of_three().kick(api_0=REFUSED)
    assert unit.fire('goal-state').calls == []
    assert unit.status[1].endswith('cp/0 is down')

    unit.removed_by_force.add('cp/0')

    assert unit.fire('goal-state').calls == [('remove', 'cp0')]
    assert unit.status[1] == 'primary 192.0.2.11:6443, standby 192.0.2.12:6443'
    assert 'api-0' not in unit.daemon.watches
    assert unit.kick().daemon.timers == {}


def test_a_force_removed_peer_is_evicted_before_a_new_peer_gets_a_token():
    unit = primary_of_three().kick(api_0=REFUSED)
    unit.removed_by_force.add('cp/0')
    unit.failing = {'remove': 'no route', 'force': 'busy'}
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
