"""The secrets that servers write to the journal."""

import pytest

from kicker._secrets import redact_lines, redact_settings

HIDDEN = [
    'cannot reach amqp://app:hunter2@mq:5672/vhost',
    'connecting with host=db password=hunter2 sslmode=require',
    "connecting with password='hunter2 hunter2' to db",
    'password="hunter2 and the line was cut at hunter2',
    'password=hunter2&hunter2',
    "password=it'shunter2",
    'PGPASSWORD=hunter2 psql',
    'Server=db;Uid=sa;Pwd=hunter2;',
    'admin_password = hunter2',
    'ssl.keystore.password = hunter2',
    "config['password'] = 'hunter2'",
    '{:password=>"hunter2"}',
    "{password => 'hunter2'}",
    'AWS_SECRET_ACCESS_KEY=hunter2',
    'secret_key_base: hunter2',
    'X-Vault-Token: hunter2',
    'Authorization: Bearer hunter2',
    'authorization=Basic hunter2',
    'refused bearer hunter2',
    'Set-Cookie: id=hunter2; Path=/',
    '{"user": "app", "password": "hunter2 \\" hunter2"}',
    '{"passwordHash" : "hunter2"}',
    '{"auth":"hunter2"}',
    '{"tokens": ["hunter2", "hunter2"]}',
    '{"msg": "got {\\"password\\":\\"hunter2 hunter2\\"}"}',
    "{'password': b'hunter2'}",
    'running server --password hunter2 --verbose',
    'running server -token "hunter2 hunter2"',
    "Command '['server', '--db-password', 'hunter2']' returned 1",
    'mysqldump -u root -phunter2 app',
    'redis-cli -h db -a hunter2 ping',
    'mongosh -u root -p hunter2 --quiet',
    'ldapsearch -x -w hunter2',
    'etcdctl --user root:hunter2 endpoint health',
    'curl -uadmin:hunter2 http://db/',
    'curl -u admin:hunter2 http://db/',
    "STATEMENT:  ALTER ROLE app PASSWORD 'hunter2''hunter2';",
    "CREATE USER app IDENTIFIED BY 'hunter2'",
    ">>> 'requirepass hunter2 x'",
    'A temporary password is generated for root@localhost: hunter2',
    'Unseal Key 1: hunter2',
    'Password for admin: hunter2',
    'password : hunter2',
    'password = my hunter2 phrase',
    'bindpw hunter2',
    'erl -setcookie hunter2 -name a',
    '[{password,<<"hunter2">>}]',
    'sshpass -p hunter2 ssh host',
    '<adminPassword>hunter2</adminPassword>',
    'cannot open app:hunter2@tcp(db:3306)/app',
    'expired: eyJhbGciOiJIUzI1NiJ9.hunter2.hunter2',
    'bad key -----BEGIN RSA PRIVATE KEY-----\\nhunter2',
    'nginx: [emerg] unknown directive "password=hunter2" in /etc/nginx/nginx.conf:1',
]
SHOWN = [
    'FATAL:  password authentication failed for user "app"',
    'nginx: [emerg] "proxy_pass" directive is not allowed here in /etc/nginx/nginx.conf:3',
    'nginx: [emerg] bind() to 0.0.0.0:80 failed (98: Address already in use)',
    'nginx.service: Main process exited, code=killed, status=9/KILL',
    "nginx.service: Failed with result 'exit-code'.",
    'KeyError: port',
    'unexpected token near line 3',
    'cannot load certificate key "/etc/ssl/site.key"',
    'running server --no-password --verbose',
    'author=me keyspace=users mapping=on',
]


@pytest.mark.parametrize('line', HIDDEN)
def test_a_secret_is_masked(line):
    masked = redact_settings(line)

    assert 'hunter2' not in masked
    assert '***' in masked
    assert masked[:5] == line[:5]


@pytest.mark.parametrize('line', SHOWN)
def test_an_ordinary_line_is_left_alone(line):
    assert redact_settings(line) == line


def test_what_follows_a_secret_is_kept():
    line = 'unknown directive "password=hunter2" in /etc/nginx/nginx.conf:1'
    assert redact_settings(line) == line.replace('hunter2', '***')


def test_a_key_is_masked_to_its_last_line():
    lines = ['Stopping', 'Ab+/' * 16, 'Ab+/' * 16, 'Ab+/', '-----END PRIVATE KEY-----', 'Stopping']
    assert list(redact_lines(lines)) == ['Stopping', '***', '***', '***', *lines[-2:]]
