"""Join tokens: issued and spent on any control plane, presented by the joining node."""

import base64
import json
import secrets
import ssl
import time
from typing import Any

from . import files, https, members, pki
from .errors import EXPECTED, Deadline, Error
from .node import Member

_WORKER_MARK = 'm!!'


def issue(name: str, *, worker: bool, ttl: float) -> str:
    database = members.database()
    secret = None
    if not worker:  # A control plane's pending token is given out again.
        secret = next((t['secret'] for t in _pending(worker=False) if t['name'] == name), None)
    if not secret:
        secret = secrets.token_hex(20)
        record = {'secret': secret, 'name': name, 'worker': worker, 'expires': time.time() + ttl}
        database.put(f'tokens/{secret}', record)
    token = {
        'secret': secret,
        'fingerprint': pki.fingerprint(files.CLUSTER_CERT.read_text()),
        'join_addresses': [member.address for member in members.recorded(database)],
    }
    if worker:
        token |= {'token': '', '_': _WORKER_MARK}
    return base64.b64encode(json.dumps(token).encode()).decode()


def check(secret: str, name: str, *, worker: bool) -> None:
    if not any(t['secret'] == secret and t['name'] in ('', name) for t in _pending(worker=worker)):
        raise Error('invalid token', 401)


def spend(secret: str) -> None:
    if not members.database().delete(f'tokens/{secret}'):
        raise Error('invalid token', 401)


def is_for_worker(encoded: str) -> bool:
    try:
        return decode(encoded).get('_') == _WORKER_MARK
    except Error:
        return False


def decode(encoded: str) -> dict[str, Any]:
    try:
        token = json.loads(base64.b64decode(encoded, validate=True))
    except ValueError as error:
        raise Error(f'failed to decode token: {error}') from error
    if not isinstance(token, dict) or {'secret', 'fingerprint', 'join_addresses'} - set(token):
        raise Error('failed to decode token: fields are missing')
    return token


def present(token: dict[str, Any], path: str, node: Member, deadline: Deadline) -> Any:
    """Ask the token's control planes in turn to admit this node, and return the first grant."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE  # The token's fingerprint is checked instead.
    body = {'name': node.name, 'address': node.address, 'secret': token['secret']}
    failure: Exception = Error('the token has no join addresses')
    for address in token['join_addresses']:
        timeout = deadline.limit(members.PROBE_TIMEOUT)
        try:
            with https.connect(address, context, timeout) as connection:
                cert = ssl.DER_cert_to_PEM_cert(connection.sock.getpeercert(binary_form=True))
                if pki.fingerprint(cert) != token['fingerprint']:
                    raise Error(f'the certificate of {address} does not match the token')
                return json.load(https.send(connection, 'POST', path, body))['metadata']
        except EXPECTED as error:
            # Report a refusal at once, or a later address's timeout would hide it.
            if isinstance(error, Error) and error.status in (401, 409):
                raise
            failure = error
    raise failure


def _pending(*, worker: bool) -> list[dict[str, Any]]:
    records = members.database().records('tokens')
    return [t for t in records if t['worker'] == worker and t['expires'] > time.time()]
