"""JSON over HTTPS, for the clients of Kubernetes, etcd and other nodes' k8sd."""

import contextlib
import http.client
import json
import ssl
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .errors import Error


def client_context(ca: Path, cert: Path, key: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False  # Each authority here signs for one cluster only.
    context.load_verify_locations(ca)
    context.load_cert_chain(cert, key)
    return context


@contextlib.contextmanager
def connect(
    address: str, context: ssl.SSLContext, timeout: float
) -> Iterator[http.client.HTTPSConnection]:
    connection = http.client.HTTPSConnection(address, context=context, timeout=timeout)
    with contextlib.closing(connection):
        connection.connect()
        yield connection


def send(
    connection: http.client.HTTPSConnection, method: str, path: str, body: Any = None
) -> http.client.HTTPResponse:
    """Send a request, and raise the server's error message if it is refused."""
    kind = 'application/merge-patch+json' if method == 'PATCH' else 'application/json'
    payload = None if body is None else json.dumps(body).encode()
    connection.request(method, path, payload, {'Content-Type': kind})
    response = connection.getresponse()
    if response.status < 300:
        return response
    text = response.read().decode(errors='replace')
    with contextlib.suppress(ValueError):
        refusal = json.loads(text)
        text = refusal.get('error') or refusal.get('message') or text
    raise Error(text, response.status)
