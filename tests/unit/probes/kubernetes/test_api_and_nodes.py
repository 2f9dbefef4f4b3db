import contextlib
import os
import time
from datetime import datetime

import pytest

from kicker import KubeApi, KubeNode, KubeNodes
from kicker._probes.kubernetes import api_server, kubeconfig, nodes
from tests.unit.probes.feed import NEVER
from tests.unit.probes.kubernetes.fake_kubernetes import FakeApi, write_kubeconfig
from tests.unit.probes.servers import ok, reply


@pytest.fixture
def cluster(serve, ca, tmp_path):
    def cluster(handler, name='system:node:w1'):
        server = serve(handler, tls=ca.server(clients=ca))
        return server, write_kubeconfig(tmp_path / 'conf', server.url, ca, ca.client(name))

    return cluster


@pytest.fixture
def plain(serve, tmp_path):
    """A server without TLS, whose streams a test's own thread may write to."""
    return lambda api: write_kubeconfig(tmp_path / 'conf', serve(api).url)


@pytest.mark.parametrize(
    ('identity', 'name'), [('system:node:w1', 'w1'), ('admin', os.uname().nodename.lower())]
)
def test_a_node_is_named_by_the_certificate_or_the_host(start, cluster, identity, name):
    _, config = cluster(FakeApi(**{name: 'True'}), identity)
    start(KubeNode(config)).until('ready', f'node {name} is Ready', name=name, registered=True)


def test_changes_to_a_node_are_pushed(start, plain):
    api = FakeApi()
    feed = start(KubeNode(plain(api), name='n', period=NEVER))
    stream = api.next_stream()
    stream.send('ADDED', api.change('n', 'False'))
    stream.send('BOOKMARK', {'metadata': {'resourceVersion': '9'}})
    stream.send('MODIFIED', api.change('n', 'True'))
    stream.send('MODIFIED', api.change('n', 'Unknown'))
    stream.send('DELETED', api.change('n', 'True'))
    feed.until('ready')
    feed.until('not-ready', registered=False)
    phrases = 'is not registered, is not Ready, is Ready, has stopped reporting, is not registered'
    assert [r.reason for r in feed.readings] == [f'node n {p}' for p in phrases.split(', ')]
    assert len(api.lists) == 1


def test_an_expired_stream_is_replaced_and_nothing_is_missed(start, plain):
    api = FakeApi(a='True', b='True')
    feed = start(KubeNodes(plain(api), selector='role=w', minimum=2, period=NEVER))
    stream = api.next_stream()
    assert stream.query['labelSelector'] == api.lists[0]['labelSelector'] == 'role=w'
    api.change('b', 'False')
    stream.send('ERROR', {'code': 410, 'reason': 'Expired'})
    feed.until('not-ready', '1 of 2 nodes Ready, 2 needed', ready=['a'], not_ready=['b'])
    assert api.next_stream().query['resourceVersion'] == '2'
    assert len(feed.changes) == 2


def test_a_silent_stream_is_continued_on_a_new_connection_without_a_new_list(
    start, plain, monitor
):
    api = FakeApi(**{f'n{n}': 'True' for n in range(120)})
    feed = start(KubeNodes(plain(api), period=NEVER))
    feed.until('ready', '120 of 120')
    api.next_stream().send('MODIFIED', api.change('n0', 'False'))
    feed.until('ready', '119 of 120')
    unheard = api.change('n1', 'False')
    monitor.call(feed.runner.hint)  # A probe that is not a check, as its period would start.
    stream = api.next_stream()
    assert stream.query['resourceVersion'] == '2'
    stream.send('MODIFIED', unheard)
    feed.until('ready', not_ready=['n0', 'n1'])
    assert [query['limit'] for query in api.lists] == ['50', '50', '50', '1']
    api.change('n2', 'False')
    assert feed.check().data['not_ready'] == ['n0', 'n1', 'n2']


