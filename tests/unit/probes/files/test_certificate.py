import datetime
import hashlib
import os
import ssl
import time

import pytest
import trustme
from asn1crypto import cms, x509
from cryptography.hazmat.primitives import serialization

from kicker import Certificate
from kicker._probes.files import certificate as certificate_probe
from kicker._probes.files import certificate_file, wall_clock
from kicker._probes.files.x509 import parse
from tests.unit.probes.feed import NEVER, eventually

DAY = 86400
UTC = datetime.timezone.utc
CA = trustme.CA()


def issue(name='db.test', *, starts=-DAY, ends=90 * DAY):
    """Return a certificate and its key. Its dates are in seconds from now."""
    now = datetime.datetime.now(UTC)
    start, end = (now + datetime.timedelta(seconds=each) for each in (starts, ends))
    leaf = CA.issue_cert(name, not_before=start, not_after=end)
    return leaf.cert_chain_pems[0].bytes(), leaf.private_key_pem.bytes()


def der(pem):
    return ssl.PEM_cert_to_DER_cert(pem.decode())


def fingerprints(*pems):
    return sorted(hashlib.sha256(der(pem)).hexdigest() for pem in pems)


def pkcs7(*pems):
    signed = {
        'version': 'v1',
        'digest_algorithms': [],
        'encap_content_info': {'content_type': 'data'},
        'certificates': [x509.Certificate.load(der(pem)) for pem in pems],
        'signer_infos': [],
    }
    return cms.ContentInfo({'content_type': 'signed_data', 'content': signed}).dump()


