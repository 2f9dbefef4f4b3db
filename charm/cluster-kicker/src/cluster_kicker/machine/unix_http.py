"""Send one HTTP request over a Unix socket, for k8sd and snapd."""

from __future__ import annotations

import http.client
import socket


def request(
    path: str, method: str, target: str, body: str | None, timeout: float
) -> tuple[int, bytes]:
    """Return the status and the body. Raise `OSError` if there is no complete response."""
    connection = http.client.HTTPConnection('localhost')
    try:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(timeout)
        connection.sock.connect(path)
        connection.request(method, target, body, {'Content-Type': 'application/json'})
        response = connection.getresponse()
        return response.status, response.read()
    except http.client.HTTPException as error:
        raise ConnectionError(str(error)) from None
    finally:
        connection.close()
