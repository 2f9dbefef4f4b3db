"""One unit owns a machine's snap, and only a snap that the charm installed is ever removed."""

from tests.unit.cluster_kicker.rig.members import worker
from tests.unit.cluster_kicker.rig.samples import BLANK_K8SD, CHANNEL, NO_SNAP, SNAP, url
from tests.unit.cluster_kicker.rig.unit import Unit, grant_token, verbs


def remove(unit):
    return unit.hook(unit.on.stop()).hook(unit.on.remove())


def join(unit):
    primary = {'endpoint': url(0), 'epoch': '1', 'primary': url(0)}
    return unit.relate('control-plane', 'cp', {0: primary}, remote_app_data=grant_token(unit))


def test_a_second_unit_on_a_machine_is_blocked_and_touches_nothing():
    first = Unit('cp').deploy()  # It has yet to bootstrap.
    second = Unit('w', on=first.machine).deploy().kick(snap=SNAP, k8sd=BLANK_K8SD)

    join(second).fire('retry-install')

    assert second.status[0] == 'blocked'
    assert second.status[1].startswith('cp/0 owns the k8s snap on this machine')
    # If it published a node name, that Node would be evicted with this unit.
    assert second.bag('control-plane') == {}

    second.unrelate('control-plane')

    assert remove(second).calls == []
    assert verbs(remove(first)) == ['install', 'remove with snapshot']


def test_the_second_unit_takes_over_once_the_first_is_removed():
    first = Unit('cp').deploy()
    second = Unit('w', on=first.machine).deploy()

    remove(first)

    assert second.fire('retry-install').calls == [('install', CHANNEL)]


def test_the_record_of_a_unit_that_vanished_without_hooks_blocks_no_one():
    first = Unit('cp').deploy()
    first.machine.agent_folder('cp/0').rmdir()

    assert verbs(remove(Unit('w', on=first.machine).deploy())) == ['purge', 'install', 'purge']


def test_a_leader_that_owns_no_snap_names_a_peer_to_bootstrap():
    leader = Unit('cp', 1, leader=True, on=Unit('cp').deploy().machine).deploy().kick()
    assert leader.relation('peers').local_app_data == {}

    leader.relation_changed('peers', {0: {'node': 'cp0'}}).kick()

    assert leader.relation('peers').local_app_data == {'bootstrapper': 'cp/0'}


def test_a_snap_that_was_there_first_is_used_and_never_removed():
    unit = Unit('w')
    unit.machine.has_snap = True
    join(unit.deploy())

    unit.unrelate('control-plane')

    assert unit.status[0] == 'blocked'
    assert 'run `snap remove k8s` on the machine' in unit.status[1]
    assert verbs(remove(unit)) == ['install', 'join', 'disable services']
    assert (unit.machine.root / 'kubernetes').exists()


def test_a_snap_that_an_operator_put_in_place_of_the_charms_is_never_removed():
    unit = worker()
    unit.machine.has_snap = False
    unit.kick(snap=NO_SNAP)
    unit.machine.has_snap = True

    assert verbs(remove(unit.kick(snap=SNAP))) == ['disable services']


def test_a_snap_that_an_operator_installs_after_the_charm_failed_to_is_never_removed():
    unit = Unit('w')
    unit.failing['install'] = 'no store'
    unit.deploy()
    unit.machine.has_snap = True
    unit.failing.clear()

    assert verbs(remove(unit.fire('retry-install'))) == ['install', 'install']
