import dataclasses
import pathlib

import ops
import pytest
import yaml
from ops import testing
from status_kicker import StatusKicker

import kicker
from kicker import Reading

RECIPE = pathlib.Path(__file__).parents[3] / 'charm/status-kicker/charmcraft.yaml'
DB = 'db: {service: postgresql.service}'


class Unit:
    def __init__(self, **options):
        meta = yaml.safe_load(RECIPE.read_text())
        parts = {part: meta.pop(part) for part in ('config', 'actions')}
        self.ctx = testing.Context(StatusKicker, meta=meta, **parts, **options)
        self.daemon = kicker.testing.Daemon(self.ctx, principal='pg/0')
        self.state = testing.State()

    def configure(self, **config):
        state = dataclasses.replace(self.state, config=config)
        self.state = self.ctx.run(self.ctx.on.config_changed(), state)
        return self.state.unit_status

    def act(self, name, /, **params):
        self.state = self.ctx.run(self.ctx.on.action(name, params=params), self.state)

    def kick(self):
        self.state = self.daemon.kick(self.state)
        return self.state.unit_status


@pytest.fixture
def unit():
    unit = Unit()
    with unit.daemon:
        unit.daemon.set_delivery(Reading('ready'))
        yield unit


def test_the_status_says_what_is_watched(unit):
    unit.daemon['db'] = Reading('ready')
    unit.configure(preset='none', watches=DB, every='10m', recheck=True)
    assert unit.kick() == ops.ActiveStatus(
        'kicking pg/0 every 600 s; while it is not active; on a change of db'
    )
    assert unit.daemon.watches == {'db': kicker.Service('postgresql.service')}


@pytest.mark.parametrize(
    'config', [{}, {'preset': 'Auto'}, {'strict': True, 'hook-timeout': '1h'}]
)
def test_with_nothing_else_to_go_by_it_finds_the_workload(unit, config):
    unit.daemon['workload'] = Reading('ready')
    unit.configure(**config)
    assert unit.kick() == ops.ActiveStatus('kicking pg/0 on a change of workload')
    assert unit.daemon.watches == {'workload': kicker.Workload()}


@pytest.mark.parametrize(
    ('config', 'names'),
    [
        ({'preset': 'auto', 'watches': DB}, {'workload', 'db'}),
        ({'watches': DB}, {'workload', 'db'}),
        ({'recheck': True}, {'workload'}),
        ({'every': '1m'}, {'workload'}),
        ({'preset': 'k8s'}, {'workload', 'snap', 'k8sd'}),
        ({'preset': 'none, k8s'}, {'snap', 'k8sd'}),
        ({'preset': 'None', 'watches': DB}, {'db'}),
    ],
)
def test_options_add_to_the_default_unless_the_preset_is_none(unit, config, names):
    unit.configure(**config)
    assert {name for name in unit.daemon.watches if '/' not in name} == names


@pytest.mark.parametrize('text', ['a,snap.b.*', ' a.service, snap.b.* ,', 'a\r\nsnap.b.*\r\n'])
def test_ignore_is_a_list_as_people_type_it(unit, text):
    unit.configure(ignore=text)
    assert unit.daemon.watches == {'workload': kicker.Workload(ignore=['a', 'snap.b.*'])}


def workload_with(**data):
    return Reading('not-ready', 'something is wrong', data)


@pytest.mark.parametrize(('config', 'status'), [({}, 'blocked'), ({'strict': False}, 'active')])
def test_a_fault_comes_first_and_names_what_to_forget(unit, config, status):
    unit.configure(**config)
    unit.daemon['workload'] = workload_with(failed=['nginx.service'])
    assert (unit.kick().name, unit.state.unit_status.message) == (
        status,
        'nginx.service has failed; if it is gone for good, run forget name=nginx.service',
    )
    unit.daemon['workload'] = Reading('ready')
    assert unit.kick() == ops.ActiveStatus('kicking pg/0 on a change of workload')


