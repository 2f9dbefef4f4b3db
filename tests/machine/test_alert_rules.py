"""Debian's promtool runs each alert rule on made-up series, with one sample a minute."""

import json
import re

import pytest

from kicker._cos.content import Topology, alert_groups
from tests.machine.watches.remote import launch
from tests.testbed.packages import install_packages

TOPOLOGY = Topology('prod', '0f1e2d3c-4b5a-4978-8796-a5b4c3d2e1f0', 'app', 'status-kicker')
GROUPS = alert_groups(TOPOLOGY)
RULES = {rule['alert']: rule for group in GROUPS['groups'] for rule in group['rules']}

# What the job and the agent add to every series.
SCRAPED = {
    **TOPOLOGY.labels(),
    'juju_unit': 'app/0',
    'exporter': 'kicker',
    'job': 'app_app-0_kicker_5d41402a',
    'instance': '127.0.0.1:61234',
}
TARGET = {'target': 'db/3'}
WATCH = {'watch': 'site', 'kind': 'http'}
UNKNOWN = {**WATCH, 'state': 'unknown'}
AGE, CHANGES = 'kicker_undelivered_age_seconds', 'kicker_watch_changes_total'
DOWN = 'kicker_workload_down'
RUNNING, PAUSED = ('kicker_paused', {}, '0x90'), ('kicker_paused', {}, '1x90')

# By alert: the series, the first minute in which it fires, and its summary then.
FIRING = {
    'KickerDaemonDown': (
        [('up', {}, '1 0x30')],
        6,
        'The kicker daemon of app/0 does not answer.',
    ),
    'KickerWorkloadDown': (
        [(DOWN, TARGET, '0 1x30'), RUNNING],
        3,
        'The workload of db/3 is down.',
    ),
    'KickerKicksFailing': (
        [('kicker_kicks_failing', TARGET, '0 1x30')],
        3,
        'Kicks of db/3 are failing.',
    ),
    'KickerChangeUndelivered': (
        [(AGE, TARGET, '30+60x30'), RUNNING],
        5,
        'A change has waited 5m 30s to reach db/3.',
    ),
    'KickerPaused': ([PAUSED], 60, 'The kicks of app/0 have been paused for an hour.'),
    'KickerWatchUnknown': (
        [('kicker_watch_state', UNKNOWN, '1x30')],
        10,
        'The watch site of app/0 cannot get a reading.',
    ),
    'KickerWatchFlapping': (
        [(CHANGES, WATCH, '0+10x30')],
        16,
        'The watch site of app/0 keeps changing.',
    ),
}

QUIET = {
    'a reboot': [('up', {}, '1 0 0 0 1x40')],
    "another job of the charm's is down": [('up', {'exporter': '', 'job': 'app_0'}, '0x40')],
    'outages of under two minutes': [(DOWN, TARGET, '0 1 1 ' * 14), RUNNING],
    'an outage in a pause': [(DOWN, TARGET, '1x40'), PAUSED],
    'a service that its charm has stopped': [
        ('kicker_service_state', {'service': 'db.service', 'state': 'stopped'}, '1x40'),
        (DOWN, TARGET, '0x40'),
        RUNNING,
    ],
    'a kick that fails once': [('kicker_kicks_failing', TARGET, '0 1 0x40')],
    'changes that each wait two minutes': [(AGE, TARGET, '0 60 120 ' * 14), RUNNING],
    'a change that waits in a pause': [(AGE, TARGET, '0+60x40'), PAUSED],
    'a watch that is not ready': [('kicker_watch_state', {**WATCH, 'state': 'not-ready'}, '1x40')],
    'a watch that is not in use': [('kicker_watch_state', {**UNKNOWN, 'kind': 'none'}, '1x40')],
    'one burst of changes': [(CHANGES, WATCH, '0 0 50 100x40')],
    'a restart that resets the count': [(CHANGES, WATCH, '500x10 1x30')],
}


@pytest.fixture(scope='module')
def machine():
    with launch('promtool') as machine:
        install_packages(machine, 'prometheus')
        machine.run(['tee', '/root/rules.yaml'], input=json.dumps(GROUPS))
        yield machine


def check(machine, series, expected):
    """`expected` has, for some minutes, the alerts that fire then. No other may."""
    test = {
        'interval': '1m',
        'input_series': [
            {'series': selector(name, {**SCRAPED, **labels}), 'values': values.strip()}
            for name, labels, values in series
        ],
        'alert_rule_test': [
            {'eval_time': f'{minute}m', 'alertname': name, 'exp_alerts': alerts.get(name, [])}
            for minute, alerts in expected.items()
            for name in RULES
        ],
    }
    text = json.dumps({'rule_files': ['rules.yaml'], 'tests': [test]})
    machine.run(
        ['sh', '-c', 'cd /root; cat >test.yaml; promtool test rules test.yaml'], input=text
    )


def selector(name, labels):
    return name + '{' + ','.join(f'{k}="{v}"' for k, v in labels.items() if v) + '}'


def test_the_rules_are_valid_and_each_has_a_case(machine):
    done = machine.run(['promtool', 'check', 'rules', '--lint-fatal', '/root/rules.yaml'])
    assert re.search(rf'SUCCESS: {len(FIRING)} rules', done.stdout)
    assert RULES.keys() == FIRING.keys()


@pytest.mark.parametrize('name', FIRING)
def test_an_alert_fires_on_time_and_alone(machine, name):
    (series, minute, summary), rule = FIRING[name], RULES[name]
    alert = {
        'exp_labels': {**SCRAPED, **series[0][1], 'severity': rule['labels']['severity']},
        'exp_annotations': {**rule['annotations'], 'summary': summary},
    }
    check(machine, series, {minute - 1: {}, minute: {name: [alert]}})


@pytest.mark.parametrize('name', FIRING)
@pytest.mark.parametrize('label', ['juju_application', 'juju_model_uuid'])
def test_another_applications_trouble_fires_nothing(machine, name, label):
    series, minute, _ = FIRING[name]
    others = [(metric, {**labels, label: 'other'}, values) for metric, labels, values in series]
    check(machine, others, {minute: {}})


@pytest.mark.parametrize('case', QUIET)
def test_nothing_fires(machine, case):
    check(machine, QUIET[case], {minute: {} for minute in range(40)})
