"""Every kind that looks up a name, when DNS is silent or has no such name."""

import pytest

from kicker import HTTP, TCP, KubeApi, KubeNode, KubeNodes, Reading
from tests.unit.probes import servers
from tests.unit.probes.feed import DEADLINE, NEVER, eventually
from tests.unit.probes.kubernetes.fake_kubernetes import write_kubeconfig

SILENT = Reading('unknown', 'cannot look up db.test: temporary failure in name resolution')
KINDS = ['tcp', 'listening', 'http', 'urls', 'api', 'node', 'nodes']


@pytest.fixture
def define(tmp_path):
    def define(kind, port=1, timeout=0.2):
        options, url = {'timeout': timeout, 'period': NEVER}, f'http://db.test:{port}'
        config = write_kubeconfig(tmp_path / 'conf', url)
        return {
            'tcp': TCP(f'db.test:{port}', **options),
            'listening': TCP(f'db.test:{port}', connect=False, **options),
            'http': HTTP(url, **options),
            'urls': HTTP([url, *(f'http://db{n}.test' for n in range(4))], **options),
            'api': KubeApi(config, **options),
            'node': KubeNode(config, **options),
            'nodes': KubeNodes(config, **options),
        }[kind]

    return define


@pytest.mark.parametrize('kind', KINDS)
def test_a_lookup_that_hangs_reads_the_same_as_one_that_gives_up(start, dns, define, kind):
    feed = start(define(kind))
    assert feed.until('unknown', 'cannot look up') == SILENT
    assert feed.check() == SILENT  # This one waits for the first lookup's thread.
    dns.give_up()
    assert feed.check() == SILENT
    assert 'not-ready' not in [reading.state for reading in feed.readings]


@pytest.mark.parametrize('kind', [kind for kind in KINDS if kind != 'urls'])
def test_a_name_that_does_not_exist_is_unknown(start, dns, define, kind):
    dns.names['db.test'] = []
    reading = start(define(kind, timeout=DEADLINE)).until()
    assert reading == Reading('unknown', 'cannot look up db.test: name or service not known')


@pytest.mark.parametrize(('kind', 'reason'), [('http', 'did not answer'), ('api', 'not serving')])
def test_a_silent_server_is_not_ready_once_dns_is_back(start, serve, dns, define, kind, reason):
    feed = start(define(kind, serve(servers.hang).address.partition(':')[2]))
    feed.until('unknown', 'cannot look up')
    dns.names['db.test'] = ['127.0.0.1']
    dns.give_up()
    eventually(lambda: feed.check().state == 'not-ready')
    assert reason in feed.readings[-1].reason


@pytest.mark.parametrize('order', [1, -1])
@pytest.mark.parametrize('reason', ['connection refused', 'did not answer'])
def test_a_server_that_was_asked_decides_among_several(start, serve, dns, closed, order, reason):
    address = closed if 'refused' in reason else serve(servers.hang).address
    feed = start(HTTP(['http://db.test', f'http://{address}'][::order], timeout=0.4, period=NEVER))
    first = feed.until('not-ready', reason)
    dns.give_up()
    assert feed.check() == first


def test_a_url_that_answers_is_ready_while_another_is_looked_up(start, serve, dns):
    assert start(HTTP(['http://db.test', serve(servers.ok).url], timeout=DEADLINE)).until().ready


def test_lookups_that_leave_no_thread_to_read_the_ca_read_the_same(start, dns, ca, tmp_path):
    (tmp_path / 'ca').write_text(ca.pem)
    urls = [f'https://db{n}.test' for n in ('', 1, 2)]
    feed = start(HTTP(urls, ca=tmp_path / 'ca', timeout=0.3, period=0.01))
    eventually(lambda: len(dns.hanging) == 3)
    assert [feed.check(), feed.check()] == [SILENT, SILENT]


def test_a_redirect_to_a_name_that_hangs_is_unknown(start, serve, dns):
    server = serve(lambda request: servers.redirect('http://db.test/'))
    assert start(HTTP(server.url, follow_redirects=True, timeout=0.2)).until('unknown') == SILENT
