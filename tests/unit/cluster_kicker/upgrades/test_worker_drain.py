"""A worker is drained for its upgrade, and uncordoned however that ends."""

import pytest
from cluster_kicker.kube import drain
from ops import testing

from tests.unit.cluster_kicker.rig.fleet import (
    LATER,
    change_channel,
    upgraded_control_plane,
    versions,
)
from tests.unit.cluster_kicker.rig.samples import (
    CHANNEL,
    READY,
    REFUSED,
)

DRAINING = 'the upgrade to v1.36.0 waits for the Node to drain'


def test_a_worker_is_drained_before_its_upgrade_and_uncordoned_once_it_has_stayed_ready():
    fleet = upgraded_control_plane(workers=2)
    first, second = fleet.workers
    first.kube.pods['w0'] = ['default/slow']
    change_channel(fleet.workers)

    assert fleet.exchange().upgraded == ['cp/0']
    assert (first.kube.cordoned, second.kube.cordoned) == ({'w0'}, set())
    assert first.status[1].endswith(f'{DRAINING}: it still has default/slow')

    first.kube.pods.clear()
    assert first.fire('upgrade').state.workload_version == 'v1.36.0'
    assert first.kube.cordoned == {'w0'}

    first.failing['uncordon'] = 'timed out'
    fleet.wait(LATER)
    assert (first.kube.cordoned, second.kube.cordoned) == ({'w0'}, set())

    first.failing.clear()
    first.fire('retry-uncordon')
    fleet.exchange()
    assert (first.kube.cordoned, second.kube.cordoned) == (set(), {'w1'})


@pytest.mark.parametrize('ending', ['it drains', 'it is forced', 'the channel is set back'])
@pytest.mark.parametrize(
    ('fault', 'cause'), [('stuck pod', 'default/stuck'), ('no API server', 'connection refused')]
)
def test_a_worker_that_cannot_be_drained_is_blocked_and_not_upgraded(fault, cause, ending):
    fleet = upgraded_control_plane(workers=1)
    (unit,) = fleet.workers
    unit.kube.pods['w0'] = ['default/stuck']
    if fault == 'no API server':
        unit.failing['drain'] = 'connection refused'
    change_channel([unit])

    assert fleet.exchange().wait(drain.DEADLINE / 2).upgraded == ['cp/0']
    with pytest.raises(testing.ActionFailed, match='run this on a control plane'):
        unit.act('upgrade')
    assert fleet.wait(drain.DEADLINE).wait(drain.DEADLINE).upgraded == ['cp/0']
    level, message = unit.status
    assert level == 'blocked'
    assert message.startswith(DRAINING)
    assert message.endswith(f'{cause}; to upgrade anyway, run `juju run w/0 upgrade`')

    if ending == 'it is forced':
        unit.act('upgrade')
    elif ending == 'it drains':
        unit.kube.pods.clear()
        unit.failing.clear()
    else:
        change_channel([unit], CHANNEL)
    unit.fire('upgrade')

    expected = 'v1.35.7' if ending == 'the channel is set back' else 'v1.36.0'
    assert versions(fleet.exchange().wait(LATER)) == ['v1.36.0', expected]
    assert (unit.status[0], unit.kube.cordoned) == ('active', set())
    assert not unit.get_stored_state()['drain_skipped']


@pytest.mark.parametrize('ending', ['the install fails', 'the channel is set back'])
def test_a_worker_that_is_drained_and_then_not_upgraded_is_uncordoned(ending):
    fleet = upgraded_control_plane(workers=1)
    (unit,) = fleet.workers
    unit.kube.pods['w0'] = ['default/slow']
    change_channel([unit])
    assert fleet.exchange().workers[0].kube.cordoned == {'w0'}

    if ending == 'the install fails':
        unit.failing['install'] = 'post-refresh hook failed'
        unit.kube.pods.clear()
    else:
        change_channel([unit], CHANNEL)

    assert versions(fleet.exchange()) == ['v1.36.0', 'v1.35.7']
    assert unit.kube.cordoned == set()


def test_a_worker_whose_drain_was_killed_is_still_uncordoned():
    fleet = upgraded_control_plane(workers=1)
    (unit,) = fleet.workers
    unit.kube.cordoned.add('w0')
    unit.daemon['node'] = REFUSED
    change_channel([unit])
    assert fleet.exchange().upgraded == ['cp/0', 'w/0']

    unit.daemon['node'] = READY

    assert fleet.wait(LATER).workers[0].kube.cordoned == set()
