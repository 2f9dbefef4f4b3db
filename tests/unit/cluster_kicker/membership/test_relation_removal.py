"""A worker whose relation goes leaves its cluster only once it has been drained."""

import pytest
from ops import testing

from tests.unit.cluster_kicker.rig.members import first_control_plane, standby, worker
from tests.unit.cluster_kicker.rig.samples import (
    CA,
    NO_ANSWER,
    READY,
    REFUSED,
    joined,
    nodes,
    token_request,
    url,
)
from tests.unit.cluster_kicker.rig.unit import Unit, grant_token, verbs
from tests.unit.vanished_relation import vanish

NO_CONTROL_PLANE = 'no control plane: run `juju integrate w:control-plane <control plane>:workers`'


def primary(**more):
    return {0: {'endpoint': url(0), 'epoch': '1', 'primary': url(0), 'ca': CA, **more}}


def stuck_worker():
    unit = worker()
    unit.kube.pods['w0'] = [f'default/db-{n}' for n in range(5)]
    unit.unrelate('control-plane')
    return unit


def test_a_node_with_pods_keeps_running_and_leaves_when_they_have():
    unit = stuck_worker()

    assert unit.status == (
        'blocked',
        'cannot leave the cluster while pods remain: default/db-0, default/db-1, default/db-2 and '
        '2 more; wait for them, integrate again, or run `juju run w/0 force-leave`',
    )
    assert (unit.fire('retry-reset').calls, unit.clock.elapsed) == ([], 0)

    unit.kube.pods.clear()

    assert verbs(unit.fire('retry-reset')) == ['purge', 'install']
    assert (unit.status[1], unit.daemon.timers) == (NO_CONTROL_PLANE, {})


def test_a_node_that_reaches_no_api_server_keeps_running():
    unit = worker()
    unit.failing['drain'] = 'cannot drain node w0: connection refused'

    unit.unrelate('control-plane')

    assert (unit.status[0], unit.fire('retry-reset').calls) == ('blocked', [])
    assert unit.status[1].startswith('cannot drain node w0: connection refused; wait for')


def test_a_node_whose_join_went_unanswered_is_drained_too():
    unit = Unit('w').deploy()
    unit.failing['join'] = NO_ANSWER
    unit.relate('control-plane', 'cp', primary(), remote_app_data=grant_token(unit))
    unit.machine.role, unit.kube.pods['w0'] = 'worker', ['default/db']

    unit.unrelate('control-plane')

    assert (unit.status[0], verbs(unit)) == ('blocked', ['install', 'join'])
    assert 'default/db' in unit.status[1]

    unit.act('force-leave')
    assert verbs(unit)[2:] == ['purge', 'install']


def test_the_action_forces_it_to_leave_and_keeps_its_volumes():
    unit = stuck_worker()
    volume = unit.machine.add_volume()

    unit.act('force-leave')

    assert (verbs(unit), volume.read_text()) == (['purge', 'install'], 'data')
    assert (unit.status[1], unit.daemon.timers) == (NO_CONTROL_PLANE, {})


def test_volumes_are_put_back_when_the_action_fails():
    unit = stuck_worker()
    volume = unit.machine.add_volume()
    unit.failing['purge'] = 'snap is busy'

    with pytest.raises(testing.ActionFailed, match='snap is busy'):
        unit.act('force-leave')

    assert volume.read_text() == 'data'


def test_the_action_does_nothing_to_a_related_worker_or_a_control_plane():
    for unit, why in [(worker(), 'not waiting to leave'), (standby(), 'run this on a worker')]:
        with pytest.raises(testing.ActionFailed, match=why):
            unit.act('force-leave')
        assert unit.calls == []


def test_related_again_it_stays_once_the_primary_has_stopped_removing_it():
    unit = stuck_worker().relate('control-plane', 'cp')
    unit.relation_changed('control-plane', primary(removing='["w0"]')).kick(api_0=READY)

    assert unit.status == ('waiting', 'waiting for the control plane to take the Node back')
    assert (unit.kube.cordoned, unit.bag('control-plane')) == ({'w0'}, joined(0))

    unit.relation_changed('control-plane', primary())

    assert (unit.status[0], unit.kube.cordoned, unit.calls) == ('active', set(), [])
    assert unit.daemon.timers == {}


def test_related_again_it_stays_through_an_outage_of_the_api():
    unit = stuck_worker()
    unit.failing['uncordon'] = 'connection refused'
    unit.relate('control-plane', 'cp', primary()).kick(api_0=REFUSED)
    assert unit.status == ('waiting', 'connection refused (retrying)')

    unit.failing.clear()

    assert unit.kick(api_0=READY).fire('retry-resume').status[0] == 'active'
    assert unit.calls == []


@pytest.mark.parametrize('ca', [CA, 'another'], ids=['its Node is gone', 'another cluster'])
def test_related_again_with_no_node_to_return_to_it_joins_afresh(ca):
    unit = stuck_worker()
    unit.kube.deleted_nodes.add('w0')

    unit.relate('control-plane', 'cp', primary(ca=ca))

    assert verbs(unit) == ['purge', 'install']
    assert unit.status == ('waiting', 'waiting for a join token')


def test_a_failed_reset_is_retried_before_it_joins_another_cluster():
    unit = worker()
    unit.failing['purge'] = 'snap is busy'
    unit.unrelate('control-plane')
    unit.relate('control-plane', 'cp', primary(ca='another'))

    assert unit.status == ('waiting', 'cannot purge: snap is busy (retrying)')
    assert unit.bag('control-plane') == {}

    unit.failing.clear()

    assert unit.fire('retry-resume').status == ('waiting', 'waiting for a join token')


def test_the_primary_lists_a_node_that_it_is_removing_until_its_worker_is_back():
    unit = first_control_plane().relate('workers', 'w', {0: joined(0), 1: joined(1)})
    unit.kube.pods = {'w0': ['default/db'], 'w1': ['default/db']}
    unit.kick(nodes=nodes('cp0', 'w0', 'w1')).relation_changed('workers', {0: joined(0)})
    assert 'removing' not in unit.bag('workers')  # That would wake every worker.

    unit.unrelate('workers')
    unit.relate('workers', 'w', {0: {}})
    assert unit.bag('workers')['removing'] == '["w0", "w1"]'

    unit.kube.pods.clear()
    unit.relation_changed('workers', {0: joined(0)})

    assert unit.bag('workers')['removing'] == '["w1"]'
    assert unit.fire('members').calls == [('remove', 'w1')]


def test_on_a_control_plane_a_vanished_relation_counts_as_gone(mocker):
    unit = first_control_plane().relate('api', 'client')
    unit.relate('workers', 'far', {0: joined(0), 1: token_request('w1')})
    for endpoint in ('workers', 'api'):
        vanish(mocker, unit.relation(endpoint))

    unit.hook(unit.on.update_status()).fire('relations')

    assert unit.calls == [('remove', 'w0'), ('remove', 'w1')]
    assert unit.status[1].startswith('no workers')
    assert unit.kick().daemon.timers == {}


def test_on_a_worker_a_vanished_relation_counts_as_gone(mocker):
    unit = worker()
    vanish(mocker, unit.relation('control-plane'))

    unit.hook(unit.on.update_status()).fire('relations')

    assert (verbs(unit), unit.status[1]) == (['purge', 'install'], NO_CONTROL_PLANE)
