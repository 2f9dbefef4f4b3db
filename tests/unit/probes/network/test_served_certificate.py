"""`Certificate` with an address."""

import contextlib
import socket
import ssl
import threading

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from kicker import Certificate, Reading
from kicker._probes.files.x509 import parse
from kicker._watches.specs import from_spec, to_spec
from kicker._watchfile.parser import parse_watches
from tests.unit.probes.feed import DEADLINE, NEVER, eventually
from tests.unit.probes.pki import Party

ROOT, MIDDLE, SITE = Party('root'), Party('middle'), Party('site.test', ca=False)
CHAIN = SITE.by(MIDDLE, ends=90) + MIDDLE.by(ROOT)
RENEWED = SITE.by(MIDDLE, ends=180) + MIDDLE.by(ROOT)


def fingerprints(pem):
    return sorted(each.fingerprint for each in parse(pem))


class Server:
    """Hands each connection to `talk`, and keeps what went wrong."""

    def __init__(self, talk):
        self.talk, self.connections, self.ends = talk, 0, []
        self.listener = socket.create_server(('127.0.0.1', 0))
        self.port = self.listener.getsockname()[1]
        self.address = f'127.0.0.1:{self.port}'
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while connection := self.listener.accept()[0]:
                self.connections += 1
                with connection:
                    connection.settimeout(DEADLINE)
                    try:
                        self.ends.append(self.talk(connection))
                    except OSError as error:
                        self.ends.append(error)


@pytest.fixture
def run():
    servers = []
    yield lambda talk: servers.append(Server(talk)) or servers[-1]
    for server in servers:
        server.listener.shutdown(socket.SHUT_RDWR)
        server.listener.close()


@pytest.fixture
def settings(tmp_path):
    def settings(*pairs):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        for party, chain in pairs or [(SITE, CHAIN)]:
            (tmp_path / 'loaded').write_bytes(chain + party.key_pem)
            context.load_cert_chain(tmp_path / 'loaded')
        return context

    return settings


def speak(context):
    def talk(connection):
        with context.wrap_socket(connection, server_side=True, suppress_ragged_eofs=False) as tls:
            return tls.recv(1)

    return talk


def test_the_chain_reads_as_in_a_file_and_the_server_sees_a_clean_end(
    start, run, settings, tmp_path
):
    server = run(speak(settings()))
    (tmp_path / 'chain').write_bytes(CHAIN)
    served = start(Certificate(server.address)).until('ready', f'{server.address}: site.test is')
    assert served.data == start(Certificate(tmp_path / 'chain')).until().data
    eventually(lambda: server.ends)
    assert server.ends == [b'']


def test_an_expired_intermediate_that_is_served(start, run, settings):
    server = run(speak(settings((SITE, SITE.by(MIDDLE) + MIDDLE.by(ROOT, ends=-1)))))
    start(Certificate(server.address)).until('not-ready', validity='expired', subject='middle')


