"""status-kicker's status for a one-shot and a pattern, through the real daemon."""

import pytest

from tests.integration import subordinate
from tests.integration.subordinate import KICKER
from tests.testbed.packing import pack

pytestmark = [pytest.mark.usefixtures('accepts_status_kicker'), pytest.mark.slow]

WEB, OWN = 'web/0', f'{KICKER}/0'
BACKUP = '[Service]\\nType=oneshot\\nExecStart=test ! -e /run/backup.fails\\n'
SHARD = '[Service]\\nExecStart=sleep infinity\\n'


@pytest.fixture(scope='module', autouse=True)
def deployed(cluster, accepts_status_kicker):
    cluster.juju.deploy(pack('tests/charms/indifferent'), 'web')
    watches = "{backup: {service: backup}, shards: {service: 'shard@*'}}"
    subordinate.integrate_without_options(cluster, WEB)
    cluster.sh(WEB, f'printf "{BACKUP}" >/etc/systemd/system/backup.service')
    cluster.sh(WEB, f'printf "{SHARD}" >/etc/systemd/system/shard@.service')
    cluster.sh(WEB, 'systemctl start shard@1 shard@2')
    cluster.juju.config(KICKER, {'preset': 'none', 'watches': watches})


def test_only_a_job_that_has_failed_is_an_alarm(cluster):
    cluster.expect({OWN: ('active', 'backup.service has not run yet$')})
    cluster.sh(WEB, 'systemctl start backup')
    cluster.expect({OWN: ('active', 'on a change of backup, shards$')})
    assert subordinate.alarms(cluster, OWN) == []

    cluster.sh(WEB, 'touch /run/backup.fails; ! systemctl start backup')
    cluster.expect({OWN: ('blocked', '^backup.service has failed with exit status 1')})
    # systemd unloads it, so only the journal can tell the daemon, from within its sandbox.
    cluster.sh(WEB, 'systemctl stop "kicker-*"; rm /run/backup.fails; systemctl start backup')
    cluster.sh(WEB, 'journalctl --sync; cd /etc/systemd/system; systemctl start kicker-*.service')
    cluster.expect({OWN: ('active', 'on a change of backup, shards$')})


def test_an_instance_that_has_lasted_is_missed_until_it_is_forgotten(cluster):
    notes = 'grep -rlsF shard@2 /var/lib/kicker/*/watch-notes || true'
    cluster.eventually('the instance to last', lambda: cluster.sh(WEB, notes))
    cluster.sh(WEB, 'systemctl stop shard@2')
    cluster.expect({OWN: ('blocked', '^shard@2.service is not running')})
    cluster.juju.run(OWN, 'forget', {'name': 'shard@2'})
    cluster.expect({OWN: ('active', 'on a change of backup, shards$')})
