import asyncio
import base64
import contextlib
import errno
import os
import socket
import ssl
import threading
import types
from datetime import datetime

import pytest

from kicker import HTTP, TCP, File, Reading
from kicker._probes.http.race import first_answer
from kicker._threads import Threads
from tests.unit.probes import servers
from tests.unit.probes.feed import DEADLINE, NEVER, eventually
from tests.unit.probes.servers import ok, reply


def test_tcp_follows_a_port(start, serve, closed):
    start(TCP(serve(ok).address)).until('ready', 'accepts connections')
    start(TCP(closed)).until('not-ready', f'cannot connect to {closed}: connection refused')


def test_tcp_gives_up_on_a_port_that_does_not_answer(start):
    with socket.create_server(('127.0.0.1', 0), backlog=0) as full:
        host, port = full.getsockname()
        with socket.create_connection((host, port)):
            start(TCP(f'{host}:{port}', timeout=0.05)).until('not-ready', 'within 0.05 s')


@pytest.mark.parametrize(
    ('status', 'wanted', 'state'),
    [
        (204, None, 'ready'),
        (302, None, 'not-ready'),
        (503, None, 'not-ready'),
        (401, 401, 'ready'),
    ],
)
def test_the_status_decides(start, serve, status, wanted, state):
    server = serve(lambda request: reply(status=status))
    assert start(HTTP(server.url, status=wanted)).until().state == state


@pytest.mark.parametrize('answer', [reply(status=401), None], ids=['accepted', 'gone'])
def test_only_a_standing_refusal_slows_a_wait(start, serve, monitor, monkeypatch, answer):
    monkeypatch.setattr('kicker._probes.http.probe._REFUSED_GAP', NEVER)
    server = serve(lambda request: reply(status=403))
    feed = start(HTTP(server.url, status=[200, 401], period=NEVER))
    feed.until('not-ready', '403')
    server.handler = lambda request: answer
    feed.check()
    asked = len(server.requests)

    monitor.call(lambda: feed.runner.next_report(0.0, None) and None)

    eventually(lambda: len(server.requests) > asked)


def test_credentials_are_sent_and_never_shown_and_proxies_ignored(
    start, serve, closed, monkeypatch
):
    monkeypatch.setenv('http_proxy', f'http://{closed}')
    server = serve(ok)
    watches = [
        HTTP(f'{server.url}/é?t=hush', username='me', password='hu/sh', headers={'x-a': 'b'}),
        HTTP(f'http://me:hu%2Fsh@{server.address}/é?t=hush', headers={'X-A': 'b'}),
    ]
    for watch in watches:
        assert start(watch).until('ready').reason == f'{server.url}/é answers'
        request = server.requests[-1]
        assert request.target == '/%C3%A9?t=hush'
        assert request.headers['X-A'] == 'b'
        assert base64.b64decode(request.headers['Authorization'].split()[1]) == b'me:hu/sh'


def test_a_unix_socket(start, serve, sockets):
    feed = start(HTTP('http://localhost/health', socket=sockets / 's'))
    feed.until('not-ready', 'no such file')
    serve(ok, path=sockets / 's')
    assert feed.check().ready


def test_the_first_url_to_answer_wins(start, serve, closed):
    answering = serve(lambda request: reply({'from': request.target}))
    urls = [f'http://{closed}', serve(servers.hang).url, f'{answering.url}/third']
    start(HTTP(urls, fields=['from'], timeout=30)).until('ready', **{'from': '/third'})
    start(HTTP([urls[0], urls[0]])).until('not-ready', '(or 1 more): connection refused')


def test_patroni_changes_with_its_members_and_roles_but_not_their_order_or_lag(start, serve):
    members = [{'name': 'a', 'role': 'leader'}, {'name': 'b', 'role': 'replica', 'lag': 0}]
    server = serve(lambda request: reply({'members': members, 'scope': 'db'}))
    feed = start(HTTP(server.url, fields=['members[].name', 'members[].role'], period=NEVER))
    first = feed.until('ready', members=[members[0], {'name': 'b', 'role': 'replica'}])
    members[1]['lag'] = 7
    members.reverse()
    assert feed.check() == first
    members[0]['role'], members[1]['role'] = 'leader', 'replica'
    assert feed.check() != first


@pytest.mark.parametrize('value', [b'"%s"' % (b'x' * 70_000), b'[' * 500 + b']' * 500], ids=len)
def test_fields_too_large_for_a_reading_are_refused(start, serve, value):
    server = serve(lambda request: reply(b'{"a": %s}' % value))
    start(HTTP(server.url, fields=['a'])).until('unknown', 'do not fit in a reading')


