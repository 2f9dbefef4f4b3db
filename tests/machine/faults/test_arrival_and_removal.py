"""Units are added to one machine and removed. No trace of the library may remain."""

import re

import pytest

from tests.chaos import faults, revisions
from tests.chaos.unit import wait_for

pytestmark = pytest.mark.slow

TRACES = """
find /etc /run /tmp /usr/local /var -path /var/lib/juju -prune -o -name '*kicker*' -print || true
systemctl list-units --all --no-legend 'kicker-*'
pgrep -af 'kicker[.]_' || true
"""
# It brings a second service.
PROGRAM = '"program": kicker.Command(["true"], timeout=30)'


@pytest.fixture(scope='module')
def idle_unit(new_unit):
    """A unit without the library, since Juju removes a machine with its last unit."""
    unit = new_unit('idle')
    unit.deploy(revisions.without_library())
    wait_for('the idle unit to start', lambda: unit.dispatches('start'))
    return unit


@pytest.fixture
def added_unit(idle_unit, request):
    return idle_unit.neighbour(request.param)


def await_no_traces(unit):
    try:
        wait_for('every trace to go', lambda: not unit.sh(TRACES))
    except TimeoutError:
        pytest.fail(f'left behind:\n{unit.sh(TRACES)}')


def await_error(unit, hook):
    wait_for(f'{hook} to fail', lambda: unit.status() == f'hook failed: "{hook}"')


@pytest.mark.parametrize('added_unit', ['orderly'], indirect=True)
def test_kicks_come_only_between_start_and_stop_and_removal_leaves_nothing(added_unit):
    unit = added_unit
    unit.sh.write(f'{unit.home}/watches', f'{{{PROGRAM}}}')
    # A failed hook frees the machine lock, so a kick that is too early or too late could run.
    with unit.on('config-changed', 'raise RuntimeError'):
        unit.deploy()
        await_error(unit, 'config-changed')
    unit.change()
    unit.await_summary('the unit has not started')
    unit.juju.cli('resolved', unit.name)
    unit.settle()

    with unit.on('init', 'hook == "stop" and gate("stop")'), unit.on('stop', 'raise RuntimeError'):
        # The daemon cannot know of the stop yet, so only the kick's shell can refuse the kick.
        with unit.closed_gate('stop'):
            unit.juju.remove_application(unit.app)
            unit.await_note('at stop')
            unit.change()
            unit.queued_client()
        unit.await_summary('the unit has stopped')
        await_error(unit, 'stop')
    unit.juju.cli('resolved', unit.name)
    wait_for('the unit to go', lambda: unit.juju_unit() is None)

    names = [dispatch.name for dispatch in unit.dispatches()]
    assert names.index('start') < names.index('kick')
    assert names[names.index('stop') :] == ['stop', 'stop', 'remove']
    assert unit.sh(TRACES) == ''


def test_kicks_begin_when_a_charm_gains_the_library_and_end_when_it_loses_it(idle_unit):
    with faults.refreshed(idle_unit):
        pass
    idle_unit.settle()
    idle_unit.change()
    idle_unit.settle()
    assert idle_unit.dispatches()[-1].name == 'kick'

    with faults.refreshed(idle_unit, library=False):
        pass
    idle_unit.change()
    await_no_traces(idle_unit)

    assert idle_unit.dispatches()[-1].name == 'config-changed'
    assert not idle_unit.sh.succeeds('ls -A $1 | grep kicker', idle_unit.charm_folder)


@pytest.mark.parametrize('added_unit', ['db'], indirect=True)
def test_units_on_one_machine_keep_apart_and_leave_nothing_when_removed_by_force(added_unit):
    first, second = added_unit, added_unit.neighbour('db-0x')
    odd = ['a.b', 'a-b', 'a@b', 'a', 'a-not']
    for unit in first, second:
        watches = ', '.join(f'"{name}": kicker.File("{unit.home}/{name}")' for name in odd)
        unit.sh.write(f'{unit.home}/watches', f'{{{watches}, {PROGRAM}}}')
        unit.deploy()
    for unit in first, second:
        unit.settle()
        unit.forget()

    first.sh('touch $1/a@b', first.home)
    wait_for('a kick', lambda: 'a@b=ready' in first.status())
    first.settle()
    readings = first.kicks()[-1].readings
    assert [name for name in odd if readings[name][0] == 'ready'] == ['a@b']
    assert second.dispatches() == []

    first.juju.cli('remove-application', '--no-prompt', '--force', '--no-wait', first.app)
    wait_for('the first to tidy up', lambda: not re.search(r'db-0(?!x)', first.sh(TRACES)))
    second.change()
    second.settle()
    assert second.sh.succeeds('test -x /usr/local/bin/kicker')

    second.sh('systemctl stop $1', second.service)  # So that only the reboot can wake it.
    second.juju.cli('remove-application', '--no-prompt', '--force', '--no-wait', second.app)
    wait_for('the unit to go', lambda: not second.sh.succeeds('test -e $1', second.charm_folder))
    assert second.unit_file in second.sh(TRACES)
    faults.reboot(second)

    await_no_traces(second)
    assert first.dispatches('stop') == second.dispatches('stop') == []