@pytest.mark.parametrize('version', [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_server_that_demands_a_certificate(start, run, settings, version):
    context = settings()
    context.maximum_version, context.verify_mode = version, ssl.CERT_REQUIRED
    context.load_verify_locations(cadata=ROOT.by().decode())
    server = run(speak(context))
    reading = start(Certificate(server.address)).until()
    assert (reading.ready, reading.data['fingerprints']) == (True, fingerprints(CHAIN))
    eventually(lambda: server.ends)
    assert isinstance(server.ends[0], ssl.SSLError)


def test_a_renewal_is_stale_until_the_server_loads_it(start, run, settings, tmp_path):
    server, file = run(speak(settings())), tmp_path / 'chain'
    feed = start(Certificate(server.address, same_as=file, period=NEVER))
    feed.until('not-ready', 'does not exist', validity='missing')
    file.write_bytes(CHAIN)
    feed.until('ready', stale=False)
    file.write_bytes(RENEWED)
    reason = f'{server.address} sends another certificate than the one in {file}'
    feed.until('not-ready', reason, stale=True, fingerprints=fingerprints(CHAIN))
    server.talk = speak(settings((SITE, RENEWED)))
    feed.until('ready', stale=False, fingerprints=fingerprints(RENEWED))


OLD = Party('old')
PEMS = {
    'leaf': SITE.by(MIDDLE, ends=90),
    'new-leaf': SITE.by(MIDDLE, ends=180),
    'other-site': Party('other.test', ca=False).by(MIDDLE),
    'middle': MIDDLE.by(ROOT),
    'new-middle': MIDDLE.by(ROOT, ends=900),
    'middle-by-old': MIDDLE.by(OLD),
    'root': ROOT.by(),
    'new-root': ROOT.by(ends=900),
    'cross': ROOT.by(OLD),
}


@pytest.mark.parametrize(
    ('on_disk', 'sent', 'trusted', 'stale'),
    [
        ('leaf middle', 'leaf', 'root', 'chain'),
        ('leaf middle', 'leaf', 'middle root', 'chain'),
        ('leaf new-middle', 'leaf middle', 'root', 'chain'),
        ('leaf middle cross', 'leaf middle', 'other-site', 'chain'),
        ('new-leaf leaf middle', 'leaf middle', 'root', 'certificate'),
        ('new-leaf leaf middle', 'new-leaf middle', 'root', None),
        ('other-site leaf middle', 'leaf middle', 'root', None),
        ('root middle leaf', 'leaf middle', 'other-site', None),
        ('leaf middle new-root', 'leaf middle root', 'root', None),
        ('leaf middle cross', 'leaf middle', 'root', None),
        ('leaf', 'leaf middle root', 'root', None),
        ('leaf middle', 'leaf new-middle', 'root', None),
        ('leaf middle cross', 'leaf middle-by-old', 'root', None),
        ('leaf middle new-middle', 'leaf middle new-middle', 'root', None),
    ],
)
def test_the_chain_must_be_the_files_too(
    start, run, settings, tmp_path, on_disk, sent, trusted, stale
):
    def pem(names):
        return b''.join(PEMS[name] for name in names.split())

    server = run(speak(settings((SITE, pem(sent)))))
    (file := tmp_path / 'chain').write_bytes(pem(on_disk))
    reading = start(Certificate(server.address, same_as=file, ca=pem(trusted).decode())).until()
    assert (reading.ready, reading.data['stale']) == (not stale, bool(stale))
    assert not stale or f'sends another {stale} than' in reading.reason


def test_a_wake_up_brings_no_burst_of_handshakes(start, monitor, run, settings):
    server = run(speak(settings((SITE, SITE.by(MIDDLE, ends=1)))))
    feed = start(Certificate(server.address))
    feed.until('not-ready', validity='expiring')

    def gap():
        schedule = feed.runner._schedule
        schedule._woken_at = schedule.began
        return feed.runner._due() - schedule.began

    assert monitor.call(gap) == pytest.approx(1)


def test_the_name_that_is_asked_for(start, run, settings, tmp_path, dns):
    context, names = settings(), []
    context.sni_callback = lambda _, name, __: names.append(name)
    server, file = run(speak(context)), tmp_path / 'chain'
    file.write_bytes(CHAIN)
    dns.names['host.test'] = ['127.0.0.1']
    for host, options in (
        ('127.0.0.1', {}),
        ('127.0.0.1', {'same_as': file}),
        ('host.test', {'same_as': file}),
        ('host.test', {'server_name': 'other.test'}),
    ):
        assert start(Certificate(f'{host}:{server.port}', **options)).until().ready
    assert names == [None, 'site.test', 'host.test', 'other.test']


def test_a_server_with_two_kinds_of_key_matches_either_file(start, run, settings, tmp_path):
    other = Party('site.test', ca=False, key=rsa.generate_private_key(65537, 2048))
    pairs = (SITE, CHAIN), (other, other.by(MIDDLE))
    both, one = run(speak(settings(*pairs))), run(speak(settings()))
    for number, (_, chain) in enumerate(pairs):
        (file := tmp_path / f'{number}.pem').write_bytes(chain)
        assert start(Certificate(both.address, same_as=file)).until().ready
    assert start(Certificate(one.address, same_as=file)).until().data['stale']


def test_postgresql_is_asked_for_tls_on_any_port(start, run, settings):
    tls = speak(settings())

    def talk(connection):
        if connection.recv(8) == bytes.fromhex('0000000804d2162f'):
            connection.sendall(b'S')
            tls(connection)

    server = run(talk)
    feed = start(Certificate(server.address))
    assert feed.until().ready
    assert feed.check().ready
    assert server.connections == 3


@pytest.mark.parametrize(
    ('greeting', 'connections'),
    [(b'E\0\0\0\x0a5.5.5-MariaDB', 1), (b'SSH-2.0\r\n', 1), (b'HTTP/1.1 400 X\r\n\r\n', 3)],
)
def test_a_server_that_would_ban_a_client_is_left_alone(start, run, greeting, connections):
    server = run(lambda connection: (connection.recv(4096), connection.sendall(greeting)))
    feed = start(Certificate(server.address))
    wanted = Reading('unknown', f'{server.address} answered with something other than TLS')
    assert [feed.until(), feed.check(), feed.check()] == [wanted] * 3
    assert server.connections == 1 if connections == 1 else server.connections >= connections


def test_a_server_that_is_not_there_is_not_ready(start, run, closed):
    gone = {'validity': 'unreachable'}
    start(Certificate(closed)).until('not-ready', 'connection refused', **gone)
    start(Certificate(run(lambda _: None).address)).until('not-ready', 'connection closed', **gone)
    with socket.create_server(('127.0.0.1', 0)) as frozen:
        watch = Certificate(f'127.0.0.1:{frozen.getsockname()[1]}', timeout=0.1)
        start(watch).until('not-ready', 'did not answer within 0.1 s', **gone)


@pytest.mark.parametrize(('period', 'wanted'), [(None, 300), (30, 30), (300, 300)])
def test_a_server_has_a_longer_period_which_a_spec_keeps(period, wanted):
    watch = Certificate('[::1]:443', period=period)
    assert (watch.period, from_spec(to_spec(watch))) == (wanted, watch)


def test_a_watch_file_can_say_it():
    text = 'tls: {certificate: "127.0.0.1:443", same-as: /a.pem, server-name: a.test}'
    wanted = Certificate('127.0.0.1:443', same_as='/a.pem', server_name='a.test')
    assert parse_watches(text) == {'tls': wanted}


@pytest.mark.parametrize(
    ('source', 'options', 'message'),
    [
        ('server.pem', {}, 'must be an absolute path, or an address like 127.0.0.1:443$'),
        ('https://me:hush@h', {}, 'or an address like 127.0.0.1:443$'),
        ('a..b:443', {}, 'or an address'),
        ('/a', {'same_as': '/b'}, 'same_as needs an address'),
        ('/a', {'server_name': 'h'}, 'server_name needs an address'),
        ('h:1', {'same_as': SITE.key_pem.decode()}, 'and not be PEM text$'),
        ('h:1', {'server_name': 'h:1'}, 'with no port'),
    ],
    ids=range(7),
)
def test_bad_definitions(source, options, message):
    with pytest.raises(ValueError, match=message):
        Certificate(source, **options)