@pytest.mark.parametrize(
    ('status', 'body', 'state', 'reason', 'failed'),
    [
        (200, b'ok', 'ready', 'is ready', []),
        (
            500,
            b'[+]ping ok\n[-]etcd failed: x\n[-]etcd-readiness failed',
            'not-ready',
            'etcd',
            ['etcd'],
        ),
        (
            500,
            b'[-]poststarthook/rbac failed: x\n[-]shutdown failed',
            'not-ready',
            'not serving',
            [],
        ),
        (500, b'[-]etcd failed: x\n[-]informer-sync failed: x', 'not-ready', 'not serving', []),
        (401, b'', 'unknown', 'does not accept the credentials', None),
        (403, b'', 'unknown', 'does not allow', None),
    ],
)
def test_readyz(start, plain, status, body, state, reason, failed):
    feed = start(KubeApi(plain(lambda request: reply(body, status))))
    assert feed.until(state, reason).data.get('failed') == failed


def test_a_connection_is_kept_but_hides_neither_a_close_nor_a_death(start, cluster, ca, serve):
    unused, config = cluster(ok)
    peer = serve(ok, tls=ca.server(clients=ca))
    feed = start(KubeApi(config, server=peer.url, period=NEVER))
    feed.until('ready', peer.address)
    assert feed.check().ready
    assert (len(peer.connections), len(unused.connections)) == (1, 0)
    peer.drop_connections()
    assert feed.check().ready
    peer.close()
    assert feed.check().state == 'not-ready'


def test_certificates_may_rotate_in_the_files_that_a_kubeconfig_names(
    start, serve, ca, other_ca, tmp_path
):
    server = serve(ok, tls=ca.server(clients=ca))
    (tmp_path / 'me.pem').write_text(''.join(ca.client('me')))
    user = {'client-certificate': 'me.pem', 'client-key': 'me.pem'}
    feed = start(
        KubeApi(write_kubeconfig(tmp_path / 'conf', server.url, ca, **user), period=NEVER)
    )
    feed.until('ready')
    server.tls = ca.server(clients=other_ca)
    (tmp_path / 'me.pem').write_text(''.join(other_ca.client('me')))
    assert feed.check().ready
    assert len(server.connections) == 2


def test_a_kubeconfig_may_come_late_and_be_caught_half_written(
    start, serve, tmp_path, monkeypatch
):
    monkeypatch.setattr(api_server, '_REWRITE_GRACE', NEVER)  # The test sets the file's age.
    server, config = serve(ok), tmp_path / 'etc/conf'
    feed = start(KubeApi(config, period=NEVER))
    feed.until('unknown', f'{config} does not exist')
    config.parent.mkdir()
    write_kubeconfig(config, server.url, token='hush')
    feed.until('ready')
    assert server.requests[0].headers['Authorization'] == 'Bearer hush'
    config.write_text('users: [{token: "hush')
    assert feed.check().ready
    os.utime(config, (0, 0))
    assert 'hush' not in feed.until('unknown', 'it is not a kubeconfig').reason


@pytest.mark.parametrize('kind', [KubeApi, KubeNodes])
def test_tls_server_name_is_sent_and_verified(start, serve, ca, tmp_path, kind):
    settings, names = ca.server('kubernetes.default'), []
    settings.sni_callback = lambda connection, name, context: names.append(name)
    server = serve(ok if kind is KubeApi else FakeApi(a='True'), tls=settings)
    config = write_kubeconfig(tmp_path / 'conf', server.url, ca, server_name='kubernetes.default')
    feed = start(kind(config, period=NEVER))
    assert feed.until().ready
    assert set(names) == {'kubernetes.default'}
    write_kubeconfig(config, server.url, ca, server_name='other')
    assert feed.check().reason.startswith('cannot trust')


@pytest.mark.parametrize(('kind', 'state'), [(KubeApi, 'not-ready'), (KubeNodes, 'unknown')])
def test_an_expired_server_is_down_and_says_why(start, serve, ca, tmp_path, kind, state):
    expired = ca.server(not_before=datetime(2001, 1, 1), not_after=datetime(2002, 1, 1))
    server = serve(ok if kind is KubeApi else FakeApi(a='True'), tls=expired)
    feed = start(kind(write_kubeconfig(tmp_path / 'conf', server.url, ca), period=NEVER))
    feed.until(state, 'certificate has expired')
    server.tls = ca.server()
    feed.until('ready')


