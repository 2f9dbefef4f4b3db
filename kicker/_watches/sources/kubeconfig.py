"""Reads a kubeconfig: where the API server is, and how to be let in.

lightkube knows the format. Its client is not used, because it writes keys to temporary files and
cannot be interrupted at a deadline.
"""

from __future__ import annotations

import base64
import binascii
import functools
import os
import re
import ssl
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from ..probe import ProbeError
from . import tls

if TYPE_CHECKING:
    from lightkube import SingleConfig

# In DER: the identifier of a common name, the tag of a string, and its length.
_NODE_COMMON_NAME = re.compile(rb'\x06\x03\x55\x04\x03[\x0c\x13]\x81?(.)(?=system:node:)', re.S)
_CERTIFICATE = re.compile(rb'-----BEGIN CERTIFICATE-----(.*?)-----END', re.S)


class Access(NamedTuple):
    """Compares equal until the kubeconfig, or a file that it names, really changes."""

    server: str
    tls: ssl.SSLContext
    authorization: str | None
    node_name: str | None

    def __repr__(self) -> str:
        return f'Access({self.server!r})'


def require_lightkube() -> None:
    try:
        import lightkube  # noqa: F401
    except ImportError:
        raise ProbeError(
            'cannot watch Kubernetes without lightkube: depend on charm-kicker[kubernetes]'
        ) from None


def load(path: str) -> Access:
    config = _parse(path, tls.read_file(path))
    cluster, user = config.cluster, config.user

    def material(field: str, data: str | None, file: str | None) -> bytes | None:
        if data:
            try:
                return base64.b64decode(data)
            except ValueError:
                raise ProbeError(f'cannot use {path}: a certificate is not base64') from None
        if not file:
            return None
        # Not by its path, which is the secret itself if the field's name lacks `-data`.
        called = f'the {field} that {path} names'
        return tls.read_file(os.path.join(os.path.dirname(path), file), called=called)

    cert = key = authorization = None
    if user:
        cert = material('client-certificate', user.client_cert_data, user.client_cert)
        key = material('client-key', user.client_key_data, user.client_key)
        token_file = getattr(user, 'token_file', None)  # lightkube 0.17 has no such field.
        if token := material('tokenFile', None, token_file) or (user.token or '').encode():
            authorization = f'Bearer {token.decode("ascii", "replace").strip()}'
            if not authorization.isascii() or not authorization.isprintable():
                raise ProbeError(f'cannot use {path}: its token is not one line of ASCII')
        elif not cert and (user.exec or user.auth_provider or user.username):
            raise ProbeError(f'cannot use {path}: its user needs a certificate or a token')
    ca = material('certificate-authority', cluster.certificate_auth_data, cluster.certificate_auth)
    settings = tls.context(ca, cert, key, not cluster.insecure)
    return Access(cluster.server, settings, authorization, _node_name(cert or b''))


@functools.lru_cache(maxsize=8)
def _parse(path: str, text: bytes) -> SingleConfig:
    import yaml
    from lightkube import KubeConfig

    try:
        document = yaml.safe_load(text)
        config = KubeConfig.from_dict(document).get()
        # Where the server is missing, lightkube would guess one.
        servers = [entry['cluster'].get('server') for entry in document['clusters']]
        if config and config.cluster.server in servers:
            url = urlsplit(config.cluster.server)
            if url.scheme in ('http', 'https') and url.hostname and url.port != 0:
                return config
    except Exception:  # Of many kinds, and their messages may quote a key.
        pass
    raise ProbeError(
        f'cannot use {path}: it is not a kubeconfig with a current context and server'
    )


def _node_name(pem: bytes) -> str | None:
    try:
        der = base64.b64decode(first[1]) if (first := _CERTIFICATE.search(pem)) else b''
    except binascii.Error:
        return None
    if match := _NODE_COMMON_NAME.search(der):
        common_name = der[match.end() : match.end() + match[1][0]]
        return common_name.decode(errors='replace').removeprefix('system:node:')
    return None
