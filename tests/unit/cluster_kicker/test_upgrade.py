"""Matching the cluster's version on joining, and rolling upgrades."""

import pytest
from cluster_kicker import releases, rollout
from cluster_kicker.releases import Release
from cluster_kicker.rollout import Progress
from cluster_kicker.upgrade import STABLE_PERIOD
from ops import testing

from kicker import Reading
from tests.unit.cluster_kicker.fleet import (
    LATER,
    NEXT,
    Fleet,
    change_channel,
    versions,
)
from tests.unit.cluster_kicker.members import first_control_plane, standby, worker
from tests.unit.cluster_kicker.rig import Unit, grant_token
from tests.unit.cluster_kicker.samples import (
    BLANK_K8SD,
    CHANNEL,
    NO_SNAP,
    READY,
    REFUSED,
    RELEASE,
    SNAP,
    claim,
    joined,
    member,
    url,
)


def primary_data(release=RELEASE):
    data = {'endpoint': url(0), 'epoch': '1', 'primary': url(0)}
    return {0: {**data, 'release': releases.dumps(release)}}


def test_a_snap_from_the_store_is_held_even_if_an_older_charm_installed_it():
    assert Unit('w').deploy().held
    assert not Unit('w').attach('v1.35.7').deploy().held
    assert Fleet(1, 0).units[0].held


@pytest.mark.parametrize('seen_missing', [True, False])
def test_a_snap_that_is_installed_again_by_hand_is_held_again(seen_missing):
    unit = worker()
    if seen_missing:
        unit.kick(snap=NO_SNAP)

    unit.kick(snap=SNAP, k8sd=BLANK_K8SD).hook(unit.on.update_status())

    assert unit.held


def test_no_unit_follows_one_that_was_refreshed_by_hand_to_another_minor_version():
    fleet = Fleet(2, 1)
    by_hand = {**SNAP.data, 'version': 'v1.36.0', 'revision': '360'}
    fleet.units[1].daemon['snap'] = Reading('ready', data=by_hand)

    assert fleet.exchange().wait(LATER).upgraded == []


def test_a_bad_revision_of_the_channel_is_undone_with_the_old_one_as_a_file():
    fleet = Fleet(2, 0)
    first = fleet.units[0]
    first.store[CHANNEL], first.daemon['kubelet'] = '351', REFUSED
    first.act('upgrade')
    assert versions(fleet.exchange()) == ['v1.35.8', 'v1.35.7']

    for unit in fleet.units:
        unit.attach('v1.35.7').hook(unit.on.upgrade_charm())
    fleet.exchange()
    first.daemon['kubelet'] = READY
    fleet.wait(LATER).wait(LATER)

    assert versions(fleet) == ['v1.35.7'] * 2
    assert [unit.status[0] for unit in fleet.units] == ['active'] * 2


def test_control_planes_go_first_one_at_a_time_and_then_the_workers():
    fleet = Fleet(3, 2)
    change_channel(fleet.units)

    assert fleet.exchange().upgraded == ['cp/0']
    assert [unit.status[0] for unit in fleet.units] == ['maintenance', *['active'] * 4]
    assert fleet.units[2].status[1].endswith('the upgrade to v1.36.0 waits for cp/0')
    assert fleet.units[3].status[1].endswith('the upgrade to v1.36.0 waits for the control plane')

    for count in range(2, 6):
        assert fleet.wait(LATER).upgraded == [unit.name for unit in fleet.units[:count]]

    fleet.wait(LATER)
    assert versions(fleet) == ['v1.36.0'] * 5
    for unit in fleet.units:
        assert (unit.status[0], unit.held) == ('active', True)
        assert 'upgrad' not in unit.status[1]


def test_no_upgrade_begins_until_every_control_plane_has_the_same_target_and_is_ready():
    fleet = Fleet(2, 0)
    first, second = fleet.units
    first.configure(channel=NEXT)
    assert fleet.exchange().upgraded == []

    first.daemon['api-1'] = REFUSED
    second.configure(channel=NEXT)
    assert fleet.exchange().upgraded == []
    assert first.status[1].endswith('waits for cp/1 to be Ready')

    first.daemon['api-1'] = READY
    assert fleet.exchange().upgraded == ['cp/0']


