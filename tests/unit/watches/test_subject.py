"""Which changes of a definition leave what it watches the same."""

import pytest

from kicker import HTTP, Certificate, Command, Custom, File, Service
from kicker._watches.specs import to_spec
from kicker._watches.subject import subject_of

URL = 'https://127.0.0.1:8008/cluster'


def pem(text):
    return f'-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n'


def differs(make):
    return subject_of(to_spec(make('7'))) != subject_of(to_spec(make('8')))


@pytest.mark.parametrize(
    'make',
    [
        lambda x: HTTP(URL, username=f'u{x}', password=x),
        lambda x: HTTP(URL, **({'username': 'u', 'password': x} if x == '7' else {})),
        lambda x: HTTP(URL.replace('://', '://u:p@') if x == '7' else URL),
        lambda x: HTTP([URL, f'{URL}?api_key={x}']),
        lambda x: HTTP(URL, ca=pem(x), cert=f'/etc/{x}.pem', key=f'/etc/{x}.key'),
        lambda x: HTTP(URL, headers={'Authorization': f'Bearer {x}', 'X-Vault-Token': x}),
        lambda x: Command(
            ['psql'], env={'PGPASSWORD': x, 'PGUSER': x, 'REDISCLI_AUTH': x, 'MYSQL_PWD': x}
        ),
        lambda x: Command(['psql'], env={'DB_URL': f'postgres://u:{x}@db/app'}),
        lambda x: Command(['psql', f'host=db password={x}']),
        lambda x: Command(['mongosh', '--password', f'-a {x}', f'--username=u{x}']),
        lambda x: Command(['mongosh', '-p', x]),
        lambda x: Command(['mysqladmin', f'-p${x}', 'ping']),
        lambda x: Command(['redis-cli', '-a', x, 'ping']),
        lambda x: Command(['etcdctl', f'--user=root:{x}', '--cacert', f'/{x}.pem']),
        lambda x: Command(['etcdctl', '--cert', f'/{x}.pem', '--key', f'/{x}.key']),
        lambda x: Command(['curl', '-E', '/c.pem', f'--key=/{x}.key']),
        lambda x: Command(['check', '--client-cert', '/c.pem', '--key', f'/{x}.key']),
        lambda x: Command(['sh', '-c', f'curl -u a:{x} localhost | grep -q ok']),
        lambda x: Custom('probes:ping', password=x, tls={'ca': x, 'chain': [pem(x)]}),
        lambda x: Certificate('/a.pem', ca=pem(x)),
        lambda x: Service('db', period=int(x), timeout=int(x), threshold=int(x), stable=int(x)),
        lambda x: File('/a', wake_on=[f'/{x}'], jitter=int(x)),
    ],
)
def test_credentials_and_timing_are_no_part_of_it(make):
    assert make('7') != make('8')
    assert not differs(make)


@pytest.mark.parametrize(
    'make',
    [
        lambda x: HTTP(f'{URL}/{x}', username='u', password='p'),
        lambda x: HTTP(f'{URL}?token=t&level={x}'),
        lambda x: HTTP(URL, headers={'Host': x}),
        lambda x: HTTP(URL, fields=[f'key{x}']),
        lambda x: HTTP(URL, expect={'auth': x}),
        lambda x: Command(['psql', '--no-password', f'--port={x}']),
        lambda x: Command(['psql', '-p', x]),
        lambda x: Command(['psql', '--no-password', f'db{x}']),
        lambda x: Command(['redis-cli', '--no-auth-warning', f'role{x}']),
        lambda x: Command(['etcdctl', 'get', '--keys-only', f'/{x}']),
        lambda x: Command(['psql'], env={'PGDATA': f'/{x}'}),
        lambda x: Command(['openstack'], env={'OS_AUTH_URL': f'http://{x}'}),
        lambda x: Custom('probes:ping', keystone_url=x),
        lambda x: Custom('probes:ping', key=x),
        lambda x: Command(['kv', 'get', '--key', f'/{x}']),
        lambda x: Command(['kv', 'get', f'--key=/{x}']),
        lambda x: Command(['psql'], env={'PGPORT': x}),
        lambda x: Custom('probes:ping', password='p', host=x),
        lambda x: Certificate('/a.pem', days=int(x)),
        lambda x: File(f'/etc/password{x}'),
    ],
)
def test_where_it_looks_and_what_it_expects_are(make):
    assert differs(make)
