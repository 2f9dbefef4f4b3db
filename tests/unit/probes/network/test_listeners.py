"""`TCP`, and what it learns from the kernel."""

import contextlib
import errno
import select
import socket

import pytest

from kicker import TCP, Reading
from kicker._probes.network import listeners, sock_diag, sockets
from tests.unit.probes.feed import DEADLINE, NEVER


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


def was_reached(server):
    """Whether anything came before a connection that is made now."""
    server.settimeout(DEADLINE)
    with socket.create_connection(server.getsockname()[:2]) as own, server.accept()[0] as first:
        return first.getpeername() != own.getsockname()


@pytest.mark.parametrize('host', ['127.0.0.1', '127.8.9.10', '0.0.0.0', 'localhost', 'me.test'])
def test_by_default_a_listener_of_this_machine_gets_no_packet(start, listen, dns, mocker, host):
    dns.names |= {'localhost': ['::1', '127.0.0.1'], 'me.test': ['127.0.1.1']}
    connect = mocker.spy(sockets, 'connect')
    server, port = listen('0.0.0.0')
    feed = start(TCP(f'{host}:{port}', period=NEVER))
    assert feed.until() == Reading('ready', f'{host}:{port} accepts connections')
    assert not connect.called
    server.close()
    assert feed.check().state == 'not-ready'


def test_a_connection_is_made_when_asked_for(start, listen):
    server, port = listen('127.0.0.1')
    assert start(TCP(f'127.0.0.1:{port}', connect=True, period=NEVER)).until().ready
    assert was_reached(server)


@pytest.mark.parametrize(
    ('module', 'name', 'answer'),
    [
        pytest.param(listeners, '_is_local', {'return_value': False}, id='another machine'),
        pytest.param(sock_diag, 'bindings', {'return_value': []}, id='forwarded'),
        pytest.param(sock_diag, '_open', {'side_effect': OSError()}, id='no sock_diag'),
    ],
)
def test_a_server_that_the_kernel_does_not_list_reads_the_same_and_accepts_nothing(
    start, listen, mocker, module, name, answer
):
    server, port = listen('127.0.0.1')
    feed = start(TCP(f'127.0.0.1:{port}', period=NEVER))
    listed = feed.until('ready')
    mocker.patch.object(module, name, **answer)
    connect = mocker.spy(sockets, 'connect')
    assert feed.check() == listed
    assert connect.called
    # A stall of 200 ms lets one handshake finish, but not every one.
    for _ in range(5):
        if not was_reached(server):
            return
        server.accept()[0].close()
        feed.check()
    pytest.fail('every probe reached the server')


def test_a_full_backlog_is_not_ready_unless_only_listening_counts(start, read, listen):
    server, port = listen('127.0.0.1')
    server.listen(0)
    with socket.create_connection(('127.0.0.1', port)):
        assert select.select([server], [], [], DEADLINE)[0]
        feed = start(TCP(f'127.0.0.1:{port}', period=NEVER, timeout=0.2))
        assert feed.until().reason.endswith('did not answer within 0.2 s')
        assert read(f'127.0.0.1:{port}').ready
        server.accept()[0].close()
        assert feed.check().ready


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
        for connect in None, False, True:
            reading = start(TCP(f'{host}:{port}', connect=connect, period=NEVER)).until()
            assert reading.state == state, (host, connect)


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


def test_a_kernel_without_ipv6(read, listen, tmp_path, monkeypatch):
    monkeypatch.setattr(listeners, '_IPV6_ADDRESSES', tmp_path / 'none')
    _, port = listen('127.0.0.1')
    assert read(f'127.0.0.1:{port}').ready
    reason = 'cannot see the ports of ::1: it is not an address of this machine'
    assert read(f'[::1]:{port}') == Reading('unknown', reason)


def test_a_kernel_that_cannot_be_asked_is_unknown(read, closed, mocker):
    mocker.patch.object(sock_diag, '_open', side_effect=OSError(errno.ENOENT, 'No such table'))
    assert read(closed) == Reading('unknown', f'cannot probe {closed}: no such table')
