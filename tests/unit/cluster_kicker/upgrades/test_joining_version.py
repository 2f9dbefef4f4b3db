"""A unit takes the cluster's version before it joins, or waits."""

from cluster_kicker.machine import releases
from cluster_kicker.machine.releases import Release

from tests.unit.cluster_kicker.rig.samples import (
    CHANNEL,
    RELEASE,
    claim,
    joined,
    member,
    url,
)
from tests.unit.cluster_kicker.rig.unit import Unit, grant_token


def primary_data(release=RELEASE):
    data = {'endpoint': url(0), 'epoch': '1', 'primary': url(0)}
    return {0: {**data, 'release': releases.dumps(release)}}


def test_a_joiner_installs_the_clusters_revision_when_the_channel_has_moved_on():
    peer, worker_unit = Unit('cp', 1), Unit('w')
    for unit in (peer, worker_unit):
        unit.snapd.store[CHANNEL] = '351'
        unit.deploy()

    peer.relation_changed('peers', {0: member(0, **claim(1, 0))})
    worker_unit.relate('control-plane', 'cp', primary_data())

    for unit, endpoint in ((peer, 'peers'), (worker_unit, 'control-plane')):
        assert unit.calls == [('install', CHANNEL), ('purge',), ('install', f'{CHANNEL} 350')]
        assert not unit.machine.refresh_lock.exists()
        assert (unit.bag(endpoint)['request'], unit.snapd.held) == ('1', True)


def test_a_joiner_whose_fresh_install_fails_gets_a_snap_again_and_retries():
    unit = Unit('w')
    unit.snapd.store[CHANNEL] = '351'
    unit.failing['install', f'{CHANNEL} 350'] = 'no store'
    unit.deploy().relate('control-plane', 'cp', primary_data()).kick()
    assert unit.status == ('waiting', 'cannot install: no store (retrying)')

    unit.failing.clear()

    assert unit.fire('retry-match').status == ('waiting', 'waiting for a join token')
    assert unit.state.workload_version == 'v1.35.7'


def test_a_control_plane_asks_for_no_token_while_any_node_has_another_version():
    behind = {**joined(0), 'release': releases.dumps(Release('old', 'v1.35.6', '349'))}
    unit = Unit('cp', 1).deploy().relate('workers', 'w', {0: behind})

    unit.relation_changed('peers', {0: member(0, **claim(1, 0))})

    assert unit.status[1].endswith('this one has v1.35.7, and w/0 has v1.35.6')
    assert 'request' not in unit.bag('peers')
    assert unit.relation_changed('workers', {0: joined(0)}).bag('peers')['request'] == '1'


def test_the_version_of_a_worker_in_another_model_is_left_to_k8sd():
    dead = {**joined(0), 'release': releases.dumps(Release('old', 'v1.35.6', '349'))}
    elsewhere = '0' * 8 + '-0000-4000-8000-' + '0' * 12
    unit = Unit('cp', 1).deploy().relate('workers', 'far', {0: dead}, remote_model_uuid=elsewhere)

    assert (
        unit.relation_changed('peers', {0: member(0, **claim(1, 0))}).bag('peers')['request']
        == '1'
    )


def test_a_worker_with_a_token_waits_for_the_clusters_version_before_joining():
    unit = Unit('w')
    unit.snapd.store[CHANNEL] = '351'
    unit.deploy().relate('control-plane', 'cp', remote_app_data=grant_token(unit))

    unit.relation_changed('control-plane', primary_data())

    assert [call[:2] for call in unit.calls[2:]] == [('install', f'{CHANNEL} 350'), ('join', 'w0')]


def test_a_worker_with_a_newer_file_than_the_control_plane_does_not_join():
    unit = Unit('w').attach('v1.36.0').deploy().relate('control-plane', 'cp', primary_data())

    assert unit.status[1].startswith('cannot join with a newer version than the control plane')
    assert 'request' not in unit.bag('control-plane')
