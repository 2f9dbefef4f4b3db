"""What a charm publishes over `cos_agent`, and when its daemon serves metrics."""

import base64
import dataclasses
import json
import logging
import lzma
import re
import sys
from pathlib import Path

import ops
import pytest
from ops import testing

import kicker
import kicker.cos
import kicker.testing
from kicker._charm import backend
from kicker._paths import Paths
from kicker._protocol.metrics import PORTS, usual_port
from kicker.subordinate import PrincipalKicker
from tests.unit.vanished_relation import vanish

from .charms import charm_class

META = {
    'name': 'my-charm',
    'provides': {'cos-agent': {'interface': 'cos_agent'}, 'db': {'interface': 'db'}},
}
MODEL = testing.Model(name='my-model', uuid='0f1e2d3c-4b5a-4978-8796-a5b4c3d2e1f0')


def with_agent(charm):
    kicker.Kicker(charm, {'switch': kicker.File('/switch')})
    kicker.cos.CosAgent(charm)


def context(setup=with_agent, unit_id=3):
    return testing.Context(charm_class(setup), meta=META, app_name='my-app', unit_id=unit_id)


def join(ctx):
    relation = testing.Relation('cos-agent')
    return ctx.run(
        ctx.on.relation_created(relation), testing.State(relations=[relation], model=MODEL)
    )


def published(state):
    (relation,) = state.relations
    return json.loads(relation.local_unit_data['config'])


def target(state):
    return published(state)['metrics_scrape_jobs'][0]['static_configs'][0]['targets']


def is_serving():
    return backend.overrides[-1].last_settings().metrics


def test_it_serves_only_while_there_is_a_relation():
    with kicker.testing.Daemon(ctx := context()):
        ctx.run(ctx.on.start(), testing.State())
        assert not is_serving()
        state = join(ctx)
        assert is_serving()
        assert target(state) == [f'127.0.0.1:{PORTS[0]}']
        ctx.run(ctx.on.relation_broken(*state.relations), state)
        assert not is_serving()


@pytest.mark.parametrize('hook', ['relation_created', 'relation_changed', 'upgrade_charm'])
def test_a_unit_with_no_relation_stops_asking_juju_until_there_may_be_one(hook, mocker):
    with kicker.testing.Daemon(ctx := context()) as daemon:
        state = ctx.run(ctx.on.start(), testing.State())
        ask = mocker.spy(ops.RelationMapping, '__getitem__')
        state = daemon.kick(state)
        ask.assert_not_called()

        relation = testing.Relation('cos-agent')
        event = getattr(ctx.on, hook)(*([] if hook == 'upgrade_charm' else [relation]))
        state = ctx.run(event, dataclasses.replace(state, relations=[relation]))
        assert target(state) == [f'127.0.0.1:{PORTS[0]}']
        daemon.kick(state)
        assert is_serving()


def test_the_databag_has_what_the_interface_requires():
    with kicker.testing.Daemon(ctx := context()):
        data = published(join(ctx))

    assert (data['log_alert_rules'], data['log_slots']) == ({}, [])
    (job,) = data['metrics_scrape_jobs']
    assert (job['job_name'], job['metrics_path']) == ('my-app-3_kicker', '/my-app-3/metrics')
    (group,) = data['metrics_alert_rules']['groups']
    assert group['name'] == 'my_model_0f1e2d3c_my_app_kicker_alerts'
    for rule in group['rules']:
        assert f'juju_model_uuid="{MODEL.uuid}",juju_application="my-app"' in rule['expr']
        # Prometheus's charm makes matchers of a rule's topology, so the series need it all.
        topology = {k: v for k, v in rule['labels'].items() if k.startswith('juju_')}
        assert topology['juju_charm'] == 'my-charm'
        assert topology.items() <= job['static_configs'][0]['labels'].items()
    (dashboard,) = (json.loads(lzma.decompress(base64.b64decode(d))) for d in data['dashboards'])
    assert re.fullmatch('[0-9a-f]{40}', dashboard['uid'])  # COS replaces any other.
    assert {panel['datasource'] for panel in dashboard['panels']} == {'${prometheusds}'}


def test_units_differ_only_in_their_job():
    bags = []
    for number in 0, 1:
        with kicker.testing.Daemon(ctx := context(unit_id=number)):
            bags.append(published(join(ctx)))
    assert len({bag.pop('metrics_scrape_jobs')[0]['job_name'] for bag in bags}) == 2
    assert bags[0] == bags[1]


def test_a_kick_corrects_the_data_and_writes_nothing_if_it_is_right(mocker):
    with kicker.testing.Daemon(ctx := context()) as daemon:
        state = join(ctx)
        stale = dataclasses.replace(*state.relations, local_unit_data={'config': '{}'})
        corrected = daemon.kick(dataclasses.replace(state, relations=[stale]))
        assert published(corrected) == published(state)

        write = mocker.spy(ops.RelationDataContent, '__setitem__')
        daemon.kick(corrected)
        write.assert_not_called()


def test_a_daemon_that_is_down_still_has_a_job_whose_failure_can_raise_the_alert():
    with kicker.testing.Daemon(ctx := context()) as daemon:
        daemon.health = kicker.Reading('unknown', 'it is not running')
        assert target(join(ctx)) == [f'127.0.0.1:{usual_port(Paths("my-app/3"))}']