@pytest.mark.parametrize('watch', ['api', 'kubelet'])
def test_a_unit_that_is_not_ready_after_upgrading_stops_the_rollout_and_may_go_back(watch):
    fleet = Fleet(2, 0)
    first = fleet.units[0]
    first.daemon[watch] = REFUSED
    change_channel(fleet.units)
    fleet.exchange()

    assert fleet.wait(3600).upgraded == ['cp/0']
    assert first.status[0] == 'waiting'
    assert first.status[1].startswith('upgraded to v1.36.0; ')
    assert first.status[1].endswith('connection refused')

    change_channel(fleet.units, CHANNEL)
    fleet.exchange()

    assert versions(fleet) == ['v1.35.7'] * 2


@pytest.mark.parametrize('failing', [1, 3], ids=['control plane', 'worker'])
def test_a_failure_stops_the_rollout_until_the_operator_tries_again(failing):
    fleet = Fleet(3, 2)
    unit, names = fleet.units[failing], [unit.name for unit in fleet.units]
    unit.failing['install'] = 'post-refresh hook failed'
    change_channel(fleet.units)
    for _ in range(failing + 2):
        fleet.wait(LATER)

    assert fleet.upgraded == names[: failing + 1]
    assert unit.status == (
        'blocked',
        'the upgrade to v1.36.0 failed: cannot install: post-refresh hook failed; '
        f'to try again, run `juju run {unit.name} upgrade`',
    )
    assert f'is stopped by {unit.name}' in fleet.units[2].status[1]
    assert fleet.units[0].status[1].endswith(f'open: repair or remove {unit.name} (retrying)')
    assert fleet.units[0].state.app_status.name == ('blocked' if failing == 1 else 'active')

    unit.failing.clear()
    unit.act('upgrade')
    for _ in range(5 - failing):
        fleet.wait(LATER)

    assert versions(fleet) == ['v1.36.0'] * 5


@pytest.mark.parametrize(
    ('channel', 'why'),
    [
        ('1.37-classic/stable', 'cannot skip a minor version from v1.35.7 to v1.37.0'),
        ('1.34-classic/stable', 'cannot go back from v1.35.7 to v1.34.9'),
        ('nope', 'cannot look up nope'),
    ],
)
@pytest.mark.parametrize('make', [standby, worker])
def test_a_step_that_kubernetes_does_not_allow_is_refused(make, channel, why):
    unit = make().configure(channel=channel).kick()

    assert (unit.status[0], unit.calls) == ('blocked', [])
    assert unit.status[1].startswith(why)
    assert unit.configure(channel=CHANNEL).status[0] == 'active'


@pytest.mark.parametrize(
    ('old', 'new', 'allowed'),
    [
        ('v1.35.7', 'v1.35.7', True),
        ('v1.35.9', 'v1.35.10', True),
        ('v1.35.7', 'v1.36.0-rc.1', True),
        ('v1.35.7', 'v1.35', True),
        ('v1.35.7', 'v1.35.6', False),
        ('v1.9.0', 'v1.11.0', False),
        ('v1.35.7', 'v2.0.0', False),
        ('v1.35.7', 'nightly', False),
    ],
)
def test_which_version_changes_are_allowed(old, new, allowed):
    assert (not releases.refusal(old, new)) == allowed


def test_the_action_takes_everyone_to_the_revision_that_was_newest_when_it_ran():
    fleet = Fleet(2, 1)
    asked = fleet.units[1]
    assert asked.act('upgrade')['message'] == 'this is the newest revision'

    asked.store[CHANNEL] = '351'
    assert asked.act('upgrade')['version'] == 'v1.35.8'
    assert asked.calls == []
    for _ in range(3):
        fleet.wait(LATER)

    assert fleet.upgraded == ['cp/0', 'cp/1', 'w/0']
    assert versions(fleet) == ['v1.35.8'] * 3


def test_the_upgrade_action_fails_with_the_reason():
    jumped, from_file = first_control_plane(), first_control_plane().attach('v1.35.8')
    jumped.store[CHANNEL] = '370'
    for unit, why in [
        (Unit('cp').deploy(), 'not in a cluster'),
        (worker(), 'run this on a control plane'),
        (jumped, 'cannot skip a minor version'),
        (from_file.hook(from_file.on.upgrade_charm()), 'attach a newer k8s-snap resource'),
    ]:
        with pytest.raises(testing.ActionFailed, match=why):
            unit.act('upgrade')