@pytest.mark.parametrize(
    ('cause', 'rest'),
    [
        ('held', '; kicks of pg/0 are held: why'),
        ('handler-failing', '; cannot kick pg/0: why; see juju debug-log'),
        ('no-hook', ''),
    ],
)
def test_a_fault_comes_before_kicks_that_do_not_get_through(unit, cause, rest):
    unit.configure()
    fault = {'kind': 'freeze', 'service': 'a.service', 'subject': '', 'reason': 'a is frozen'}
    unit.daemon['workload'] = workload_with(faults=[fault])
    unit.daemon.set_delivery(Reading('not-ready', 'why', {'cause': cause}))
    assert unit.kick() == ops.BlockedStatus(f'a is frozen{rest}')


def test_the_status_is_not_green_while_a_watch_cannot_tell_or_kicks_back_off(unit):
    unit.configure()
    unit.daemon['workload'] = Reading('unknown', 'no bus')
    assert unit.kick() == ops.WaitingStatus('no bus')
    unit.daemon['workload'] = Reading('ready')
    unit.daemon.set_backed_off('cache.service')
    assert unit.kick() == ops.WaitingStatus('backing off: kicks keep restarting cache.service')


@pytest.mark.parametrize(
    ('config', 'is_allowed'), [({}, True), ({'strict': False}, False), ({'every': 'x'}, False)]
)
def test_the_daemon_sets_the_status_only_with_strict_and_good_options(unit, config, is_allowed):
    unit.configure(**config)
    assert ('active_message' in unit.daemon._backend.last_settings().principal) is is_allowed


def test_kubeadms_kubelet_is_no_alarm_until_the_node_has_joined(unit):
    unit.configure(preset='kubeadm')
    unit.daemon['kubelet'] = Reading('not-ready', 'kubelet.service has failed')
    assert unit.kick() == ops.WaitingStatus(
        'this node is in no cluster: kubelet.service has failed'
    )
    assert 'active_message' not in unit.daemon._backend.last_settings().principal
    unit.daemon['preset/kubeconfigs'] = Reading('ready', data={'matches': ['/k/kubelet.conf']})
    assert unit.kick() == ops.BlockedStatus('kubelet.service has failed')


def test_also_reaches_the_daemon_and_the_status_says_how_each_is_kicked(unit):
    unit.configure(also='NRPE, exporter\r\ntypo,pg,status-kicker')
    assert unit.daemon._backend.last_settings().principal['also'] == ['exporter', 'nrpe', 'typo']
    unit.configure(also='nrpe, exporter, typo')
    unit.daemon['workload'] = Reading('ready')
    unit.daemon.set_delivery(Reading('ready', data={'also': {'exporter/2': '', 'nrpe/0': 'why'}}))
    assert unit.kick().message.endswith(
        '; also kicking exporter/2; cannot kick nrpe/0: why; typo has no unit here'
    )


def test_the_service_that_the_principals_charm_is_named_after_is_followed(tmp_path):
    own, metadata = tmp_path / 'unit-sk-0/charm', tmp_path / 'unit-pg-0/charm/metadata.yaml'
    own.mkdir(parents=True)
    metadata.parent.mkdir(parents=True)
    metadata.write_text('# Its metadata.\nsummary: |\n  name: other\nname: chrony\n')
    unit, expected = Unit(charm_root=own), kicker.Workload(include=['chrony', 'ssh'])
    with unit.daemon:
        unit.configure(include='ssh')
        assert unit.daemon.watches == {'workload': expected}
        metadata.unlink()  # As during a refresh.
        unit.configure(include='ssh')
        assert unit.daemon.watches == {'workload': expected}


def test_among_many_watches_the_status_names_the_one_that_is_not_ready(unit):
    unit.configure(watches='\n'.join(f'watch-{n}: {{file: /{n}}}' for n in range(252)))
    for name in unit.daemon.watches:
        unit.daemon[name] = Reading('not-ready' if name == 'watch-99' else 'ready')
    assert unit.kick() == ops.BlockedStatus('watch-99: not ready')