def test_tls_server_name_applies_to_another_server_too(start, serve, ca, tmp_path, closed):
    server = serve(ok, tls=ca.server('kubernetes'))
    config = write_kubeconfig(tmp_path / 'conf', f'https://{closed}', ca, server_name='kubernetes')
    assert start(KubeApi(config, server=server.url)).until().ready


def test_a_bad_tls_server_name_is_named(start, tmp_path, closed):
    config = write_kubeconfig(tmp_path / 'conf', f'https://{closed}', server_name='.a')
    start(KubeApi(config)).until('unknown', 'its tls-server-name is not a host name')


def test_files_saved_on_windows_read_the_same(ca, tmp_path):
    cert, key = ca.client('system:node:w1')
    files = {'client-certificate': cert, 'client-key': key, 'tokenFile': 'secret\n'}
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding='utf-8-sig', newline='\r\n')
    path = write_kubeconfig(tmp_path / 'conf', 'https://127.0.0.1:1', ca, **{n: n for n in files})
    access = kubeconfig.load(str(path))
    assert (access.node_name, access.authorization) == ('w1', 'Bearer secret')


@pytest.mark.parametrize('field', ['client-key', 'client-certificate'])
def test_a_key_given_in_place_of_its_file_is_not_shown(start, tmp_path, field):
    config = write_kubeconfig(tmp_path / 'conf', 'https://127.0.0.1:9', **{field: 'aHVzaA=='})
    reading = start(KubeApi(config)).until('unknown')
    assert reading.reason == f'the {field} that {config} names does not exist'


def test_a_certificate_that_is_refused_is_read_again_with_no_hook_to_ask(
    start, serve, ca, other_ca, tmp_path
):
    server = serve(ok, tls=ca.server(clients=ca))
    (tmp_path / 'me.pem').write_text(''.join(ca.client('me')))
    user = {'client-certificate': 'me.pem', 'client-key': 'me.pem'}
    feed = start(KubeApi(write_kubeconfig(tmp_path / 'conf', server.url, ca, **user), period=0.05))
    feed.until('ready')
    server.tls = ca.server(clients=other_ca)
    server.drop_connections()
    feed.until('unknown', 'cannot speak TLS')
    (tmp_path / 'me.pem').write_text(''.join(other_ca.client('me')))
    feed.until('ready')


@pytest.mark.parametrize('junk', [b'<html>', b'[]', b'{"type": 1}', b' ' * (2 << 20)], ids=len)
def test_a_stream_that_turns_to_junk_is_replaced(start, plain, junk):
    api = FakeApi(a='True')
    feed = start(KubeNodes(plain(api), period=NEVER))
    stream = api.next_stream()
    api.change('a', 'False')
    with contextlib.suppress(ConnectionError):
        stream.send_line(junk)
    feed.until('not-ready', not_ready=['a'])
    assert len(feed.changes) == 2


@pytest.mark.parametrize(
    ('count', 'reason'), [(300, 'narrow the selector'), (600, 'listed more than 500 nodes')]
)
def test_too_many_nodes_are_refused_and_not_listed_again_before_the_period(
    start, plain, monitor, monkeypatch, count, reason
):
    monkeypatch.setattr(nodes, '_MAX_NODES', 500)
    api = FakeApi(**{f'{n:0250}': 'True' for n in range(count)})
    feed = start(KubeNodes(plain(api), period=NEVER))
    feed.until('unknown', reason)
    feed.check()
    assert monitor.call(feed.runner._due) - time.monotonic() > NEVER / 2
    api.nodes = {'a': 'True'}
    assert feed.check().ready


def test_a_kubeconfig_that_hangs_is_not_blamed_on_the_server(start, plain, tmp_path):
    config = plain(ok)
    feed = start(KubeApi(config, timeout=0.2, period=NEVER))
    feed.until('ready')
    os.mkfifo(tmp_path / 'pipe')
    (tmp_path / 'pipe').replace(config)
    feed.until('unknown', f'cannot load {config} within 0.2 s')
    feed.stop()
    os.close(os.open(config, os.O_RDWR))  # Lets the thread end.
