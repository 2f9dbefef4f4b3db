"""Small servers on loopback, well behaved or not."""

import contextlib
import json
import select
import socket
import threading
from http.client import parse_headers
from typing import NamedTuple


class Request(NamedTuple):
    target: str
    headers: object
    connection: socket.socket
    closing: threading.Event


class Server:
    """Calls `handler` with each request, and sends what it returns. None closes the connection."""

    def __init__(self, handler, *, path=None, tls=None):
        self.handler = handler
        self.tls = tls
        self.requests = []
        self.connections = []
        self.errors = []
        self._closing = threading.Event()
        self._listener = socket.socket(socket.AF_UNIX if path else socket.AF_INET)
        self._listener.bind(str(path) if path else ('127.0.0.1', 0))
        self._listener.listen(64)
        if not path:
            self.address = f'127.0.0.1:{self._listener.getsockname()[1]}'
            self.url = f'{"https" if tls else "http"}://{self.address}'
        threading.Thread(target=self._accept, daemon=True).start()

    def drop_connections(self):
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                # SSLSocket.shutdown turns TLS off first, so its thread could read ciphertext.
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def close(self):
        self._closing.set()
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.drop_connections()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                if self.tls:
                    options = {'server_side': True, 'do_handshake_on_connect': False}
                    connection = self.tls.wrap_socket(connection, **options)
                self.connections.append(connection)
                threading.Thread(target=self._serve, args=[connection], daemon=True).start()

    def _serve(self, connection):
        try:
            with connection, connection.makefile('rb') as file:
                while line := file.readline():
                    target = line.split()[1].decode()
                    request = Request(target, parse_headers(file), connection, self._closing)
                    self.requests.append(request)
                    if (answer := self.handler(request)) is None:
                        return
                    connection.sendall(answer)
        except OSError:
            pass
        except Exception as error:
            if not self._closing.is_set():
                self.errors.append(error)


def was_left(connection):
    """Say whether the client has closed its end."""
    poll = select.poll()
    try:
        poll.register(connection, select.POLLRDHUP)
    except ValueError:  # The server has seen that, and closed its own.
        return True
    return bool(poll.poll(0))


def reply(body=b'', status=200):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return b'HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%s' % (status, len(body), body)


def redirect(location, status=302):
    head = f'HTTP/1.1 {status} X\r\nLocation: {location}\r\nContent-Length: 0\r\n\r\n'
    return head.encode()


def ok(request):
    return reply(b'ok')


def hang(request):
    request.closing.wait()


def hang_up(request):
    return None


def _drip(request, opening):
    request.connection.sendall(opening)
    while not request.closing.wait(0.01):
        request.connection.sendall(b' ')


def drip_head(request):
    _drip(request, b'HTTP/1.1 200 OK\r\nX-Slow: ')


def drip_body(request):
    _drip(request, b'HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\n')


def not_http(request):
    return b'\x00\xff\x1b[31mSSH-2.0\r\n'


def not_json(request):
    return reply(b'<html>')


def wrong_shape(request):
    return reply([1])


def too_deep(request):
    return reply(b'[' * 200_000)


def endless(request):
    request.connection.sendall(b'HTTP/1.1 200 OK\r\n\r\n')
    while True:
        request.connection.sendall(b' ' * 65536)


def negative_chunk(request):
    request.connection.sendall(b'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n-1\r\n')
    request.closing.wait()
