"""What counts as kept down, for watches whose units are not all needed."""

import pytest

from kicker._delivery.followed_services import KEPT_DOWN_FOR, FollowedServices, KeptDown
from kicker._unit_events import UnitState

RUNNING = UnitState('active', is_down=False)
UNSTARTED = UnitState('inactive', is_down=True, was_seen_up=False)


class Watch:
    def __init__(self):
        self.now, self.units = 0.0, {}
        self.services = FollowedServices(KeptDown(lambda: self.now), lambda: self.now)
        self.services.follow('it', lambda: dict(self.units))

    def reads(self, *, ready, finds=False, **units):
        self.units = units
        return self.services.note_change('it', is_ready=ready, finds_services=finds)


@pytest.fixture
def watch():
    return Watch()


def test_a_spare_service_is_kept_down_only_until_its_watch_is_ready(watch):
    watch.reads(ready=False, main=UNSTARTED, spare=UNSTARTED)
    assert watch.services.kept_down == {'main', 'spare'}
    watch.reads(ready=True, main=RUNNING, spare=UNSTARTED)
    assert watch.services.kept_down == set()
    assert watch.reads(ready=False, main=RUNNING, spare=UNSTARTED) == {'it'}
    assert watch.services.kept_down == set()


def test_what_the_charm_stopped_is_kept_down_beside_a_ready_watch_until_its_time_is_up(watch):
    watch.services.note_own_stop('spare')
    watch.reads(ready=True, main=RUNNING, spare=UNSTARTED)
    assert watch.services.kept_down == {'spare'}
    watch.now += KEPT_DOWN_FOR
    assert watch.services.kept_down == set()


@pytest.mark.parametrize('is_guarded', [False, True])
def test_without_the_guard_finding_nothing_counts_as_not_started_yet(watch, is_guarded):
    watch.services.is_guarded = is_guarded
    watch.reads(ready=False, finds=True)
    assert bool(watch.services.kept_down) != is_guarded
    watch.reads(ready=True, finds=True, main=RUNNING)
    assert watch.services.kept_down == set()
