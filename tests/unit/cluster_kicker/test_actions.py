"""The `get-kubeconfig` action. The others are tested with upgrades and relation removal."""

import json

import pytest
from cluster_kicker.machine import host
from ops import testing

from tests.unit.cluster_kicker.rig.members import standby
from tests.unit.cluster_kicker.rig.samples import (
    NO_ETCD,
    REFUSED,
    url,
)
from tests.unit.cluster_kicker.rig.unit import Unit


@pytest.fixture
def admin_conf(tmp_path, monkeypatch):
    conf = tmp_path / 'admin.conf'
    conf.write_text('clusters: [{cluster: {server: "https://127.0.0.1:6443"}}]')
    monkeypatch.setattr(host, 'ADMIN_CONF', conf)
    return conf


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


def test_get_kubeconfig_points_at_the_primary(admin_conf):
    unit = standby().kick(api_2=REFUSED)

    results = unit.hook(unit.on.action('get-kubeconfig')).ctx.action_results

    assert f'server: {url(0)}' in results['kubeconfig']
    assert (results['primary'], json.loads(results['endpoints'])) == (url(0), [url(0), url(1)])

    admin_conf.write_text('key: "secret')
    with pytest.raises(testing.ActionFailed, match=r'it is not a kubeconfig$'):
        unit.hook(unit.on.action('get-kubeconfig'))


def test_get_kubeconfig_fails_with_the_reason():
    for unit, why in [
        (Unit('w').deploy(), 'run this on a unit of the control plane'),
        (standby().kick(api=NO_ETCD, api_0=REFUSED, api_2=REFUSED), 'lost its quorum'),
    ]:
        with pytest.raises(testing.ActionFailed, match=why):
            unit.hook(unit.on.action('get-kubeconfig'))
