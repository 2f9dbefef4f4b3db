"""Recovery from a bootstrap or join that failed, or that had the wrong role."""

import pytest

from tests.unit.cluster_kicker.rig.members import first_control_plane
from tests.unit.cluster_kicker.rig.samples import BLANK_K8SD, K8SD, claim, member
from tests.unit.cluster_kicker.rig.unit import Unit, grant_token


@pytest.fixture
def refused():
    """A control plane whose join has failed, and whose k8sd has yet to reset."""
    unit = Unit('cp', 1, **{'min-workers': 0}).deploy()
    unit.failing['join'] = 'versions differ'
    unit.relation_changed('peers', {0: member(0, **claim(1, 0), **grant_token(unit))})
    unit.daemon['k8sd'], unit.machine.role = K8SD, 'control-plane'
    unit.calls.clear()
    return unit


def test_a_refused_join_does_not_count_as_joined_before_k8sd_resets(refused):
    refused.fire('retry-join')

    assert refused.status == ('waiting', 'cannot join: versions differ (retrying)')
    assert refused.bag('peers').keys().isdisjoint({'joined', 'endpoint', 'request'})

    refused.daemon['k8sd'], refused.machine.role = BLANK_K8SD, ''

    assert refused.fire('retry-join').bag('peers')['request'] == '2'
    assert refused.calls == []


def test_if_k8sd_never_resets_the_node_leaves_etcd_and_the_snap_is_reinstalled(refused):
    for _ in range(5):
        refused.fire('retry-join')

    assert [call[0] for call in refused.calls] == ['force', 'remove with snapshot', 'install']
    assert (refused.bag('peers')['request'], refused.bag('peers')['rejoin']) == ('2', 'true')


def test_a_host_whose_name_was_refused_can_be_renamed():
    unit = Unit('cp', leader=True)
    unit.host, unit.failing['bootstrap'] = 'bad_name', 'invalid hostname'
    unit.deploy().kick().relation_changed('peers')
    unit.host = 'good-name'

    assert unit.fire('retry-bootstrap').calls[-1][:2] == ('bootstrap', 'good-name')


def test_a_cluster_made_by_hand_after_a_failed_bootstrap_is_left_alone():
    unit = Unit('cp', leader=True)
    unit.failing['bootstrap'] = 'port in use'
    unit.deploy().kick().relation_changed('peers').calls.clear()
    unit.daemon['k8sd'], unit.machine.role = K8SD, 'control-plane'

    for _ in range(6):
        unit.fire('retry-bootstrap')

    assert (unit.calls, unit.status[0]) == ([], 'blocked')
    assert unit.status[1].startswith('this machine is already in a cluster')


def test_a_forgotten_role_can_be_set_if_the_relation_came_before_the_bootstrap():
    unit = (
        Unit('cp', leader=True)
        .relate('control-plane', 'real')
        .deploy()
        .kick()
        .relation_changed('peers')
    )
    assert unit.status[0] == 'blocked'
    assert 'to make it one, run `juju config cp role=worker`' in unit.status[1]

    unit.configure(role='worker')

    assert unit.status == ('waiting', 'waiting for a control plane that has a cluster')


def test_after_the_bootstrap_the_fix_for_a_forgotten_role_is_to_deploy_again():
    unit = first_control_plane().relate('control-plane', 'real')
    shown = unit.status

    assert 'remove cp and deploy it again with `--config role=worker`' in shown[1]
    assert unit.configure(role='worker').status == shown
