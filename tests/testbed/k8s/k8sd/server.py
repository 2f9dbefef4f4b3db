"""HTTP in microcluster's envelope, on the control socket and on the cluster's TLS port."""

import dataclasses
import http.server
import json
import logging
import select
import socketserver
import ssl
import threading
from collections.abc import Callable
from typing import Any

from . import files
from .errors import EXPECTED, Error
from .node import Member

logger = logging.getLogger(__name__)


@dataclasses.dataclass
class Request:
    method: str
    path: str
    body: bytes
    trusted: bool  # From the control socket, or from a holder of the cluster's key.
    caller_gone: Callable[[], bool]
    after_reply: Callable[[], None] = lambda: None


Dispatch = Callable[[Request], Any]


def serve_control_socket(dispatch: Dispatch) -> None:
    files.SOCKET.unlink(missing_ok=True)
    server = _UnixServer(str(files.SOCKET), _Handler)
    files.SOCKET.chmod(0o660)
    _serve(server, dispatch)


def serve_cluster_port(node: Member, dispatch: Dispatch) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(files.CLUSTER_CERT, files.CLUSTER_KEY)
    context.load_verify_locations(files.CLUSTER_CERT)
    context.verify_mode = ssl.CERT_OPTIONAL  # A joining node has only its token.
    server = _TcpServer((node.ip, int(node.address.rpartition(':')[2])), _Handler)
    # Shake hands in each connection's own thread, so that a silent peer holds up no other.
    server.socket = context.wrap_socket(
        server.socket, server_side=True, do_handshake_on_connect=False
    )
    _serve(server, dispatch)


class _Server(socketserver.ThreadingMixIn, socketserver.BaseServer):
    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 128
    dispatch: Dispatch


class _UnixServer(_Server, socketserver.UnixStreamServer):
    pass


class _TcpServer(_Server, socketserver.TCPServer):
    pass


def _serve(server: _Server, dispatch: Dispatch) -> None:
    server.dispatch = dispatch
    # Nothing ever shuts a server down, so it need not wake to check.
    threading.Thread(target=server.serve_forever, args=[None], daemon=True).start()


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = 'HTTP/1.1'
    server: _Server

    def handle(self) -> None:
        try:
            super().handle()
        except OSError as error:
            logger.debug('connection lost: %s', error)

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _answer(self) -> None:
        remote = isinstance(self.connection, ssl.SSLSocket)
        request = Request(
            method=self.command,
            path=self.path.partition('?')[0],
            body=self.rfile.read(int(self.headers.get('Content-Length', 0))),
            trusted=not remote or bool(self.connection.getpeercert()),
            caller_gone=self._caller_gone,
        )
        try:
            self._reply(*self._outcome(request))
        finally:
            request.after_reply()

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _answer  # noqa: N815

    def _outcome(self, request: Request) -> tuple[int, dict[str, Any]]:
        try:
            metadata = self.server.dispatch(request)
        except Exception as error:
            if not isinstance(error, EXPECTED):
                logger.exception('bug in the k8sd stand-in')
            elif request.method != 'GET':
                logger.warning('%s %s: %s', request.method, request.path, error)
            status = error.status if isinstance(error, Error) else 500
            return status, {'type': 'error', 'error_code': status, 'error': str(error)}
        return 200, {'type': 'sync', 'status': 'Success', 'status_code': 200, 'metadata': metadata}

    def _reply(self, status: int, fields: dict[str, Any]) -> None:
        blank = {'type': '', 'status': '', 'status_code': 0, 'operation': '', 'error_code': 0}
        body = json.dumps({**blank, 'error': '', 'metadata': None, **fields}).encode() + b'\n'
        self.send_response(status)
        self.send_header('Content-Type', 'application/json')
        self.send_header('Content-Length', str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _caller_gone(self) -> bool:
        poll = select.poll()
        poll.register(self.connection, select.POLLRDHUP)
        return bool(poll.poll(0))
