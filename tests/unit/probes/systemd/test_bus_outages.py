"""A service's watch while D-Bus is away. The machine tier has the real bus."""

import contextlib
import socket

import pytest

from kicker import Service
from kicker._probes.systemd import shared_connection
from tests.unit.probes.feed import DEADLINE, NEVER
from tests.unit.probes.systemd.fake_systemd import FakeSystemd


@pytest.fixture
def bus(sockets):
    with contextlib.closing(FakeSystemd(sockets / 'bus')) as bus:
        yield bus


@pytest.fixture
def feed(start, bus):
    feed = start(Service('app', period=NEVER, timeout=NEVER))
    bus.accept()
    feed.until('ready')
    return feed


def test_a_short_outage_is_no_change_and_hides_none(bus, feed, monkeypatch):
    monkeypatch.setattr(shared_connection, '_GRACE', NEVER)
    bus.hang_up()
    bus.properties['ActiveState'] = 'failed'
    bus.accept()
    feed.until('not-ready', state='failed')
    assert len(feed.changes) == 2


def test_a_bus_that_accepts_again_but_says_nothing_is_unknown(bus, feed, monkeypatch):
    monkeypatch.setattr(shared_connection, '_GRACE', 0.3)
    monkeypatch.setattr('kicker._probes.systemd.bus._CALL_TIMEOUT', NEVER)
    bus.hang_up()
    feed.until('unknown', 'cannot ask systemd over D-Bus')
    bus.accept()
    feed.until('ready')


def test_a_bus_that_is_gone_is_unknown(bus, feed, monkeypatch):
    monkeypatch.setattr(shared_connection, '_GRACE', 0.3)
    bus.close()
    feed.until('unknown', 'cannot ask systemd over D-Bus: connection refused')


@pytest.mark.filterwarnings('error')  # Some versions of Python close it later, with a warning.
@pytest.mark.parametrize('answer', [b'', b'REJECTED\r\n', b'OK 1234\r\n'])
def test_a_connection_that_never_gets_going_is_closed(start, sockets, monkeypatch, answer):
    monkeypatch.setattr('kicker._probes.systemd.bus._CALL_TIMEOUT', 0.1)
    with socket.create_server(f'{sockets}/bus', family=socket.AF_UNIX) as listener:
        feed = start(Service('app', period=NEVER))
        with listener.accept()[0] as connection:
            connection.settimeout(DEADLINE)
            connection.sendall(answer)
            while connection.recv(4096):
                pass
        feed.until('unknown', 'cannot ask systemd over D-Bus')
