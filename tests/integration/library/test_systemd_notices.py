"""`kicker.compat` in a charm packed with the charm plugin, without the `systemd` extra."""

import zipfile

import pytest

from tests.testbed.packing import pack

pytestmark = pytest.mark.slow

OLD_SERVICE = 'juju-moved-0-systemd-notices.service'


def add_service(cluster, name):
    unit_file = r'[Service]\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target'
    cluster.sh('fresh/0', f'printf "{unit_file}" >/etc/systemd/system/{name}')
    cluster.sh('fresh/0', f'systemctl enable --quiet --now {name}')


@pytest.fixture(scope='module')
def charm():
    return pack('tests/charms/subscriber')


def test_the_charm_is_flat_and_lacks_the_extra(charm):
    with zipfile.ZipFile(charm) as packed:
        names = packed.namelist()

    assert 'venv/kicker/compat.py' in names
    assert not [name for name in names if name.startswith('venv/systemd')]


def test_a_new_unit_and_one_that_had_subscribed_get_their_events(cluster, charm):
    cluster.juju.deploy(charm, 'fresh')
    cluster.wait(lambda s: s.apps['fresh'].units['fresh/0'].juju_status.current == 'idle')
    add_service(cluster, 'subscribed.service')
    cluster.expect({'fresh/0': ('active', '^(work_started ?)+$')})

    add_service(cluster, OLD_SERVICE)
    cluster.juju.deploy(charm, 'moved', to=cluster.machine('fresh/0'), config={'subscribe': False})
    cluster.expect({'moved/0': ('active', '^(work_started ?)+$')})
    traces = 'systemctl list-units --all --plain --no-legend "*-notices.*"; find /etc/systemd'
    assert OLD_SERVICE not in cluster.sh('fresh/0', traces)

    cluster.sh('fresh/0', 'systemctl stop subscribed')
    stopped = ('active', '^(work_started )+work_stopped$')
    cluster.expect({'fresh/0': stopped, 'moved/0': stopped})

    ambiguous = cluster.sh('fresh/0', 'kicker status 2>&1 || true')
    assert ambiguous.endswith('pass --unit fresh/0 or --unit moved/0')
    # Without systemd-python, systemd still hears from the daemon, and the journal from its log.
    shown = cluster.sh('fresh/0', 'systemctl status kicker-moved-0')
    assert '0 of 2 watches ready' in shown
    assert 'subscribed.service is not running' in shown