def test_a_ca_may_rotate(start, serve, ca, other_ca, tmp_path):
    server = serve(ok, tls=ca.server())
    feed = start(HTTP(server.url, ca=tmp_path / 'ca', period=NEVER))
    feed.until('unknown', 'ca does not exist')
    (tmp_path / 'ca').write_text(ca.pem)
    assert feed.check().ready
    server.tls = other_ca.server()
    assert feed.check().reason.startswith(f'cannot trust {server.url}: ')
    start(HTTP(server.url, verify=False)).until('ready')
    (tmp_path / 'ca').write_text(other_ca.pem)
    assert feed.check().ready


def test_the_systems_authorities_may_rotate(start, serve, ca, other_ca, tmp_path, monkeypatch):
    monkeypatch.setenv('SSL_CERT_FILE', f'{tmp_path}/bundle')
    monkeypatch.setenv('SSL_CERT_DIR', f'{tmp_path}/absent')

    def trust(authority):
        (tmp_path / 'new').write_text(authority.pem)
        (tmp_path / 'new').replace(tmp_path / 'bundle')

    trust(ca)
    feed = start(HTTP(serve(ok, tls=ca.server()).url, period=NEVER))
    feed.until('ready')
    trust(other_ca)
    assert feed.check().reason.startswith('cannot trust')
    trust(ca)
    assert feed.check().ready


def test_a_refused_certificate_reads_the_same_if_the_server_hangs_up_before_the_request(
    start, serve, ca, other_ca, monkeypatch
):
    server = serve(ok, tls=ca.server(clients=ca))
    cert, key = other_ca.client('me')
    feed = start(HTTP(server.url, ca=ca.pem, cert=cert, key=key, period=NEVER))
    refused = feed.until('unknown', 'cannot speak TLS')
    send, late = ssl.SSLSocket.send, []

    def send_too_late(connection, data):
        late.append(data)
        eventually(lambda: server.connections[-1].fileno() == -1)
        while True:  # The first bytes may only draw the reset.
            send(connection, data)

    monkeypatch.setattr(ssl.SSLSocket, 'send', send_too_late)
    assert feed.check() == refused
    assert late


@pytest.mark.parametrize('kind', [TCP, HTTP])
def test_a_shortage_of_descriptors_is_not_blamed_on_the_source(start, serve, mocker, kind):
    server = serve(ok)
    feed = start(kind(server.url if kind is HTTP else server.address, period=NEVER))
    feed.until('ready')
    mocker.patch('socket.getaddrinfo', side_effect=OSError(errno.EMFILE, 'Too many open files'))
    reading = feed.check()
    assert (reading.state, reading.reason.endswith('too many open files')) == ('unknown', True)


def test_a_client_certificate(start, serve, ca, other_ca):
    server = serve(ok, tls=ca.server(clients=other_ca))
    cert, key = other_ca.client('me')
    start(HTTP(server.url, ca=ca.pem, cert=cert, key=key)).until('ready')
    assert not start(HTTP(server.url, ca=ca.pem)).until()
    wrong_key = ca.client('me')[1]
    start(HTTP(server.url, ca=ca.pem, cert=cert, key=wrong_key)).until('unknown', 'its own key')


def test_server_name_is_sent_and_verified(start, serve, ca):
    settings, names = ca.server('db.test'), []
    settings.sni_callback = lambda connection, name, context: names.append(name)
    server = serve(ok, tls=settings)
    assert start(HTTP(server.url, ca=ca.pem, server_name='db.test', period=NEVER)).until().ready
    assert start(HTTP(server.url, verify=False, server_name='x.test', period=NEVER)).until().ready
    assert names == ['db.test', 'x.test']
    assert server.requests[0].headers['Host'] == server.address
    for name in (None, 'x.test'):
        start(HTTP(server.url, ca=ca.pem, server_name=name)).until('unknown', 'cannot trust')


def test_a_ca_file_that_hangs_is_not_blamed_on_the_server(start, closed, tmp_path):
    os.mkfifo(tmp_path / 'ca')
    feed = start(HTTP(f'https://{closed}', ca=tmp_path / 'ca', timeout=0.05, period=NEVER))
    feed.until('unknown', 'cannot load the certificates')
    os.close(os.open(tmp_path / 'ca', os.O_RDWR))  # Lets the thread end.


def test_a_tls_handshake_that_hangs_ends_at_the_timeout(start):
    with socket.create_server(('127.0.0.1', 0)) as mute:
        url = f'https://127.0.0.1:{mute.getsockname()[1]}'
        start(HTTP(url, verify=False, timeout=0.05)).until('not-ready', 'within 0.05 s')


@pytest.mark.parametrize(('status', 'state'), [(200, 'ready'), (503, 'not-ready')])
def test_interim_answers_are_skipped(start, serve, status, state):
    interim = b'HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n'
    server = serve(lambda request: interim + reply({'a': 1}, status))
    reading = start(HTTP(server.url, fields=['a'])).until()
    assert (reading.state, reading.data) == (state, {'a': 1})


