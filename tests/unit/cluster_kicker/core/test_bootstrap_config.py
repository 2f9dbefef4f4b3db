"""The `bootstrap-config` option, and the names in certificates."""

import json

import pytest
from cluster_kicker.core import bootstrap_config

from tests.unit.cluster_kicker.rig.samples import claim, member
from tests.unit.cluster_kicker.rig.unit import Unit, grant_token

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
    (sent,) = bootstrap(CONFIG).k8sd.configs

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

    assert unit.k8sd.configs == [{'extra-sans': NAMES, 'extra-node-kubelet-args': KUBELET_ARGS}]
    assert 'bootstrap-config' not in unit.kick().status[1]


@pytest.mark.parametrize(
    ('config', 'cause'),
    [
        ('ca-key: SECRET\n\tpod-cidr: x', r"line 2 is not YAML: found character '\t' that"),
        ('x: *SECRET', 'line 1 is not YAML: found undefined alias ***'),
        ('a: {b: 1', "but got '<stream end>'"),
        ('x: !SECRET', 'for the tag ***'),
        *(
            (f'x: !!{tag} SECRET', 'not plain YAML')
            for tag in ('int', 'float', 'bool', 'timestamp')
        ),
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

    assert (unit.status[0], unit.k8sd.configs) == ('blocked', [])
    assert cause in unit.status[1]
    assert 'SECRET' not in unit.status[1].upper()
    assert len(unit.configure(**{'bootstrap-config': CONFIG}).k8sd.configs) == 1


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
