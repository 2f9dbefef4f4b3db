"""No kick or alarm while something is at work on a service, or for what the charm itself did."""

import pytest

from tests.integration import provisioning, servers
from tests.integration.healer import ALL_RUN

pytestmark = pytest.mark.slow

HOLD = 'while [ -e /run/hold ]; do sleep 0.1; done'
BUILD = """
cp -r {folder} /tmp/{version}
sed -i s/VERSION/{version}/ /tmp/{version}/DEBIAN/control /tmp/{version}/lib/systemd/system/*
dpkg-deb --build /tmp/{version} /tmp/{version}.deb
"""


def build_package(healer, version):
    folder = provisioning.upload(healer.cluster, healer.cluster.machine(healer.unit), 'packaged')
    healer.sh(BUILD.format(folder=folder, version=version))
    return f'/tmp/{version}.deb'


def expect_no_kick(healer, reading, wait):
    healer.daemon.expect_reading(reading)
    healer.daemon.expect_wait(wait)
    assert healer.runs() == 0


# Without the guard, only the wait keeps the hook from starting the old version.
@pytest.mark.parametrize(('mode', 'old', 'new'), [('kick', '1', '2'), ('repair', '3', '4')])
def test_no_kick_while_dpkg_upgrades_the_server_and_one_afterwards(healer, mode, old, new):
    healer.sh(f'rm -f /run/packaged.versions; dpkg --install {build_package(healer, old)}')
    healer.look_after('packaged', mode=mode, restart='systemctl start $service')

    healer.sh('touch /run/hold-prerm /run/hold-postinst')
    healer.spawn(f'dpkg --install {build_package(healer, new)}')
    expect_no_kick(healer, 'packaged.service is not running', 'waiting for dpkg to finish')
    healer.sh('rm /run/hold-prerm')
    expect_no_kick(healer, f'packaged.*{ALL_RUN}', 'waiting for dpkg to finish')

    healer.sh('rm /run/hold-postinst')
    healer.daemon.expect_rest(ALL_RUN)
    assert healer.notes() == ['began', 'ended']
    assert healer.sh('cat /run/packaged.versions').split() == [old, new]
    healer.expect_no_false_alarm()


def test_no_kick_while_a_service_stops_and_one_afterwards(healer):
    healer.add_service('draining', f"ExecStop=sh -c '{HOLD}'")
    healer.look_after('draining')

    healer.sh('touch /run/hold; systemctl stop --no-block draining')
    expect_no_kick(healer, 'draining.service is stopping', 'waiting for draining.service to stop')
    healer.expect_alarm('is stopping')
    assert healer.runs() == 0

    healer.sh('rm /run/hold')
    healer.expect_alarm('is not running', 'the charm wants to restart draining')


def test_a_stop_by_a_real_hook_is_no_news_and_one_by_juju_exec_is(cluster, healer):
    healer.add_service('managed')
    healer.look_after('managed')

    cluster.juju.config(healer.app, {'configure': 'systemctl stop $service'})
    healer.expect_kicker('on a change of workload; managed.service is not running$')
    healer.daemon.expect_rest('managed.service is not running')
    assert healer.runs() == 0

    healer.sh('systemctl start managed')
    healer.daemon.expect_rest(ALL_RUN)
    healer.expect_no_false_alarm()
    cluster.juju.exec('systemctl stop managed', unit=healer.unit)
    healer.expect_alarm('is not running', 'the charm wants to restart managed')


def test_no_kick_while_snapd_refreshes_the_server_and_one_afterwards(cluster, healer):
    server = servers.Server(cluster, 'snap', cluster.machine(healer.unit), healer.app)
    server.install()
    hook = '/opt/greeter/meta/hooks/post-refresh'
    healer.write(hook, f'#!/bin/sh\ntouch /run/refreshing\n{HOLD}\n')
    healer.sh(f'chmod +x {hook}; snap pack /opt/greeter --filename=slow.snap')
    healer.look_after(server.service)

    healer.sh('touch /run/hold; snap install --classic --dangerous --no-wait slow.snap')
    cluster.eventually("the snap's hook", lambda: healer.sh('ls /run/refreshing || true'))
    assert healer.state() == 'inactive'
    healer.daemon.expect_wait('waiting for snapd to finish with greeter')
    assert healer.runs() == 0

    healer.sh('rm /run/hold; snap watch --last=install')
    healer.daemon.expect_rest(f'greeter.*{ALL_RUN}')
    assert set(healer.notes()) == {'began', 'ended'}
    assert not cluster.count_in_log(healer.unit, 'wanted to restart snap.greeter')
    healer.expect_no_false_alarm()
