"""A charm on ops 2, packed with the poetry plugin as the how-to says."""

import re
import zipfile

import pytest

import kicker
from tests.testbed.packing import pack

pytestmark = pytest.mark.slow

UNIT = 'poetry-lamp/0'
OFF = {UNIT: ('waiting', '/srv/switch')}


@pytest.fixture(scope='module')
def charm():
    return pack('tests/charms/poetry-lamp')


def test_the_charm_holds_the_library_and_its_systemd_extra(charm):
    with zipfile.ZipFile(charm) as packed:
        names = '\n'.join(packed.namelist())

    assert f'/charm_kicker-{kicker.__version__}.dist-info/' in names
    assert '/ops-2.23.' in names
    assert re.search(r'/systemd/_daemon\..*\.so$', names, re.MULTILINE)


def test_a_kick_arrives(cluster, charm):
    cluster.juju.deploy(charm)
    cluster.expect(OFF)
    cluster.settle(quiet=1)

    began = float(cluster.sh(UNIT, 'date +%s.%N; touch /srv/switch'))
    cluster.expect({UNIT: ('active', '')})
    cluster.sh(UNIT, 'rm /srv/switch')
    cluster.expect(OFF)

    history = cluster.history(UNIT, since=began)
    assert any(entry.starts_kick for entry in history)
    assert not any(entry.starts_hook for entry in history)
