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
    def __init__(self):
        meta = yaml.safe_load(RECIPE.read_text())
        parts = {part: meta.pop(part) for part in ('config', 'actions')}
        self.ctx = testing.Context(StatusKicker, meta=meta, **parts)
        self.daemon = kicker.testing.Daemon(self.ctx, principal='pg/0')
        self.state = testing.State()

    def configure(self, **config):
        state = dataclasses.replace(self.state, config=config)
        self.state = self.ctx.run(self.ctx.on.config_changed(), state)
        return self.state.unit_status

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
    status = unit.configure(watches=DB, every='10m', recheck=True)
    assert status == ops.ActiveStatus(
        'kicking pg/0 every 600 s; while it is not active; on a change of db'
    )
    assert unit.daemon.watches == {'db': kicker.Service('postgresql.service')}


def test_nothing_to_watch_blocks(unit):
    assert unit.configure() == ops.BlockedStatus('nothing to watch: set watches or preset')


@pytest.mark.parametrize(
    ('bad', 'words'),
    [
        ({'watches': f'{DB}\nweb: {{servce: nginx}}'}, ['line 2', 'did you mean']),
        ({'watches': DB, 'preset': 'k8s,k3s'}, ["bad preset 'k3s'", '"microk8s"']),
        ({'preset': 'k8s, kubeadm'}, ['bad preset', 'k8s and kubeadm', 'keep one']),
        ({'watches': DB, 'every': 'often'}, ["bad every 'often'", '"10m"']),
        ({'watches': DB, 'every': '5ms'}, ['1s or more']),
    ],
)
def test_a_bad_value_blocks_with_the_fix_and_the_last_good_watches_run_on(unit, bad, words):
    unit.configure(watches='marker: {file: /ready}')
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
        ('no-hook', 'no dispatch', ops.BlockedStatus('cannot kick pg/0: no dispatch')),
        ('handler-failing', 'exit 4', ops.BlockedStatus('cannot kick pg/0: exit 4')),
    ],
)
def test_the_status_says_when_kicks_do_not_get_through(unit, cause, reason, status):
    unit.configure(watches=DB)
    unit.daemon.set_delivery(Reading('not-ready', reason, {'cause': cause}))
    assert unit.kick() == status
