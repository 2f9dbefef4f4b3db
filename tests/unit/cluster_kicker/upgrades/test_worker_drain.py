"""A worker is drained for its upgrade, and uncordoned however that ends."""

import pytest
from cluster_kicker.kube import drain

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


def test_a_worker_is_drained_before_its_upgrade_and_uncordoned_once_it_has_stayed_ready():
    fleet = upgraded_control_plane(workers=2)
    first, second = fleet.workers
    first.kube.pods['w0'] = ['default/slow']
    change_channel(fleet.workers)

    assert fleet.exchange().upgraded == ['cp/0']
    assert (first.kube.cordoned, second.kube.cordoned) == ({'w0'}, set())
    assert first.status[1].endswith('the upgrade to v1.36.0 waits for the Node to drain')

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


@pytest.mark.parametrize('fault', ['stuck pod', 'no API server'])
def test_a_worker_that_cannot_be_drained_is_upgraded_at_the_deadline(fault):
    fleet = upgraded_control_plane(workers=1)
    (unit,) = fleet.workers
    unit.kube.pods['w0'] = ['default/stuck']
    if fault == 'no API server':
        unit.failing['drain'] = 'connection refused'
    change_channel([unit])

    assert fleet.exchange().wait(drain.DEADLINE / 2).upgraded == ['cp/0']
    assert fleet.wait(drain.DEADLINE / 2).upgraded == ['cp/0', 'w/0']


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
