import contextlib
import select
import socket
import uuid

import pytest

from kicker import UnixSocket
from tests.unit.probes.feed import DEADLINE, NEVER


@pytest.fixture
def bind():
    with contextlib.ExitStack() as stack:

        def bind(address, kind=socket.SOCK_STREAM):
            server = stack.enter_context(socket.socket(socket.AF_UNIX, kind))
            server.settimeout(DEADLINE)
            server.bind(str(address))
            return server

        yield bind


def test_a_server_from_start_to_crash(start, sockets, bind):
    path = sockets / 'run/s'
    feed = start(UnixSocket(path, period=NEVER))
    feed.until('not-ready', f'{path} does not exist')
    path.parent.mkdir()
    server = bind(path)
    feed.until('not-ready', f'nothing listens on {path}')
    server.listen()
    feed.until('ready', f'{path} accepts connections')
    server.close()
    assert feed.check().reason == f'nothing listens on {path}'
    path.unlink()
    feed.until('not-ready', 'does not exist')


@pytest.mark.parametrize('abstract', [False, True])
@pytest.mark.parametrize('kind', [socket.SOCK_STREAM, socket.SOCK_SEQPACKET, socket.SOCK_DGRAM])
def test_any_type_of_socket_will_do(start, sockets, bind, kind, abstract):
    name = f'@kicker-test-{uuid.uuid4()}' if abstract else f'{sockets}/s'
    server = bind(name.replace('@', '\0'), kind)
    if kind != socket.SOCK_DGRAM:
        server.listen()
    feed = start(UnixSocket(name, period=NEVER))
    assert feed.until().ready
    assert not select.select([server], [], [], 0)[0]  # So systemd would start nothing.
    server.close()
    reading = feed.check()
    assert (reading.state, reading.reason) == ('not-ready', f'nothing listens on {name}')


def test_a_connection_is_made_when_asked_for(start, sockets, bind):
    (server := bind(sockets / 's')).listen()
    assert start(UnixSocket(sockets / 's', connect=True, period=NEVER)).until().ready
    with server.accept()[0] as connection:
        assert connection.recv(1) == b''


def test_the_file_decides_and_not_the_name_that_a_server_bound(start, sockets, bind):
    path = sockets / 's'
    bind(path).listen()
    (sockets / 'link').symlink_to('s')
    feed = start(UnixSocket(sockets / 'link', period=NEVER))
    assert feed.until().ready
    path.unlink()
    assert feed.check().reason.endswith('does not exist')
    bind(path).close()
    assert feed.check().reason.startswith('nothing listens')
    bind(sockets / 'new').listen()
    (sockets / 'new').rename(path)
    assert feed.check().ready


def test_a_path_may_be_longer_than_an_address(start, sockets, bind):
    bind(sockets / 's').listen()
    (folder := sockets / ('x' * 200)).mkdir()
    (sockets / 's').rename(folder / 's')
    assert start(UnixSocket(folder / 's')).until().ready


def test_a_backlog_that_stays_full_is_not_ready(start, sockets, bind):
    server = bind(sockets / 's')
    server.listen(0)
    with socket.socket(socket.AF_UNIX) as waiting:
        waiting.connect(f'{sockets}/s')
        start(hasty := UnixSocket(sockets / 's', period=NEVER, timeout=0.5)).until(
            'not-ready', f'the backlog of {hasty.path} is full'
        )
        patient = start(UnixSocket(sockets / 's', period=NEVER, timeout=DEADLINE))
        server.accept()[0].close()
        assert patient.until().ready


def test_another_kind_of_file_is_named_as_such(start, sockets):
    (sockets / 'file').touch()
    (sockets / 'loop').symlink_to('loop')
    for path in sockets, sockets / 'file':
        start(UnixSocket(path)).until('not-ready', f'{path} is not a socket')
    start(UnixSocket(sockets / 'loop')).until('unknown', 'levels of symbolic links')
