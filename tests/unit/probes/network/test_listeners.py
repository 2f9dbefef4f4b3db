"""`TCP(connect=False)`."""

import contextlib
import errno
import pathlib
import select
import socket

import pytest

from kicker import TCP, Reading
from kicker._probes.network import listeners
from tests.unit.probes.feed import NEVER


def has_ipv6():
    with contextlib.suppress(OSError), socket.create_server(('::1', 0), family=socket.AF_INET6):
        return True
    return False


needs_ipv6 = pytest.mark.skipif(not has_ipv6(), reason='the loopback interface has no IPv6')


@pytest.fixture
def listen():
    with contextlib.ExitStack() as cleanup:

        def reserve_port():
            """On every address, or another process could be listening on one of the others."""
            holder = socket.socket(socket.AF_INET6 if has_ipv6() else socket.AF_INET)
            cleanup.enter_context(holder).bind(('', 0))
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            return holder.getsockname()[1]

        def listen(host, *, v6only=False):
            family = socket.AF_INET6 if ':' in host else socket.AF_INET
            server = cleanup.enter_context(socket.socket(family))
            server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            if family == socket.AF_INET6:
                server.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, v6only)
            server.bind((host, reserve_port()))
            server.listen()
            return server, server.getsockname()[1]

        yield listen


@pytest.fixture
def read(start):
    return lambda address: start(TCP(address, connect=False, period=NEVER)).until()


@pytest.fixture
def tables(tmp_path, monkeypatch):
    """A /proc/net that starts empty."""
    monkeypatch.setattr(listeners, '_FOLDER', str(tmp_path))
    return tmp_path


def test_a_port_is_followed_without_a_connection(start, listen):
    server, port = listen('127.0.0.1')
    feed = start(TCP(f'127.0.0.1:{port}', connect=False, period=NEVER))
    assert feed.until() == Reading('ready', f'127.0.0.1:{port} is listening')
    assert not select.select([server], [], [], 0)[0]
    with socket.create_connection(('127.0.0.1', port)), server.accept()[0]:
        server.close()  # The accepted connection still holds the port.
        assert feed.check() == Reading('not-ready', f'nothing listens on 127.0.0.1:{port}')


def test_a_port_that_is_only_bound_is_not_ready(read, closed):
    assert read(closed).state == 'not-ready'


@needs_ipv6
@pytest.mark.parametrize(
    ('bound', 'v6only', 'served'),
    [
        ('127.0.0.1', False, '127.0.0.1 0.0.0.0 [::ffff:127.0.0.1]'),
        ('127.0.0.2', False, '127.0.0.2'),
        ('0.0.0.0', False, '127.0.0.1 127.0.0.2 0.0.0.0 [::ffff:127.0.0.1]'),
        ('::ffff:127.0.0.1', False, '127.0.0.1 0.0.0.0 [::ffff:127.0.0.1]'),
        ('::ffff:0.0.0.0', False, '127.0.0.1 127.0.0.2 0.0.0.0 [::ffff:127.0.0.1]'),
        ('::1', False, '[::1] [::]'),
        ('::', True, '[::1] [::]'),
        ('::', False, '127.0.0.1 127.0.0.2 0.0.0.0 [::ffff:127.0.0.1] [::1] [::]'),
    ],
)
def test_the_reading_agrees_with_a_connection(start, read, listen, bound, v6only, served):
    _, port = listen(bound, v6only=v6only)
    for host in ('127.0.0.1', '127.0.0.2', '0.0.0.0', '[::ffff:127.0.0.1]', '[::1]', '[::]'):
        state = 'ready' if host in served.split() else 'not-ready'
        connected = start(TCP(f'{host}:{port}', period=NEVER)).until()
        assert (read(f'{host}:{port}').state, connected.state) == (state, state), host


def test_any_address_of_a_name_will_do(read, listen, dns):
    dns.names |= {'localhost': ['::1', '127.0.0.1'], 'other.test': ['127.0.0.2']}
    _, port = listen('127.0.0.1')
    assert read(f'localhost:{port}').ready
    assert read(f'other.test:{port}').state == 'not-ready'


@pytest.mark.parametrize(
    ('call', 'code'), [('bind', errno.EADDRNOTAVAIL), ('connect', errno.ENETUNREACH)]
)
def test_an_address_of_another_machine_is_unknown(read, listen, mocker, call, code):
    _, port = listen('0.0.0.0')
    mocker.patch.object(socket.socket, call, side_effect=OSError(code, 'not local'))
    reason = 'cannot see the ports of 127.0.0.2: it is not an address of this machine'
    assert read(f'127.0.0.2:{port}') == Reading('unknown', reason)


@needs_ipv6
def test_a_privileged_port_is_taken_for_dual_stack(read, listen, monkeypatch):
    _, port = listen('::')
    bind = socket.socket.bind

    def bind_unprivileged(self, address):
        if address[1]:
            raise PermissionError(errno.EACCES, 'Permission denied')
        bind(self, address)

    monkeypatch.setattr(socket.socket, 'bind', bind_unprivileged)
    assert read(f'127.0.0.1:{port}').ready


def test_a_kernel_without_ipv6(read, listen, tables, closed):
    _, port = listen('127.0.0.1')
    (tables / 'tcp').write_text(pathlib.Path('/proc/net/tcp').read_text())
    assert read(f'127.0.0.1:{port}').ready
    assert read(closed).state == 'not-ready'
    reason = 'cannot see the ports of ::1: it is not an address of this machine'
    assert read(f'[::1]:{port}') == Reading('unknown', reason)


def test_the_table_is_read_no_further_than_its_listeners(read, tables):
    rows = ['sl local_address rem_address st', '0: 0:0001 0:0001 01', '1: 00000000:0001 0:0 0A']
    (tables / 'tcp').write_text('\n'.join(rows))
    assert read('127.0.0.1:1').state == 'not-ready'
    (tables / 'tcp').write_text('\n'.join(rows[::2]))
    assert read('127.0.0.1:1').ready


def test_a_table_that_cannot_be_read_is_unknown(read, tables, closed):
    reason = f'cannot read {tables}/tcp: no such file or directory'
    assert read(closed) == Reading('unknown', reason)