def test_a_preset_takes_the_room_that_the_watches_leave(unit):
    unit.daemon['preset/arguments'] = Reading('ready', data={'matches': ['kubelet']})
    unit.configure(preset='k8s', watches='\n'.join(f'w{n}: {{file: /{n}}}' for n in range(250)))
    assert unit.kick().name == 'active'
    assert {'snap', 'k8sd', 'node', 'w249'} < set(unit.daemon.watches)
    assert None not in unit.daemon.watches.values()


def test_a_bad_value_at_the_first_deploy_watches_nothing(unit):
    assert 'last good' not in unit.configure(preset='k3s').message
    assert unit.daemon.watches == {}


def test_the_options_that_an_earlier_release_stored_still_serve(unit):
    released = {'watches': DB, 'preset': '', 'recheck': False, 'every': ''}
    stored = testing.StoredState(owner_path='StatusKicker', content={'last_good': released})
    unit.state = testing.State(stored_states=[stored])
    assert unit.configure(every='often').name == 'blocked'
    assert set(unit.daemon.watches) == {'workload', 'db'}
    now = unit.state.get_stored_state('_stored', owner_path='StatusKicker')
    assert now.content == {'good_options': released, 'last_good': None}


def test_stored_watches_that_are_refused_after_a_refresh_block_and_fail_no_hook(unit):
    refused = 'x-base: &base {http: "http://h/"}'
    content = {'good_options': {'watches': refused, 'ignore': 'cups'}}
    stored = testing.StoredState(owner_path='StatusKicker', content=content)
    unit.state = testing.State(stored_states=[stored])
    message = unit.configure(watches=refused).message
    assert message.startswith('bad watches, line 1')
    assert message.endswith('; none of them runs')
    assert unit.daemon.watches == {'workload': kicker.Workload(ignore=['cups'])}


def test_the_status_says_when_an_option_has_left_nothing_to_watch(unit):
    unit.configure(preset='none', every='1m')
    assert unit.kick() == ops.ActiveStatus('kicking pg/0 (watching nothing) every 60 s')


@pytest.mark.parametrize(
    ('text', 'sent'), [('kick', None), ('', None), (' Repair\n', 'repair'), ('report', 'report')]
)
def test_the_mode_reaches_the_daemon(unit, text, sent):
    unit.configure(mode=text)
    assert unit.daemon._backend.last_settings().principal.get('mode') == sent


def test_a_good_mode_holds_although_another_option_is_bad(unit):
    unit.configure(mode='repair')
    assert unit.configure(mode='report', every='often').name == 'blocked'
    assert unit.daemon._backend.last_settings().principal['mode'] == 'report'


def test_in_report_mode_the_status_says_what_it_sees_and_the_kick_action_fails(unit):
    unit.configure(mode='report')
    unit.daemon['workload'] = Reading('not-ready', 'a.service has failed')
    assert unit.kick() == ops.BlockedStatus('a.service has failed')
    unit.daemon['workload'] = Reading('ready')
    assert unit.kick() == ops.ActiveStatus('only reporting on workload')
    with pytest.raises(testing.ActionFailed, match='mode is "report"'):
        unit.act('kick')


def test_the_status_says_what_is_down_and_what_the_charm_wants(unit):
    unit.configure(strict=True)
    unit.daemon['workload'] = Reading('not-ready', 'nginx.service is not running')
    unit.daemon.set_delivery(Reading('ready', data={'refused': 'restart nginx'}))
    assert unit.kick() == ops.BlockedStatus(
        'nginx.service is not running; the charm wants to restart nginx'
    )


@pytest.mark.parametrize(
    ('action', 'params', 'command'),
    [
        ('pause', {}, ['pause']),
        ('pause', {'duration': ' 1h 30m '}, ['pause', '--for=5400.000000']),
        ('resume', {}, ['resume']),
        ('forget', {'name': ' -x.service '}, ['forget', '--', '-x.service']),
    ],
)
def test_actions_run_the_command(unit, mocker, action, params, command):
    run = mocker.patch('subprocess.run')
    run.return_value.configure_mock(returncode=0, stdout='Paused until "kicker resume".\n')
    unit.act(action, **params)
    assert run.call_args.args[0][4:] == command
    assert unit.ctx.action_results == {'result': 'Paused until the resume action.'}


