"""One request to each server, on a new connection. Each raises unless the answer is right."""

import contextlib
import smtplib
import socket

import psycopg2
import pymysql

_HOST = '127.0.0.1'
_TIMEOUT = 30
_MQTT_CONNECT = b'\x10\x0c\x00\x04MQTT\x04\x02\x00\x3c\x00\x00'
_MQTT_PUBLISH_AND_LEAVE = b'\x30\x05\x00\x01thi\xe0\x00'


def _ask(port: int, request: bytes, expected: bytes, farewell: bytes = b'') -> None:
    with socket.create_connection((_HOST, port), _TIMEOUT) as server:
        server.sendall(request)
        if expected not in (answer := server.recv(65536)):
            raise ConnectionError(f'port {port} answered {answer[:40]!r}')
        server.sendall(farewell)


def get(port: int, path: str = '/') -> None:
    _ask(port, f'GET {path} HTTP/1.0\r\n\r\n'.encode(), b' 200 OK')


def _query(connection) -> None:
    with contextlib.closing(connection), connection.cursor() as cursor:
        cursor.execute('select 1')


def _postgresql() -> None:
    login = {'user': 'load', 'password': 'load', 'dbname': 'postgres', 'sslmode': 'disable'}
    _query(psycopg2.connect(host=_HOST, connect_timeout=_TIMEOUT, **login))


def _mariadb() -> None:
    _query(pymysql.connect(host=_HOST, user='load_user', password='load', read_timeout=_TIMEOUT))


def _postfix() -> None:
    with smtplib.SMTP(_HOST, 25, 'localhost', _TIMEOUT) as server:
        server.sendmail('root@localhost', 'root@localhost', 'Subject: hello\r\n\r\nHello.')


# Each server's request, and the seconds between two from its steady client.
CLIENTS = {
    'nginx': (lambda: get(80), 0.1),
    'apache2': (lambda: get(8080), 0.1),
    'haproxy': (lambda: get(8081), 0.1),
    'gunicorn': (lambda: get(8000), 0.1),
    'redis': (lambda: _ask(6379, b'INCR requests\r\n', b':'), 0.1),
    'memcached': (lambda: _ask(11211, b'set key 0 0 2\r\nhi\r\n', b'STORED'), 0.1),
    'mosquitto': (lambda: _ask(1883, _MQTT_CONNECT, b' \2\0\0', _MQTT_PUBLISH_AND_LEAVE), 0.1),
    'mariadb': (_mariadb, 0.2),
    'postgresql': (_postgresql, 1.0),
    'postfix': (_postfix, 2.0),
}