def test_a_unit_of_another_architecture_finds_its_own_revision():
    theirs = releases.dumps(Release(CHANNEL, 'v1.35.8', '999', 'riscv64'))
    peers = {n: member(n, release=theirs, **claim(1, 0)) for n in (0, 2)}
    unit = standby().relation_changed('peers', peers)
    assert 'has no v1.35.8 for this machine' in unit.status[1]

    unit.store[CHANNEL] = '351'

    assert unit.fire('retry-look-up').calls == [('install', f'{CHANNEL} 351')]


def test_a_joiner_installs_the_clusters_revision_when_the_channel_has_moved_on():
    peer, worker_unit = Unit('cp', 1), Unit('w')
    for unit in (peer, worker_unit):
        unit.store[CHANNEL] = '351'
        unit.deploy()

    peer.relation_changed('peers', {0: member(0, **claim(1, 0))})
    worker_unit.relate('control-plane', 'cp', primary_data())

    for unit, endpoint in ((peer, 'peers'), (worker_unit, 'control-plane')):
        assert unit.calls == [('install', CHANNEL), ('purge',), ('install', f'{CHANNEL} 350')]
        assert not unit.machine.refresh_lock.exists()
        assert (unit.bag(endpoint)['request'], unit.held) == ('1', True)


def test_a_joiner_whose_fresh_install_fails_gets_a_snap_again_and_retries():
    unit = Unit('w')
    unit.store[CHANNEL] = '351'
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
    unit.store[CHANNEL] = '351'
    unit.deploy().relate('control-plane', 'cp', remote_app_data=grant_token(unit))

    unit.relation_changed('control-plane', primary_data())

    assert [call[:2] for call in unit.calls[2:]] == [('install', f'{CHANNEL} 350'), ('join', 'w0')]


def test_a_worker_with_a_newer_file_than_the_control_plane_does_not_join():
    unit = Unit('w').attach('v1.36.0').deploy().relate('control-plane', 'cp', primary_data())

    assert unit.status[1].startswith('cannot join with a newer version than the control plane')
    assert 'request' not in unit.bag('control-plane')


def test_a_control_plane_waits_for_peers_that_run_an_older_charm():
    older = {n: member(n, release='', **claim(1, 0)) for n in (0, 2)}
    unit = standby().relation_changed('peers', older).configure(channel=NEXT)

    assert unit.calls == []
    assert unit.status[1].endswith('waits for cp/0 to run this revision of the charm')


def test_a_worker_needs_no_turn_from_a_primary_that_runs_an_older_charm():
    assert worker().configure(channel=NEXT).calls == [('install', f'{NEXT} 360')]


def test_a_lone_control_plane_upgrades_at_once_and_is_active_once_it_has_stayed_ready():
    unit = first_control_plane(**{'min-workers': 0}).configure(channel=NEXT)
    unit.clock.sleep(STABLE_PERIOD / 2)

    assert unit.kick(kubelet=READY).status[0] == 'maintenance'
    assert unit.kick(kubelet=Reading('not-ready', 'refused')).status[0] == 'waiting'

    unit.kick(kubelet=READY).clock.sleep(LATER)
    assert unit.fire('upgrade').status[0] == 'active'


def test_many_workers_go_in_ten_batches_and_one_that_is_down_goes_last():
    waiting = Progress(RELEASE, Release(NEXT, 'v1.36.0', '360'))
    workers = {f'w{n}': waiting for n in range(1000)}
    ready, turn, batches = workers.keys() - {'w0'}, [], []

    while turn := rollout.next_workers(turn, workers, ready, begin=True):
        batches.append(turn)
        workers.update(dict.fromkeys(turn[1:], Progress()))
        assert rollout.next_workers(turn, workers, ready, begin=True) == turn
        workers[turn[0]] = Progress()

    assert [len(batch) for batch in batches] == [100] * 10
    assert 'w0' in batches[-1]


def test_a_unit_refreshed_from_an_older_charm_does_not_reinstall_its_revision():
    unit = worker()
    memory = {'role': 'worker', 'source': CHANNEL, 'version': 'v1.35.7', 'member': True}
    unit.set_stored_state({**memory, 'joined_through': unit.relation('control-plane').id})
    unit.edit('control-plane', remote_units_data=primary_data())
    unit.daemon['snap'] = Reading('unknown', 'not probed yet')

    unit.hook(unit.on.upgrade_charm()).kick(snap=SNAP)

    assert 'target' not in unit.bag('control-plane')