def test_a_long_history_keeps_its_end_even_if_the_daemon_is_down(unit, mocker):
    run = mocker.patch('subprocess.run')
    run.return_value.configure_mock(returncode=3, stdout='é' * 99_999 + 'last\n', stderr='down')
    unit.act('history', count=500)
    history = unit.ctx.action_results['history']
    assert run.call_args.args[0][4:] == ['history', '--count=500']
    assert history.startswith('This is cut short')
    assert history.endswith('last\ndown')
    assert len(history.encode()) < 128 * 1024


def test_a_pause_of_no_readable_length_fails_with_the_fix(unit):
    with pytest.raises(testing.ActionFailed, match=r"'a while' as a time: write it like"):
        unit.act('pause', duration='a while')


def test_the_hook_timeout_reaches_the_daemon(unit):
    unit.configure(**{'hook-timeout': '20m'})
    assert unit.daemon._backend.last_settings().principal['handler_timeout'] == 1200


@pytest.mark.parametrize(
    ('bad', 'words'),
    [
        ({'watches': f'{DB}\nweb: {{servce: nginx}}'}, ['line 2', 'did you mean']),
        ({'watches': DB, 'preset': 'k8s,k3s'}, ["bad preset 'k3s'", '"microk8s"']),
        ({'preset': 'k8s, kubeadm'}, ['bad preset', 'k8s and kubeadm', 'keep one']),
        ({'watches': DB, 'every': 'often'}, ["bad every 'often'", '"10m"']),
        ({'watches': DB, 'every': '5ms'}, ['1s or more']),
        ({'hook-timeout': '0'}, ["bad hook-timeout '0'", '1s or more']),
        ({'ignore': 'apt.timer'}, ['bad ignore', "'apt.timer' is a timer"]),
        ({'ignore': 'a', 'preset': 'none'}, ['bad ignore', 'preset=none']),
        ({'preset': 'auto,none'}, ['bad preset', 'keep one']),
        ({'include': 'apt.timer'}, ['bad include', "'apt.timer' is a timer"]),
        ({'also': 'nrpe/0'}, ["bad also 'nrpe/0'", 'name an application']),
        ({'mode': 'heal'}, ["bad mode 'heal'", '"repair"']),
    ],
)
def test_a_bad_value_blocks_with_the_fix_and_the_last_good_watches_run_on(unit, bad, words):
    unit.configure(preset='none', watches='marker: {file: /ready}')
    unit.configure(**bad)
    status = unit.kick()
    assert status.name == 'blocked'
    assert all(word in status.message for word in [*words, 'last good watches'])
    assert unit.daemon.watches == {'marker': kicker.File('/ready')}


@pytest.mark.parametrize('preset', ['k8s', ' K8s ', 'k8s,', ', k8s, k8s', 'k8s\n'])
def test_presets_are_a_list_as_people_type_it_and_combine_with_watches(unit, preset):
    unit.configure(preset=preset, watches=DB)
    assert {'snap', 'k8sd', 'db'} <= set(unit.daemon.watches)


def test_a_watch_takes_the_place_of_a_presets_watch_of_the_same_name(unit):
    unit.configure(preset='k8s', watches='snap: {file: /ready}')
    assert unit.daemon.watches['snap'] == kicker.File('/ready')


@pytest.mark.parametrize(
    ('cause', 'reason', 'status'),
    [
        ('held', 'not started', ops.WaitingStatus('kicks of pg/0 are held: not started')),
        (
            'no-hook',
            'no dispatch',
            ops.ActiveStatus('only reporting, since pg/0 has no update-status hook'),
        ),
        ('handler-failing', '4', ops.BlockedStatus('cannot kick pg/0: 4; see juju debug-log')),
    ],
)
def test_the_status_says_when_kicks_do_not_get_through(unit, cause, reason, status):
    unit.configure(watches=DB)
    unit.daemon.set_delivery(Reading('not-ready', reason, {'cause': cause}))
    assert unit.kick() == status