def test_a_relation_that_cannot_be_written_fails_no_hook(mocker):
    mocker.patch.object(ops.RelationDataContent, '__setitem__', side_effect=ops.ModelError('gone'))
    with kicker.testing.Daemon(ctx := context()):
        join(ctx)
    assert 'Cannot update the cos-agent relation: gone' in [line.message for line in ctx.juju_log]


def complaints(caplog):
    ours = [record for record in caplog.records if record.name.startswith('kicker')]
    return [record.message for record in ours if record.levelno >= logging.WARNING]


def test_a_vanished_relation_ends_the_serving_quietly(mocker, caplog):
    with kicker.testing.Daemon(ctx := context()) as daemon:
        state = join(ctx)
        vanish(mocker, *state.relations)

        daemon.kick(state)

        assert not is_serving()
    assert not complaints(caplog)


@pytest.mark.parametrize('gone', [0, 1])
@pytest.mark.parametrize('tools', [('relation_get', 'relation_set'), ('relation_set',)])
def test_a_vanished_relation_does_not_hold_back_another(mocker, caplog, gone, tools):
    relations = [testing.Relation('cos-agent') for _ in range(2)]
    vanish(mocker, relations[gone], tools)

    with kicker.testing.Daemon(ctx := context()):
        state = ctx.run(ctx.on.start(), testing.State(relations=relations))
        assert is_serving()

    assert 'config' in state.get_relation(relations[1 - gone].id).local_unit_data
    assert not complaints(caplog)


def test_a_relation_with_an_empty_databag_has_not_vanished():
    state = testing.State(relations=[testing.Relation('cos-agent', local_unit_data={})])
    with kicker.testing.Daemon(ctx := context()):
        assert target(ctx.run(ctx.on.start(), state)) == [f'127.0.0.1:{PORTS[0]}']

    (relation,) = (ctx := context()).run(ctx.on.start(), state).relations
    assert relation.local_unit_data == {}


def test_it_works_beside_a_principal_kicker():
    def setup(charm):
        PrincipalKicker(charm, {'switch': kicker.File('/switch')})
        kicker.cos.CosAgent(charm)

    with kicker.testing.Daemon(ctx := context(setup), principal='db/0'):
        assert target(join(ctx)) == [f'127.0.0.1:{PORTS[0]}']


def test_a_charms_own_tests_need_not_know_of_it():
    (relation,) = join(context()).relations
    assert 'config' not in relation.local_unit_data


def test_metrics_asks_for_a_refresh_when_the_port_may_have_changed(start):
    seen = []

    def setup(charm):
        kicker.Kicker(charm, {'switch': kicker.File('/switch')})
        metrics = kicker.cos.Metrics(charm)
        charm.when(metrics.on.refresh, lambda _: seen.append(metrics.port))

    unit = start(setup)
    unit.configure(path='/other')
    unit.kick()
    assert seen == [PORTS[0]]
    unit.daemon['switch'] = kicker.Reading('ready')
    unit.kick()
    assert len(seen) == 1
    unit.daemon.restart()
    unit.kick()
    assert len(seen) == 2


def test_metrics_follows_a_callable_and_stays_as_it_was_if_that_fails(start):
    jobs = []

    def setup(charm):
        kicker.Kicker(charm)
        wanted = {'/on': True, '/off': False}
        metrics = kicker.cos.Metrics(charm, enabled=lambda: wanted[charm.config['path']])
        charm.when(charm.on.config_changed, lambda _: jobs.append(len(metrics.scrape_configs())))

    unit = start(setup)
    for path, serves in ('/on', True), ('/junk', True), ('/off', False), ('/junk', False):
        unit.configure(path=path)
        assert (is_serving(), jobs[-1]) == (serves, int(serves))


def test_metrics_gives_a_provider_the_rules_and_the_dashboard():
    def setup(charm):
        kicker.Kicker(charm)
        charm.metrics = kicker.cos.Metrics(charm)

    ctx = context(setup)
    with ctx(ctx.on.start(), testing.State(model=MODEL)) as manager:
        metrics = manager.charm.metrics
        folder, groups = Path(metrics.dashboard_dir), metrics.alert_groups()

    assert not folder.is_absolute()
    assert [json.loads(path.read_text())['title'] for path in folder.iterdir()] == ['Kicker']
    with kicker.testing.Daemon(ctx := context()):
        assert groups == published(join(ctx))['metrics_alert_rules']


@pytest.mark.parametrize(
    ('create', 'message'),
    [
        (lambda charm: kicker.cos.CosAgent(charm, 'cos'), 'list it under "provides"'),
        (lambda charm: kicker.cos.CosAgent(charm, 'db'), 'with the interface cos_agent'),
        (lambda charm: kicker.cos.CosAgent(charm.framework), 'pass the charm'),
        (lambda charm: kicker.cos.Metrics(charm, enabled='no'), 'expected a bool'),
        (lambda charm: [kicker.cos.Metrics(charm), kicker.cos.CosAgent(charm)], 'twice'),
    ],
)
def test_a_mistake_is_named(create, message):
    with pytest.raises(Exception, match=message):
        join(context(lambda charm: (kicker.Kicker(charm), create(charm))))


def test_it_needs_a_kicker_and_the_extra(monkeypatch):
    with pytest.raises(Exception, match='without a Kicker'):
        join(context(kicker.cos.CosAgent))
    monkeypatch.setitem(sys.modules, 'prometheus_client', None)
    with pytest.raises(Exception, match=r'charm-kicker\[metrics\]'):
        join(context())
