"""What a reboot does to Address. The machine tier changes real interfaces and routes."""

import shutil
import socket
from ipaddress import ip_address

import pytest

from kicker import Address
from kicker._probes.network import address, netlink
from tests.unit.probes.feed import NEVER

BOTH = ['10.0.0.5', 'fd00::5']


def test_the_real_loopback_has_its_address(start):
    assert start(Address('lo')).until('ready', interface='lo').data['addresses'][0] == '127.0.0.1'
    start(Address('no-such-0')).until('not-ready', 'there is no interface no-such-0')


@pytest.mark.parametrize('name', ['10.0.0.1', 'fd00::1', 'eth0:1', 'eth*', 'a b', '..', 'x' * 128])
def test_what_is_no_interface(name):
    with pytest.raises(ValueError, match='is not the name of an interface'):
        Address(name)


@pytest.fixture
def kernel(monkeypatch):
    """Sets the interface of the default route, and its addresses."""

    def kernel(addresses, name='eth0'):
        routes = {socket.AF_INET: [netlink.DefaultRoute(0, 2)] if addresses else []}
        monkeypatch.setattr(netlink, 'links', lambda: [netlink.Link(2, name, [], True, True)])
        monkeypatch.setattr(netlink, 'default_routes', lambda family: routes.get(family, []))
        monkeypatch.setattr(netlink, 'lasting_addresses', lambda _: {*map(ip_address, addresses)})

    return kernel


@pytest.fixture
def restart(start, kernel, tmp_path, monkeypatch):
    """Starts a new daemon's watch, after one that saw both addresses."""
    monkeypatch.setenv('STATE_DIRECTORY', f'{tmp_path}/state')
    monkeypatch.setenv('RUNTIME_DIRECTORY', f'{tmp_path}/run')
    kernel(BOTH)
    first = start(Address(period=NEVER))
    assert first.until().data == {'interface': 'eth0', 'addresses': BOTH}
    first.stop()

    def restart(*, reboot):
        if reboot:
            shutil.rmtree(tmp_path / 'run')
        return start(Address(period=NEVER))

    return restart


def test_the_steps_of_a_boot_are_unknown(restart, kernel):
    kernel([])
    feed = restart(reboot=True)
    for step in ([],), (['10.9.9.9'], 'backup0'), (BOTH[:1],), (['10.0.0.6'],):
        kernel(*step)
        assert feed.check().state == 'unknown'
    kernel(BOTH)
    assert feed.check().ready
    kernel(BOTH[:1])
    assert feed.check().data['addresses'] == BOTH[:1]


@pytest.mark.parametrize(
    ('reboot', 'addresses'), [(True, ['10.0.0.6', 'fd00::5']), (False, BOTH[:1])]
)
def test_a_real_change_is_the_first_reading(restart, kernel, reboot, addresses):
    kernel(addresses)
    assert restart(reboot=reboot).until().data == {'interface': 'eth0', 'addresses': addresses}


def test_an_address_that_does_not_come_back_is_given_up(restart, kernel, monkeypatch):
    monkeypatch.setattr(address, '_BOOT_GRACE', 0.5)
    kernel(BOTH[:1])
    restart(reboot=True).until('ready', addresses=BOTH[:1])


def test_a_table_that_changed_while_it_was_read_is_read_again(start, kernel, monkeypatch):
    kernel(BOTH)
    answers = iter([[], netlink.links()])  # The first lacks the link of the route.
    monkeypatch.setattr(netlink, 'links', lambda: next(answers))
    assert start(Address(period=NEVER)).until().data['addresses'] == BOTH


def test_too_many_addresses_are_refused(start, kernel):
    kernel([f'fd00::{n:x}' for n in range(1001)])
    start(Address()).until('unknown', 'eth0 has over 1000 addresses')
