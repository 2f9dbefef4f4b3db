"""A removed unit is drained and leaves the cluster, whichever hooks Juju runs."""

import pytest
from cluster_kicker import drain
from ops import testing

from kicker import Reading
from tests.unit.cluster_kicker.members import first_control_plane, standby, worker
from tests.unit.cluster_kicker.rig import Unit
from tests.unit.cluster_kicker.samples import (
    CA_CERT,
    REFUSED,
    claim,
    joined,
    member,
    nodes,
    token_request,
)

CP0_IS_DEAD = {'api_0': REFUSED, 'nodes': nodes('cp1', 'cp2', not_ready=['cp0'])}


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


def test_a_pod_that_cannot_be_evicted_delays_the_units_removal_until_the_deadline():
    unit = worker()
    unit.pods['w0'] = ['default/stuck']

    unit.hook(unit.on.stop()).hook(unit.on.remove())

    assert unit.clock.elapsed == drain.DEADLINE
    assert unit.calls == [('purge',)]


def test_a_removed_worker_does_not_wait_out_the_deadline_for_a_control_plane_that_is_gone():
    unit = worker()
    unit.failing['drain'] = 'connection refused'

    unit.hook(unit.on.stop()).hook(unit.on.remove())

    assert (len(unit.drained), unit.calls) == (3, [('purge',)])


def test_the_primary_deletes_a_workers_node_only_once_it_is_drained_or_down():
    workers = {n: joined(n) for n in range(3)}
    unit = first_control_plane().relate('workers', 'w', workers)
    unit.kick(nodes=nodes('cp0', 'w0', 'w1', not_ready=['w2']))
    unit.pods = {name: ['default/pod'] for name in ('w0', 'w1')}

    assert unit.relation_changed('workers', {}).fire('members').calls == [('remove', 'w2')]
    assert unit.drained == ['w0', 'w1', 'w2']

    del unit.pods['w0']
    assert unit.fire('members').calls[1:] == [('remove', 'w0')]

    unit.clock.sleep(100 * drain.DEADLINE)
    assert unit.fire('members').calls[2:] == []
    assert unit.daemon.timers['members'].after == 60

    unit.kick(nodes=nodes('cp0', not_ready=['w1'])).clock.sleep(120)
    assert unit.fire('members').calls[2:] == [('remove', 'w1')]


def test_the_primary_removes_a_control_plane_whose_drain_is_overdue():
    unit = primary_of_three()
    unit.pods['cp0'] = ['default/pod']
    unit.relation_changed('peers', {2: member(2)}).clock.sleep(drain.DEADLINE / 2)
    assert unit.fire('members').calls == []

    unit.clock.sleep(drain.DEADLINE / 2)

    assert unit.fire('members').calls == [('remove', 'cp0')]


@pytest.mark.parametrize('others_stay', [True, False])
def test_a_control_plane_saves_etcd_its_keys_and_its_flags_before_k8sd_wipes_it(others_stay):
    unit = standby()
    unit.staying = {'cp/0'} if others_stay else set()

    snapshot = depart(unit, 'peers', 0).machine.snapshot

    assert (('remove', 'cp1') in unit.calls) == others_stay
    assert (snapshot / 'cluster-backup/etcd.db').read_text() == 'snapshot of etcd'
    assert (snapshot / 'etc-kubernetes/pki/ca.crt').read_text() == CA_CERT
    assert (snapshot / 'cluster-backup/args/etcd').exists()
    assert (snapshot / 'cluster-backup').stat().st_mode & 0o077 == 0
    assert [path.name for path in unit.machine.root.iterdir()] == ['agents']


def test_a_backup_that_snapd_failed_to_save_is_not_purged_by_the_next_unit():
    unit = standby()
    unit.failing['remove with snapshot'] = 'no space'
    unit.staying.add('cp/0')
    unit.hook(unit.on.stop()).hook(unit.on.remove()).machine.agent_folder(unit.name).rmdir()

    Unit('w', on=unit.machine).deploy()

    assert (unit.machine.snapshot / 'cluster-backup/etcd.db').exists()


def test_the_database_file_is_saved_if_etcd_is_down():
    unit = standby()
    unit.failing['etcd'] = 'connection refused'
    database = unit.machine.common / 'var/lib/etcd/member/snap/db'
    database.parent.mkdir(parents=True)
    database.write_text('database')

    depart(unit, 'peers', 0)

    assert (unit.machine.snapshot / 'cluster-backup/etcd.db').read_text() == 'database'


def test_a_control_plane_that_cannot_save_etcd_says_so_and_still_leaves_it():
    unit = standby()
    unit.failing['etcd'] = 'connection refused'

    depart(unit, 'peers', 0)

    assert unit.calls == [('remove', 'cp1'), ('remove with snapshot',)]
    errors = [line.message for line in unit.ctx.juju_log if line.level == 'ERROR']
    assert [message.partition(':')[0] for message in errors] == ['cannot save etcd']


@pytest.mark.parametrize(
    ('staying', 'expected'),
    [
        (set(), testing.BlockedStatus('no unit is left, so the cluster is gone')),
        ({'cp/0'}, testing.WaitingStatus('waiting for a new leader')),
    ],
)
def test_a_leader_that_leaves_does_not_leave_the_application_active(staying, expected):
    unit = standby(leader=True)
    assert unit.state.app_status.name == 'active'
    unit.staying = set(staying)

    assert depart(unit, 'peers', 0).state.app_status == expected


def test_a_rejoining_workers_old_node_is_removed_only_when_its_token_is_issued():
    unit = (
        first_control_plane().relate('workers', 'w', {0: joined(0)}).kick(nodes=nodes('cp0', 'w0'))
    )
    unit.pods['w0'] = ['default/pod']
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
