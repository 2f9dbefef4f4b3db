"""Which certificates of a file count."""

import itertools
import subprocess
import time

import pytest

from kicker import Certificate
from kicker._probes.files import chains, x509
from tests.unit.probes.feed import NEVER
from tests.unit.probes.pki import Party

OLD, ROOT, MIDDLE, LEAF = Party('old'), Party('root'), Party('middle'), Party('leaf', ca=False)
PEMS = {
    'leaf': LEAF.by(MIDDLE, ends=90),
    'leaf-expired': LEAF.by(MIDDLE, ends=-1),
    'middle': MIDDLE.by(ROOT),
    'middle-expired': MIDDLE.by(ROOT, ends=-1),
    'middle-future': MIDDLE.by(ROOT, starts=1, ends=900),
    'middle-namesake': Party('middle').by(ROOT),
    'middle-by-old': MIDDLE.by(OLD),
    'direct': LEAF.by(ROOT, ends=90),
    'root': ROOT.by(),
    'root-expired': ROOT.by(ends=-1),
    'root-rotated': Party('root').by(),
    'cross': ROOT.by(OLD),
    'cross-expired': ROOT.by(OLD, ends=-1),
    'cross-expiring': ROOT.by(OLD, ends=5),
    'old-expired': OLD.by(ends=-2),
    'old-by-root': OLD.by(ROOT, ends=-1),
}


def pem(names):
    return b''.join(PEMS[name] for name in names.split())


@pytest.fixture
def read(start, tmp_path, monkeypatch):
    monkeypatch.setenv('SSL_CERT_FILE', f'{tmp_path}/store')

    def read(names, trusted='', **options):
        (tmp_path / 'store').write_bytes(pem(trusted))
        (tmp_path / 'chain').write_bytes(pem(names))
        return start(Certificate(tmp_path / 'chain', period=NEVER, **options)).until()

    return read


@pytest.mark.parametrize(
    ('names', 'blamed'),
    [
        ('leaf middle cross-expired', None),
        ('leaf middle cross-expiring', None),
        ('leaf middle cross-expired old-expired', None),
        ('leaf middle cross old-expired', None),
        ('leaf middle old-expired', None),
        ('leaf middle root-expired', None),
        ('leaf middle-expired middle', None),
        ('leaf middle-future middle', None),
        ('leaf-expired middle cross-expired', 'leaf'),
        ('leaf middle-expired cross', 'middle'),
        ('leaf middle-expired root', 'middle'),
        ('leaf middle-future', 'middle'),
        ('leaf middle-expired middle-namesake', 'middle'),
    ],
)
def test_a_chain_reads_as_openssl_verifies_it(read, tmp_path, names, blamed):
    reading = read(names, trusted='root')
    assert (reading.ready, reading.data['subject']) == (not blamed, blamed or 'leaf')
    verify = ['openssl', 'verify', '-CAfile', 'store', '-untrusted', 'chain', 'chain']
    verdict = subprocess.run(verify, cwd=tmp_path, capture_output=True, check=False)
    assert reading.ready == (verdict.returncode == 0)


@pytest.mark.parametrize(
    ('names', 'ready'),
    [
        ('leaf middle cross-expired root', True),
        ('leaf middle cross-expired', False),  # Nothing tells it from an intermediate.
        ('leaf middle root-expired', False),
        ('leaf leaf-expired middle', False),
        ('leaf middle cross old-by-root', False),
        # Bundles.
        ('middle cross-expired root', True),
        ('root cross-expired old-expired', True),
        ('root-expired root-rotated', True),
        ('middle root-expired root-rotated', False),
        ('root old-expired', False),
        ('cross old-by-root', False),
    ],
)
def test_a_file_whose_root_no_client_here_knows(read, names, ready):
    assert read(names).ready == ready


def test_the_order_makes_no_difference():
    found, now = x509.parse(pem('leaf middle cross-expired root old-expired')), time.time()
    for order in itertools.permutations(found):
        assert [each.subject for each in chains.needed(order, [], now)] == [
            'leaf',
            'middle',
            'root',
        ]


def test_the_clients_authorities_may_be_named(read, tmp_path):
    names, ca = 'leaf middle cross-expired', tmp_path / 'ca'
    assert read(names, ca=ca).reason == f'cannot read {ca}: no such file or directory'
    ca.write_text('junk')
    assert read(names, ca=ca).reason == f'cannot use {ca}: it holds no PEM certificate'
    ca.write_bytes(PEMS['root'])
    assert read(names, ca=ca).ready
    assert read(names, ca=PEMS['root'].decode()).ready
    assert not read(names, trusted='root', ca=PEMS['root-rotated'].decode()).ready


@pytest.mark.parametrize('named', [False, True], ids=['system', 'ca'])
@pytest.mark.parametrize(
    ('names', 'trusted', 'blamed'),
    [
        ('direct', 'root-expired', 'root'),
        ('direct', 'root-expired root', None),
        ('direct', 'root old-expired', None),
        ('leaf middle', 'root-expired', 'root'),
        ('leaf middle root', 'root-expired', 'root'),
        ('leaf', 'middle root-expired', 'root'),
        ('leaf middle-expired', 'middle root', None),
        ('leaf middle-expired middle-by-old', 'root', 'middle'),
        ('leaf middle cross', 'old-expired', 'old'),
        ('leaf middle cross', 'old-expired root', None),
        ('middle', 'root-expired', 'root'),
    ],
)
def test_the_clients_copy_of_the_root_counts(read, tmp_path, names, trusted, blamed, named):
    (ca := tmp_path / 'ca').write_bytes(pem(trusted))
    reading = read(names, ca=ca) if named else read(names, trusted=trusted)
    assert (reading.ready, reading.data['subject']) == (not blamed, blamed or 'leaf')
    verify = ['openssl', 'verify', '-CAfile', 'ca', '-untrusted', 'chain', 'chain']
    verdict = subprocess.run(verify, cwd=tmp_path, capture_output=True, check=False)
    assert reading.ready == (verdict.returncode == 0)


@pytest.mark.parametrize('names', ['direct', 'root', 'leaf middle'])
def test_a_ca_that_is_of_no_use_is_never_passed_over(read, tmp_path, names):
    assert read(names, ca=tmp_path / 'ca').reason.endswith('ca: no such file or directory')
    damaged = '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n'
    for text in '-----BEGIN x', damaged, ROOT.key_pem.decode():
        reading = read(names, ca=text)
        assert reading.state == 'unknown'
        assert reading.reason == 'cannot use ca: it holds no PEM certificate'
