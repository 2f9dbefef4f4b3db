import pathlib
import socket
import ssl
import tempfile

import pytest
import trustme

from kicker import _tasks
from tests.unit.probes.fake_dns import FakeDns
from tests.unit.probes.monitor_thread import MonitorThread
from tests.unit.probes.servers import Server


@pytest.fixture
def sockets():
    """A folder with a path short enough for Unix sockets."""
    with tempfile.TemporaryDirectory() as folder:
        yield pathlib.Path(folder)


@pytest.fixture
def monitor(sockets, monkeypatch, caplog):
    monkeypatch.setenv('DBUS_SYSTEM_BUS_ADDRESS', f'unix:path={sockets}/bus')
    monkeypatch.setattr(_tasks, '_logged_bugs', set())
    monitor = MonitorThread()
    yield monitor
    monitor.close()
    assert not monitor.end_loop()
    records = [*caplog.get_records('call'), *caplog.records]
    assert not [record.exc_info for record in records if record.exc_info]


@pytest.fixture
def start(monitor):
    return monitor.start


@pytest.fixture
def serve():
    servers = []

    def serve(handler, **options):
        servers.append(Server(handler, **options))
        return servers[-1]

    yield serve
    for server in servers:
        server.close()
        assert not server.errors


@pytest.fixture
def closed():
    """An address that refuses connections, and that nothing else can take meanwhile."""
    with socket.socket() as holder:
        holder.bind(('127.0.0.1', 0))
        yield f'127.0.0.1:{holder.getsockname()[1]}'


@pytest.fixture
def dns(monkeypatch):
    dns = FakeDns()
    monkeypatch.setattr(socket, 'getaddrinfo', dns.getaddrinfo)
    yield dns
    dns.give_up()


class Authority:
    def __init__(self):
        self._ca = trustme.CA()
        self.pem = self._ca.cert_pem.bytes().decode()

    def server(self, name='127.0.0.1', *, clients=None, **dates):
        settings = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._ca.issue_cert(name, **dates).configure_cert(settings)
        if clients:
            settings.load_verify_locations(cadata=clients.pem)
            settings.verify_mode = ssl.CERT_REQUIRED
        return settings

    def client(self, name):
        """Return a certificate and its key."""
        leaf = self._ca.issue_cert('client.test', common_name=name)
        return leaf.cert_chain_pems[0].bytes().decode(), leaf.private_key_pem.bytes().decode()


@pytest.fixture(scope='session')
def ca():
    return Authority()


@pytest.fixture(scope='session')
def other_ca():
    return Authority()
