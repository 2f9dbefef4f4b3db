"""The stand-in for Juju serves a classic charm, and tells actions from commands as Juju does."""

import json
import zipfile

import jubilant
import pytest
import yaml

from tests.integration.cluster import JUJU_3

CONTEXT = 'echo "${JUJU_ACTION_NAME-unset} ${JUJU_DISPATCH_PATH-unset}"'
DOCUMENTS = {
    'metadata.yaml': {'name': 'classic', 'peers': {'cluster': 'classic'}},
    'manifest.yaml': {'bases': [{'name': 'ubuntu', 'channel': '24.04'}]},
    'config.yaml': {'options': {'port': {'type': 'int', 'default': 80}, 'motd': {}}},
    'actions.yaml': {'pause': {}, 'peek': {'parallel': True}},
}
SCRIPTS = {
    'hooks/start': 'status-set active',
    'hooks/leader-settings-changed': 'status-set active "$(leader-get cookie)"',
    'actions/pause': CONTEXT,
    'actions/peek': CONTEXT,
}


@pytest.fixture(scope='module')
def charm(tmp_path_factory):
    path = tmp_path_factory.mktemp('classic') / 'classic.charm'
    with zipfile.ZipFile(path, 'w') as archive:
        for name, document in DOCUMENTS.items():
            archive.writestr(name, yaml.safe_dump(document))
        for name, script in SCRIPTS.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100755 << 16
            archive.writestr(entry, f'#!/bin/sh\n{script}\n')
    return path


def is_settled(status):
    return jubilant.all_active(status) and jubilant.all_agents_idle(status)


@pytest.fixture(scope='module')
def juju(charm):
    """`classic/0` leads, and `classic/1` shares its machine."""
    with jubilant.temp_model(config={'agent-version': JUJU_3}) as juju:
        juju.deploy(charm)
        juju.wait(is_settled, delay=0.1)
        juju.add_unit('classic', to='0')
        juju.wait(is_settled, delay=0.1)
        yield juju


def output(juju, command, unit='classic/0'):
    return juju.exec(command, unit=unit).stdout.strip()


def test_the_leaders_settings_reach_the_other_unit_in_a_hook(juju):
    output(juju, 'leader-set cookie=oat spare=1; leader-set spare=')

    def messages(status):
        return [unit.workload_status.message for unit in status.apps['classic'].units.values()]

    juju.wait(lambda status: messages(status) == ['', 'oat'], delay=0.1)
    assert output(juju, 'leader-get --format=json -', 'classic/1') == '{"cookie":"oat"}'
    assert output(juju, 'leader-get --format=json spare', 'classic/1') == 'null'


def test_only_the_leader_writes_them(juju):
    with pytest.raises(jubilant.TaskError, match='cannot write settings: not the leader'):
        output(juju, 'leader-set cookie=stale', 'classic/1')


def test_juju_4_has_no_leader_settings(charm):
    with jubilant.temp_model(config={'agent-version': '4.0.14'}) as juju:
        juju.deploy(charm)
        juju.wait(is_settled, delay=0.1)
        tools = output(juju, 'ls /var/lib/juju/tools/unit-classic-0').split()
    assert [name for name in tools if 'leader' in name] == ['is-leader']


def test_config_get_lists_unset_options_only_when_asked_for_all(juju):
    assert json.loads(output(juju, 'config-get --format=json')) == {'port': 80}
    assert json.loads(output(juju, 'config-get --all --format=json')) == {'port': 80, 'motd': None}


def test_the_other_calls_of_charmhelpers_are_answered(juju):
    address = juju.status().apps['classic'].units['classic/0'].public_address
    network = yaml.safe_load(output(juju, 'network-get cluster --format yaml'))

    assert network['bind-addresses'][0]['addresses'][0]['address'] == address
    assert output(juju, 'network-get --primary-address cluster') == address
    assert output(juju, '/var/lib/juju/tools/machine-*/jujud version').startswith(f'{JUJU_3}-')
    assert '--file' in output(juju, 'relation-set --help')
    assert output(juju, 'open-port 80/TCP; opened-ports') == '80/tcp'


@pytest.mark.parametrize(
    ('argv', 'context', 'purposes'),
    [
        (['run', 'classic/0', 'pause'], 'pause actions/pause', ['run action']),
        (['run', 'classic/0', 'peek'], 'peek actions/peek', []),
        (['exec', '--unit=classic/0', CONTEXT], 'juju-exec unset', []),
        (
            ['exec', '--unit=classic/0', '--parallel=false', CONTEXT],
            'juju-exec unset',
            ['run action'],
        ),
        (['exec', '--machine=0', CONTEXT], 'unset unset', []),
        (
            ['ssh', '0', f"sudo juju-exec -u classic/0 '{CONTEXT}'"],
            'unset unset',
            ['run commands'],
        ),
    ],
)
def test_what_an_action_or_a_command_sees_and_logs(juju, argv, context, purposes):
    def logged():
        output(juju, 'true')  # The unit has logged one thing by the time it runs the next.
        pattern = r'(?<=classic/0 uniter \()run (action|commands)'
        script = f"sudo grep -oP '{pattern}' /var/log/juju/machine-lock.log || true"
        return juju.ssh('0', script).splitlines()

    before = logged()
    assert juju.cli(*argv).strip() == context
    assert logged() == [*before, *purposes]