@pytest.mark.parametrize('fields', [[], ['a']])
def test_a_switch_of_protocols_is_the_final_answer(start, serve, fields):
    server = serve(lambda request: b'HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\n\r\n')
    upgrade = {'Connection': 'Upgrade', 'Upgrade': 'websocket'}
    start(HTTP(server.url, headers=upgrade, fields=fields)).until('not-ready', 'answered 101')
    start(HTTP(server.url, headers=upgrade, status=101)).until('ready')


@pytest.mark.parametrize('head', [b'HTTP/1.1 200 OK\n', b'HTTP/1.0 200 OK\r\nServer: sh\r\n'])
def test_an_answer_may_end_without_a_blank_line(start, serve, head):
    def answer(request):
        request.connection.sendall(head)
        request.connection.shutdown(socket.SHUT_WR)

    assert start(HTTP(serve(answer).url)).until().ready


def test_an_answer_may_have_large_headers(start, serve):
    server = serve(lambda request: b'HTTP/1.1 204 X\r\nSet-Cookie: %s\r\n\r\n' % (b'x' * 60_000))
    assert start(HTTP(server.url)).until().ready


@pytest.mark.parametrize(
    ('authority', 'header'),
    [('a' * 63 + ':8080',) * 2, ('é.test:80', 'xn--9ca.test'), ('[::1]:81',) * 2],
)
def test_the_host_header(start, serve, sockets, authority, header):
    server = serve(ok, path=sockets / 's')
    assert start(HTTP(f'http://{authority}', socket=sockets / 's')).until().ready
    assert server.requests[0].headers['Host'] == header


def test_a_probe_loads_its_tls_settings_once_for_all_its_urls(start, ca, closed, mocker):
    calls = mocker.spy(Threads, 'run')
    start(HTTP([f'https://{closed}'] * 16, ca=ca.pem, period=NEVER)).until('not-ready', 'refused')
    assert calls.call_count == 1


def test_hanging_urls_start_no_threads_and_hold_up_no_other_watch(start, tmp_path, mocker):
    healthy = start(File(tmp_path / 'f', period=NEVER))
    healthy.until('not-ready')
    started = mocker.spy(threading.Thread, 'start')
    mocker.patch('kicker._probes.http.race._HEAD_START', 0.001)
    with contextlib.ExitStack() as cleanup:
        mute = cleanup.enter_context(socket.create_server(('127.0.0.1', 0), backlog=512))
        mute.settimeout(DEADLINE)
        urls = [f'http://127.0.0.1:{mute.getsockname()[1]}/{n}' for n in range(16)]
        hung = [start(HTTP(urls, timeout=NEVER)) for _ in range(20)]
        for _ in range(len(hung) * len(urls)):
            cleanup.enter_context(mute.accept()[0])
        assert started.call_count == 0
        (tmp_path / 'f').touch()
        healthy.until('ready')
        assert not any(feed.readings for feed in hung)


def test_a_watch_of_many_urls_takes_one_place_in_the_queue_for_turns(mocker):
    async def main():
        answer, turn = asyncio.Event(), asyncio.Event()
        host = types.SimpleNamespace(timeout=0, take_turn=mocker.AsyncMock(side_effect=turn.wait))
        race = asyncio.create_task(first_answer(host, ['url'] * 16, lambda url: answer.wait()))
        for _ in range(200):  # With no head start, enough iterations to reach every URL.
            await asyncio.sleep(0)
        assert host.take_turn.call_count == 1
        answer.set()
        turn.set()
        assert await race

    asyncio.run(main())


def test_only_a_secret_in_a_query_is_masked():
    reading = Reading('not-ready', 'http://db.test/?keyspace=users&api_key=hush failed')
    assert reading.reason == 'http://db.test/?keyspace=users&api_key=*** failed'


@pytest.mark.parametrize(('year', 'why'), [(2001, 'has expired'), (2999, 'is not yet valid')])
def test_a_certificate_that_is_out_of_date_is_not_ready(start, serve, ca, other_ca, year, why):
    dates = {'not_before': datetime(year, 1, 1), 'not_after': datetime(year, 2, 1)}
    bad, good = serve(ok, tls=ca.server(**dates)), serve(ok, tls=ca.server())
    reading = start(HTTP(bad.url, ca=ca.pem)).until()
    assert reading == Reading('not-ready', f'cannot trust {bad.url}: certificate {why}')
    assert start(HTTP(bad.url, ca=other_ca.pem)).until().state == 'unknown'
    assert start(HTTP(bad.url, verify=False)).until().ready
    assert start(HTTP([bad.url, good.url], ca=ca.pem)).until().ready
