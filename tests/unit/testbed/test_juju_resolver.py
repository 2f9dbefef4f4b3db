"""The stand-in runs hooks and commands in the order that Juju 3.6 was seen to."""

import pytest

from tests.testbed.juju.agent.resolver import EnterScope, LeaveScope, Signals, Step, next_operation
from tests.testbed.juju.agent.state import Hook, Relation, State


class Unit:
    """A unit with one relation, to `db/0`, whose operations all succeed unless told to fail."""

    def __init__(self, *, leader=True):
        self.state = State()
        self.signals = Signals(leader=leader)
        self.view = {
            'name': 'app/0',
            'dying': False,
            'skips_stop': False,
            'vanished': {},
            'keeps_vanished': True,
            'charm': {'version': 1, 'forced': False},
            'config': {},
            'leader_settings_version': 0,
            'relations': {'0': {'dying': False, 'members': {'db/0': 1}, 'app_version': 0}},
            'outdated_secrets': [],
            'obsolete_secrets': [],
            'tasks': [],
            'resolved': '',
        }

    def run(self, *, command_during=None, failing=None):
        """Run until there is nothing to do, and return the hooks and commands."""
        ran = []
        while operation := next_operation(self.state, self.view, self.signals):
            if operation is Step.TERMINATE:
                break
            if name := self._perform(operation, failing):
                ran.append(name)
                self.signals.command_waiting |= name == command_during
        return ran

    def _perform(self, operation, failing):
        state = self.state
        match operation:
            case Hook(kind=kind):
                self.signals.rebooted = self.signals.retry_due = False
                state.begin(operation)
                if kind != failing:
                    state.complete(operation, self.view['config'])
                return kind.removeprefix('relation-')
            case Step.RUN_COMMAND:
                self.signals.command_waiting = False
                return 'command'
            case Step.UNPACK:
                state.unpacked(self.view['charm']['version'])
            case Step.ACCEPT_LEADERSHIP:
                state.accept_leadership()
            case Step.RESIGN_LEADERSHIP:
                state.leader = False
            case EnterScope(number):
                state.relations[number] = Relation('db', 'db', implicit=False)
            case LeaveScope(number):
                del state.relations[number]
            case _:
                pytest.fail(f'unexpected {operation}')
        return None


@pytest.fixture
def unit():
    started = Unit()
    started.run()
    return started


@pytest.mark.parametrize(
    ('leader', 'middle'),
    [(True, ['command', 'leader-elected']), (False, ['leader-settings-changed', 'command'])],
)
def test_a_command_sent_during_install_runs_before_start(leader, middle):
    ran = Unit(leader=leader).run(command_during='install')
    assert ran == ['install', 'created', *middle, 'config-changed', 'start', 'joined', 'changed']


@pytest.mark.parametrize(('leader', 'hooks'), [(True, []), (False, ['leader-settings-changed'])])
def test_new_leader_settings_reach_every_unit_but_the_leader(leader, hooks):
    unit = Unit(leader=leader)
    unit.run()
    unit.view['leader_settings_version'] += 1
    assert unit.run() == hooks


def test_a_deposed_leader_gets_no_hook_until_the_settings_change(unit):
    unit.signals.leader = False
    assert unit.run() == []
    unit.view['leader_settings_version'] += 1
    assert unit.run() == ['leader-settings-changed']


def test_juju_4_has_no_hook_for_leader_settings():
    unit = Unit(leader=False)
    unit.view['leader_settings_version'] = None
    assert unit.run() == ['install', 'created', 'config-changed', 'start', 'joined', 'changed']


def test_a_command_sent_during_stop_runs_before_remove(unit):
    unit.view['dying'] = True
    assert unit.run(command_during='stop') == ['departed', 'broken', 'stop', 'command', 'remove']


def test_juju_4_removes_a_unit_without_stop_or_remove(unit):
    unit.view |= {'dying': True, 'skips_stop': True}
    assert unit.run() == ['departed', 'broken']


def test_a_command_sent_during_remove_never_runs(unit):
    unit.view['dying'] = True
    assert unit.run(command_during='remove')[-1] == 'remove'


def test_a_command_follows_the_start_after_a_reboot_and_precedes_other_hooks(unit):
    unit.signals.rebooted = unit.signals.command_waiting = True
    unit.view['config'] = {'a': 1}
    assert unit.run() == ['start', 'command', 'config-changed']


def test_a_failed_hook_holds_back_other_hooks_but_not_commands(unit):
    unit.view['config'] = {'a': 1}
    unit.view['relations']['0']['members']['db/0'] = 2
    ran = unit.run(failing='config-changed', command_during='config-changed')
    assert ran == ['config-changed', 'command']
    unit.signals.retry_due = True
    assert unit.run() == ['config-changed', 'changed']


def test_a_refresh_runs_upgrade_charm_and_config_changed(unit):
    unit.view['charm']['version'] = 2
    assert unit.run() == ['upgrade-charm', 'config-changed']


def test_a_forced_refresh_in_hook_error_skips_upgrade_charm(unit):
    unit.view['config'] = {'a': 1}
    unit.run(failing='config-changed')
    unit.view['charm'] = {'version': 2, 'forced': True}
    unit.signals.retry_due = True
    assert unit.run() == ['config-changed']
    assert unit.state.charm_version == 2


@pytest.mark.parametrize(('departing', 'hooks'), [('db/0', ['departed']), ('', [])])
def test_a_vanished_relation_is_never_broken_and_stays(unit, departing, hooks):
    unit.view |= {'relations': {}, 'vanished': {'0': departing}}
    assert unit.run() == hooks
    assert list(unit.state.relations['0'].members) == ([] if departing else ['db/0'])


def test_from_4_0_15_a_vanished_relation_is_forgotten(unit):
    unit.view |= {'relations': {}, 'vanished': {'0': 'db/0'}, 'keeps_vanished': False}
    assert unit.run() == ['departed']
    assert not unit.state.relations


def test_a_command_runs_between_queued_relation_hooks(unit):
    unit.view['relations']['0']['members'] |= {'db/0': 2, 'db/1': 1}
    assert unit.run(command_during='joined') == ['joined', 'command', 'changed', 'changed']


def test_a_deposed_leader_gets_no_hook(unit):
    unit.signals.leader = False
    assert unit.run() == []
    assert not unit.state.leader
