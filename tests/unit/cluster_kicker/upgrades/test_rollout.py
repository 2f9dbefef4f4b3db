"""Rolling upgrades: their order, what stops them, and what is refused."""

import pytest
from cluster_kicker.juju.databags import Progress
from cluster_kicker.machine import releases
from cluster_kicker.machine.releases import Release
from cluster_kicker.upgrades import rollout
from cluster_kicker.upgrades.upgrade import STABLE_PERIOD
from ops import testing

from kicker import Reading
from tests.unit.cluster_kicker.rig.fleet import (
    LATER,
    NEXT,
    Fleet,
    change_channel,
    versions,
)
from tests.unit.cluster_kicker.rig.members import first_control_plane, standby, worker
from tests.unit.cluster_kicker.rig.samples import (
    CHANNEL,
    READY,
    REFUSED,
    RELEASE,
    SNAP,
    claim,
    member,
)
from tests.unit.cluster_kicker.rig.unit import Unit


def test_no_unit_follows_one_that_was_refreshed_by_hand_to_another_minor_version():
    fleet = Fleet(2, 1)
    by_hand = {**SNAP.data, 'version': 'v1.36.0', 'revision': '360'}
    fleet.units[1].daemon['snap'] = Reading('ready', data=by_hand)

    assert fleet.exchange().wait(LATER).upgraded == []


def test_a_bad_revision_of_the_channel_is_undone_with_the_old_one_as_a_file():
    fleet = Fleet(2, 0)
    first = fleet.units[0]
    first.snapd.store[CHANNEL], first.daemon['kubelet'] = '351', REFUSED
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
        assert (unit.status[0], unit.snapd.held) == ('active', True)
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

    asked.snapd.store[CHANNEL] = '351'
    assert asked.act('upgrade')['version'] == 'v1.35.8'
    assert asked.calls == []
    for _ in range(3):
        fleet.wait(LATER)

    assert fleet.upgraded == ['cp/0', 'cp/1', 'w/0']
    assert versions(fleet) == ['v1.35.8'] * 3


def test_the_upgrade_action_fails_with_the_reason():
    jumped, from_file = first_control_plane(), first_control_plane().attach('v1.35.8')
    jumped.snapd.store[CHANNEL] = '370'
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

    unit.snapd.store[CHANNEL] = '351'

    assert unit.fire('retry-look-up').calls == [('install', f'{CHANNEL} 351')]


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