LEAF, KEY = issue()
ISSUER, _ = issue('issuer.test', ends=400 * DAY)
CHAIN = LEAF + ISSUER
DER_KEY = serialization.load_pem_private_key(KEY, None).private_bytes(
    serialization.Encoding.DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / 'x.pem'


@pytest.fixture
def read(start, path):
    def read(content, **options):
        path.write_bytes(content)
        return start(Certificate(path, **options)).until()

    return read


def test_the_reading_names_the_certificate_that_expires_first(read, path):
    end = datetime.datetime(2150, 3, 4, 5, 6, 7, tzinfo=UTC)
    first = CA.issue_cert('first.test', not_after=end).cert_chain_pems[0].bytes()
    reading = read(CA.cert_pem.bytes() + first)
    assert reading.ready
    assert reading.reason == f'{path}: first.test is valid until 2150-03-04 05:06 UTC'
    assert reading.data == {
        'validity': 'valid',
        'subject': 'first.test',
        'not_after': '2150-03-04T05:06:07+00:00',
        'fingerprints': fingerprints(CA.cert_pem.bytes(), first),
    }


FORMS = {
    'reversed': ISSUER + LEAF,
    'repeated': CHAIN + ISSUER,
    'key first': KEY + CHAIN,
    'key between': LEAF + KEY + ISSUER,
    'no newline between': LEAF.strip() + ISSUER.strip(),
    'no newline around the key': LEAF.strip() + KEY.strip() + ISSUER,
    'no newline before a bom': LEAF.strip() + b'\xef\xbb\xbf' + ISSUER,
    'crlf': CHAIN.replace(b'\n', b'\r\n'),
    'bom': b'\xef\xbb\xbf' + CHAIN,
    'two files with a bom': b'\xef\xbb\xbf' + LEAF + b'\xef\xbb\xbf' + ISSUER,
    'text around': b'Bag Attributes\n  name: caf\xe9\n' + LEAF + b'# issuer\n' + ISSUER + b'bye',
    'one commented out': b''.join(b'# ' + x for x in CA.cert_pem.bytes().splitlines(True)) + CHAIN,
    'a marker in a comment': b'# starts with -----BEGIN CERTIFICATE-----\n' + CHAIN,
    'indented': b'  ' + CHAIN.replace(b'\n', b' \n\t'),
    'trusted': CHAIN.replace(b' CERTIFICATE', b' TRUSTED CERTIFICATE'),
    'der': der(LEAF) + der(ISSUER),
    'der and a newline': der(LEAF) + der(ISSUER) + b'\n',
    'pkcs7': pkcs7(LEAF, ISSUER),
}


@pytest.mark.parametrize('form', FORMS)
def test_every_form_of_a_chain_reads_the_same(read, form):
    plain = read(CHAIN)
    assert plain.data['fingerprints'] == fingerprints(LEAF, ISSUER)
    assert read(FORMS[form]) == plain


def test_a_chain_that_is_being_rewritten_is_not_read_before_it_is_closed(
    start, monitor, path, monkeypatch
):
    monkeypatch.setattr(certificate_file, '_WRITE_GRACE', NEVER / 2)
    path.write_bytes(CHAIN)
    feed = start(Certificate(path, period=NEVER))
    feed.until('ready')
    with path.open('wb', buffering=0) as file:
        file.write(LEAF)
        eventually(lambda: monitor.call(lambda: feed.runner._schedule.hinted))
        assert monitor.call(feed.runner._due) - time.monotonic() > NEVER / 4
        file.write(CA.cert_pem.bytes())
    feed.until('ready', fingerprints=fingerprints(LEAF, CA.cert_pem.bytes()))
    assert len(feed.changes) == 2


NEITHER = 'it is neither PEM in ASCII or UTF-8, nor whole DER certificates'
BAD_BLOCK = 'a PEM block is cut short or damaged, or lacks its line breaks'
BAD = {
    'utf-16': (CHAIN.decode().encode('utf-16'), NEITHER),
    'one line': (CHAIN.replace(b'\n', b' '), BAD_BLOCK),
    'empty': (b'\n', 'it is empty'),
    'key': (KEY, 'it holds no certificate'),
    'request': (LEAF.replace(b'CERTIFICATE', b'CERTIFICATE REQUEST'), 'it holds no certificate'),
    'cut': (CHAIN[:-40], BAD_BLOCK),
    'cut in its first line': (LEAF + ISSUER[:20], BAD_BLOCK),
    'headless': (LEAF + ISSUER[5:], BAD_BLOCK),
    'line lost': (LEAF[:93] + LEAF[158:], 'certificate 1 is damaged'),
    'key as one': (KEY.replace(b'EC PRIVATE KEY', b'CERTIFICATE'), 'certificate 1 is damaged'),
    'der key': (DER_KEY, NEITHER),
    'cut der': (der(LEAF)[:-1], NEITHER),
    'text': (b'hello', NEITHER),
    'large': (LEAF.ljust(2 * 2**20 + 1), 'it is over 2 MiB'),
}


@pytest.mark.parametrize('form', BAD)
def test_a_bad_file_is_unknown_and_never_quoted(read, path, form):
    content, problem = BAD[form]
    reading = read(content)
    assert (reading.state, reading.reason) == ('unknown', f'cannot read {path}: {problem}')


def test_any_damaged_byte_gives_facts_or_a_plain_error():
    whole, problems = der(LEAF), set()
    for at in range(len(whole)):
        for flip in 0x01, 0x80:
            try:
                parse(whole[:at] + bytes([whole[at] ^ flip]) + whole[at + 1 :])
            except ValueError as error:
                problems.add(str(error))
    assert problems == {NEITHER}


def test_a_pipe_is_not_opened(start, path):
    os.mkfifo(path)
    start(Certificate(path)).until('unknown', 'not a regular file')


@pytest.mark.parametrize(
    ('dates', 'validity', 'words'),
    [
        ({'ends': 29 * DAY}, 'expiring', 'bad.test expires within 30 days, on 2'),
        ({'ends': -60}, 'expired', 'bad.test expired on 2'),
        ({'starts': DAY, 'ends': 500 * DAY}, 'not-yet-valid', 'bad.test is not valid before 2'),
    ],
)
def test_one_bad_certificate_spoils_the_chain(read, dates, validity, words):
    reading = read(CHAIN + issue('bad.test', **dates)[0])
    assert (reading.state, reading.data['validity']) == ('not-ready', validity)
    assert words in reading.reason


def test_it_wakes_at_each_moment_that_matters(start, monitor, path, mocker):
    clock = mocker.patch.object(certificate_probe, 'time').time
    clock.return_value = time.time()
    path.write_bytes(issue(starts=DAY, ends=3 * DAY)[0])
    begin = parse(path.read_bytes())[0].not_before.timestamp()
    feed = start(Certificate(path, days=1, period=NEVER))
    for day, validity in enumerate(['valid', 'expiring', 'expired']):
        moment = begin + day * DAY
        clock.return_value = moment - 100
        feed.check()
        due = monitor.call(lambda: feed.runner._due() - feed.runner._schedule.began)
        assert due == pytest.approx(100)
        clock.return_value = moment - 0.05
        assert feed.check().data['validity'] != validity
        clock.return_value = moment
        feed.until(validity=validity)


def test_a_renewal_is_a_change_however_it_is_put_in_place(start, path, tmp_path):
    feed = start(Certificate(path, period=NEVER))
    feed.until('not-ready', 'does not exist', validity='missing')
    written, renamed, linked = (issue()[0] for _ in range(3))
    path.write_bytes(written)
    feed.until('ready', fingerprints=fingerprints(written))
    (tmp_path / 'new').write_bytes(renamed)
    (tmp_path / 'new').rename(path)
    feed.until('ready', fingerprints=fingerprints(renamed))
    (tmp_path / 'cert2.pem').write_bytes(linked)
    (tmp_path / 'new').symlink_to('cert2.pem')
    (tmp_path / 'new').rename(path)
    feed.until('ready', fingerprints=fingerprints(linked))


def timers():
    """Return the kernel's description of each of this process's timers."""
    found = {}
    for fd in os.listdir('/proc/self/fd'):
        if os.path.realpath(f'/proc/self/fd/{fd}').endswith('[timerfd]'):
            with open(f'/proc/self/fdinfo/{fd}') as info:
                found[int(fd)] = info.read()
    return found


def test_a_jump_of_the_clock_is_seen_at_once(start, path, monkeypatch):
    """A test may not set the clock, so this checks the timer's flags and makes it expire."""
    path.write_bytes(LEAF)
    before = timers()
    feed = start(Certificate(path, period=NEVER))
    feed.until('ready')
    [(timer, description)] = timers().items() - before.items()
    assert 'clockid: 0\n' in description
    assert 'settime flags: 03\n' in description
    ctypes = wall_clock.ctypes
    for jump, validity in (70 * DAY, 'expiring'), (0, 'valid'):
        clock = type('Clock', (), {'time': lambda jump=jump: time.time() + jump})
        monkeypatch.setattr(certificate_probe, 'time', clock)
        ctypes.CDLL(None).timerfd_settime(timer, 0, (ctypes.c_long * 4)(0, 0, 0, 1), None)
        feed.until(validity=validity)


def test_pem_text_in_place_of_a_path_is_not_quoted():
    with pytest.raises(ValueError, match=r'must name a file, and not be PEM text$'):
        Certificate(KEY.decode())
