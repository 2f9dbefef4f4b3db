"""Address, on the real kernel. Each test has a network namespace that leads nowhere."""

import pytest

from kicker import Address
from tests.machine.watches.remote import Remote, sh
from tests.unit.probes.feed import NEVER

pytestmark = pytest.mark.on_debian('12', '13')

# `cable NAME` makes an interface with a carrier. NAME-peer is the other end.
PRELUDE = """
cable() { ip link add $1 up type veth peer name $1-peer; ip link set $1-peer up; }
"""


class Network:
    def __init__(self, machine):
        self._machine = machine
        self.remote = Remote(machine, ['unshare', '--net'])

    def __call__(self, script):
        argv = ['nsenter', f'--target={self.remote.pid}', '--net', 'sh', '-ec', PRELUDE + script]
        return self._machine.run(argv).stdout

    def watch(self, interface=None):
        return self.remote(Address(interface, period=NEVER))


@pytest.fixture
def net(machine):
    network = Network(machine)
    yield network
    assert network.remote.close() == ''


def test_an_interface_from_before_it_exists_until_it_is_gone(net):
    feed = net.watch('eth0')
    feed.until('not-ready', 'there is no interface eth0', interface='eth0', addresses=[])
    for script, reason, addresses in [
        ('ip link add eth0 type veth peer name eth1', 'eth0 is down', []),
        ('ip link set eth0 up', 'eth0 has no carrier', []),
        ('ip link set eth1 up', 'eth0 has no address', []),
        ('ip addr add 10.0.0.10/24 dev eth0', 'eth0 has 10.0.0.10', ['10.0.0.10']),
        (
            'ip addr add fd00::1/64 dev eth0; ip addr add 10.0.0.9/24 dev eth0 label eth0:1',
            'eth0 has 10.0.0.9, 10.0.0.10, fd00::1',
            ['10.0.0.9', '10.0.0.10', 'fd00::1'],
        ),
        ('ip link set eth1 down', 'eth0 has no carrier', []),
        ('ip link del eth0', 'there is no interface eth0', []),
    ]:
        net(script)
        assert feed.until(None, reason, addresses=addresses).ready == bool(addresses)


def test_only_lasting_addresses_count(net):
    net("""
        cable eth0; ip link property add eth0 altname uplink
        ip addr add 10.0.0.1 peer 10.0.0.2 dev eth0; ip addr add fd00::7/64 dev eth0-peer nodad
        sysctl -q net.ipv6.conf.eth0.use_tempaddr=2
        ip addr add fd01::1/64 dev eth0 mngtmpaddr nodad valid_lft 900 preferred_lft 900
    """)
    feed = net.watch('uplink')
    feed.until('ready', interface='uplink', addresses=['10.0.0.1', 'fd01::1'])
    net("""
        ip addr change fd01::1/64 dev eth0 mngtmpaddr nodad valid_lft 800 preferred_lft 800
        ip addr add 169.254.0.1/16 dev eth0; ip addr add fd02::1/64 dev eth0 nodad preferred_lft 0
        ip addr add fd00::7/64 dev eth0; ip addr add 192.0.2.1/32 dev eth0 scope host
        timeout 60 sh -c 'until ip addr show eth0 | grep -q dadfailed &&
            ip addr show eth0 -tentative | grep -q temporary; do sleep 0.1; done'
        sysctl -q net.ipv6.conf.eth0.dad_transmits=1000; ip addr add fd03::1/64 dev eth0
    """)
    feed.check()
    assert len(feed.changes) == 1
    net('ip addr change fd01::1/64 dev eth0 preferred_lft 0')
    feed.until('ready', addresses=['10.0.0.1'])


def test_the_default_route_is_followed(net):
    net("""
        cable eth2; cable eth1; cable eth0
        ip addr add 10.0.1.1/24 dev eth0; ip addr add 10.0.2.1/24 dev eth1
        ip addr add fd00::1/64 dev eth2 nodad; ip route add default dev eth1 table 100
    """)
    feed = net.watch()
    feed.until('not-ready', 'there is no default route', interface=None, addresses=[])
    for script, interface in [
        ('ip -6 route add default via fd00::2', 'eth2'),
        ('ip route add default via 10.0.2.2 metric 100', 'eth1'),
        ('ip route append default via 10.0.1.2 metric 100', 'eth0'),
        ('ip route add default via 10.0.2.2 metric 50', 'eth1'),
        ('ip route add default metric 9 nexthop via 10.0.2.2 nexthop via 10.0.1.2', 'eth0'),
        ('ip link set eth0 down', 'eth1'),
        ('ip addr flush eth1', 'eth2'),  # The kernel drops the routes without a word.
    ]:
        net(script)
        feed.until('ready', interface=interface)
    net('ip -6 route add unreachable default metric 1')
    feed.until('not-ready', 'there is no default route')


def test_a_route_that_goes_with_its_next_hop_is_seen_to_go(net):
    net("""
        sysctl -q net.ipv6.conf.default.disable_ipv6=1  # Its events would cause a probe too.
        ip link set lo up; cable eth0; ip addr add 10.0.1.1/24 dev eth0
        ip nexthop add id 1 via 10.0.1.2 dev eth0; ip route add default nhid 1
    """)
    feed = net.watch()
    feed.until('ready')
    net('ip nexthop del id 1')
    feed.until('not-ready', 'there is no default route')


def test_a_change_is_seen_when_the_kernel_has_dropped_its_event(machine, net):
    net('cable eth0; ip addr add 10.0.0.1/8 dev eth0')
    feed = net.watch('eth0')
    feed.until('ready')
    feed.check()
    sh(machine, f'kill -STOP {net.remote.pid}')
    try:
        dropped = net("""
            for n in $(seq 0 4999); do
                echo route add 10.1.$((n / 250)).$((n % 250)) dev eth0
            done | ip -batch -
            ip addr add 10.0.0.2/8 dev eth0
            awk 'NR > 1 { sum += $9 } END { print sum }' /proc/net/netlink
        """)
    finally:
        sh(machine, f'kill -CONT {net.remote.pid}')
    assert int(dropped) > 0
    feed.until('ready', addresses=['10.0.0.1', '10.0.0.2'])
