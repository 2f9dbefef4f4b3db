"""bootstrap-config, the names in certificates, and the model's proxy."""

import json
import stat

import pytest
from cluster_kicker import bootstrap_config, machine
from ops import testing

from tests.unit.cluster_kicker.members import standby, worker
from tests.unit.cluster_kicker.rig import Unit, grant_token
from tests.unit.cluster_kicker.samples import claim, member

CONFIG = """
pod-cidr: 10.9.0.0/16
extra-sans: [api.example.test]
extra-node-kubelet-args: {--v: 2, --fail-swap-on: false, --x: 1.10, --gone: null}
cluster-config:
  dns: {cluster-domain: example.test}
  network: {enabled: false}
"""
KUBELET_ARGS = {'--v': '2', '--fail-swap-on': 'false', '--x': '1.10', '--gone': None}
NAMES = ['api.example.test', '203.0.113.7', '192.0.2.0']
BOMB = 'a0: &a0 [x, x]\n' + ''.join(f'a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n' for n in range(60))


def bootstrap(config, **failing):
    unit = Unit('cp', leader=True, **{'bootstrap-config': config, 'min-workers': 0})
    unit.failing.update(failing)
    return unit.deploy().kick().relation_changed('peers')


def test_bootstrap_config_reaches_k8sd_with_default_features_and_this_machines_addresses():
    (sent,) = bootstrap(CONFIG).configs

    assert sent == {
        'pod-cidr': '10.9.0.0/16',
        'extra-sans': NAMES,
        'extra-node-kubelet-args': KUBELET_ARGS,
        'cluster-config': {
            'network': {'enabled': False},
            'dns': {'enabled': True, 'cluster-domain': 'example.test'},
            'gateway': {'enabled': False},
            'local-storage': {'enabled': True},
        },
    }


def test_a_control_plane_joins_with_what_the_cluster_was_bootstrapped_with():
    published = {'bootstrap-config': bootstrap(CONFIG).bag('peers')['bootstrap-config']}
    unit = Unit('cp', 1, **{'bootstrap-config': CONFIG}).deploy()

    unit.relation_changed('peers', {0: member(0, **claim(1, 0), **published, **grant_token(unit))})

    assert unit.configs == [{'extra-sans': NAMES, 'extra-node-kubelet-args': KUBELET_ARGS}]
    assert 'bootstrap-config' not in unit.kick().status[1]


@pytest.mark.parametrize(
    ('config', 'cause'),
    [
        ('ca-key: SECRET\n\tpod-cidr: x', 'line 2 is not YAML'),
        ('pod-cidr=10.9.0.0/16', 'it must be a mapping'),
        ('extra-sans: api.example.test', 'extra-sans must be a list'),
        ('cluster-config: {dns: false}', 'dns must be a mapping'),
        ('secure-port: 443', 'supports only `secure-port: 6443`'),
        ('datastore-type: external', 'supports only `datastore-type: etcd`'),
        ('a: 2026-01-01', 'not plain YAML'),
        ('a: &a [*a]', 'recursive'),
        pytest.param('[' * 5000, 'not plain YAML', id='deep'),
        pytest.param(BOMB, 'aliases make it too long', id='aliases'),
        pytest.param('#' * 200_000, 'longer than', id='long'),
    ],
)
def test_an_invalid_bootstrap_config_blocks_with_its_cause_and_nothing_is_bootstrapped(
    config, cause
):
    unit = bootstrap(config)

    assert (unit.status[0], unit.configs) == ('blocked', [])
    assert cause in unit.status[1]
    assert 'SECRET' not in unit.status[1]
    assert len(unit.configure(**{'bootstrap-config': CONFIG}).configs) == 1


def test_a_bootstrap_config_that_k8sd_refuses_blocks_with_k8sds_error():
    unit = bootstrap('pod-cdir: x', bootstrap='failed to parse request: unknown field "pod-cdir"')

    assert unit.fire('retry-bootstrap').status == (
        'blocked',
        'k8sd refuses bootstrap-config: failed to parse request: unknown field "pod-cdir"',
    )


def test_changing_bootstrap_config_after_the_bootstrap_blocks_but_reformatting_it_does_not():
    unit = bootstrap(CONFIG)

    unit.configure(**{'bootstrap-config': CONFIG.replace('10.9', '10.8')})
    assert unit.status == (
        'blocked',
        "bootstrap-config cannot change after the bootstrap: restore 'pod-cidr'",
    )

    saved_on_windows = '\ufeff# Ours.' + CONFIG.replace('\n', '\r\n')
    assert unit.configure(**{'bootstrap-config': saved_on_windows}).status[0] != 'blocked'
    assert bootstrap_config.parse(json.dumps({'pod-cidr': None})) == bootstrap_config.parse(
        '# No.'
    )


@pytest.fixture
def admin_conf(tmp_path, monkeypatch):
    conf = tmp_path / 'admin.conf'
    conf.write_text('clusters: [{cluster: {server: "https://127.0.0.1:6443"}}]')
    monkeypatch.setattr(machine, 'ADMIN_CONF', conf)


@pytest.mark.parametrize(
    ('server', 'url'),
    [
        ('203.0.113.7', 'https://203.0.113.7:6443'),
        (' api.example.test:443 ', 'https://api.example.test:443'),
        ('https://api.example.test/', 'https://api.example.test'),
        ('2001:db8::7', 'https://[2001:db8::7]:6443'),
        ('[2001:db8::7]:443', 'https://[2001:db8::7]:443'),
    ],
)
def test_get_kubeconfig_takes_a_server(admin_conf, server, url):
    assert f'server: {url}\n' in standby().act('get-kubeconfig', server=server)['kubeconfig']


@pytest.mark.parametrize('server', ['http://host', 'host:99999', 'a b', 'host\nuser: x'])
def test_get_kubeconfig_refuses_an_invalid_server(admin_conf, server):
    with pytest.raises(testing.ActionFailed, match='server must be like'):
        standby().act('get-kubeconfig', server=server)


def test_containerd_gets_the_models_proxy_and_is_restarted_once_for_each_change():
    unit = worker()
    folder = unit.machine.root / 'systemd/snap.k8s.containerd.service.d'
    unit.environ = {
        'JUJU_CHARM_HTTPS_PROXY': 'http://me:p"$\\%@proxy:3128',
        'JUJU_CHARM_NO_PROXY': 'localhost',
    }

    unit.hook(unit.on.update_status()).hook(unit.on.update_status())

    environment = folder / 'cluster-kicker-proxy.env'
    assert environment.read_text().splitlines() == [
        r'HTTPS_PROXY="http://me:p\"\$\\%@proxy:3128"',
        'NO_PROXY="localhost"',
    ]
    assert stat.S_IMODE(environment.stat().st_mode) == 0o600

    unit.environ['JUJU_CHARM_HTTPS_PROXY'] = ''
    unit.hook(unit.on.update_status()).hook(unit.on.update_status())

    assert not folder.exists()
    assert [call[1] for call in unit.calls] == ['daemon-reload', 'try-restart'] * 2
