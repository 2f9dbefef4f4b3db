"""Reads a kubeconfig: where the API server is, and how to authenticate. Call it in a thread."""

# pyright: reportUnknownMemberType=false, reportUnknownArgumentType=false
# pyright: reportUnknownVariableType=false

from __future__ import annotations

import base64
import contextlib
import functools
import os
import ssl
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import yaml

from ..._watches.host_names import is_server_name
from ..base import ProbeError
from ..network import tls


class Access(NamedTuple):
    """Compares equal until the kubeconfig, or a file that it names, really changes."""

    server: str
    tls: ssl.SSLContext
    authorization: str | None
    node_name: str
    server_name: str | None

    def target(self, path: str) -> str:
        """Return what to request, since the server's URL may have a path of its own."""
        return urlsplit(self.server).path.rstrip('/') + path

    def __repr__(self) -> str:
        return f'Access({self.server!r})'


def load(path: str) -> Access:
    cluster, user = _current_context(path, tls.read_file(path))

    def content(section: dict[str, Any], field: str) -> bytes | None:
        if data := section.get(f'{field}-data'):
            try:
                return base64.b64decode(str(data))
            except ValueError:
                raise ProbeError(f'cannot use {path}: a certificate is not base64') from None
        if not (file := section.get(field)):
            return None
        # Not named by its path, which is the secret itself if the field's name lacks `-data`.
        called = f'the {field} that {path} names'
        return tls.read_file(os.path.join(os.path.dirname(path), str(file)), called=called)

    cert, key = content(user, 'client-certificate'), content(user, 'client-key')
    authorization = None
    if token := content(user, 'tokenFile') or str(user.get('token') or '').encode():
        authorization = f'Bearer {token.decode("utf-8-sig", "replace").strip()}'
        if not authorization.isascii() or not authorization.isprintable():
            raise ProbeError(f'cannot use {path}: its token is not one line of ASCII')
    elif not cert and any(map(user.get, ('exec', 'auth-provider', 'username'))):
        raise ProbeError(f'cannot use {path}: its user needs a certificate or a token')
    server_name = str(cluster.get('tls-server-name') or '') or None
    if server_name and not is_server_name(server_name):
        raise ProbeError(f'cannot use {path}: its tls-server-name is not a host name')
    verify = cluster.get('insecure-skip-tls-verify') is not True
    settings = tls.context(content(cluster, 'certificate-authority'), cert, key, verify)
    node_name = (_node_name(cert) if cert else None) or os.uname().nodename.lower()
    return Access(cluster['server'], settings, authorization, node_name, server_name)


@functools.lru_cache(maxsize=8)
def _current_context(path: str, text: bytes) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return its cluster and its user."""

    def named(kind: str, name: str) -> dict[str, Any]:
        return dict({each['name']: each.get(kind) for each in config[f'{kind}s']}[name] or ())

    with contextlib.suppress(Exception):  # Of many kinds, and their messages may quote a key.
        config = yaml.safe_load(text)
        context = named('context', config['current-context'])
        cluster = named('cluster', context['cluster'])
        url = urlsplit(str(cluster['server']))
        if url.scheme in ('http', 'https') and url.hostname and url.port != 0:
            return cluster, named('user', context['user']) if context.get('user') else {}
    problem = 'it is not a kubeconfig with a current context and server'
    raise ProbeError(f'cannot use {path}: {problem}')


@functools.lru_cache(maxsize=8)
def _node_name(chain: bytes) -> str | None:
    """Return the Node that a kubelet's certificate is for."""
    from asn1crypto import pem, x509

    with contextlib.suppress(ValueError, KeyError, TypeError):
        blocks: Any = pem.unarmor(chain.decode('ascii', 'ignore').encode(), multiple=True)
        der = next(der for kind, _, der in blocks if kind.endswith('CERTIFICATE'))
        name = str(x509.Certificate.load(der).subject.native['common_name'])
        return name.removeprefix('system:node:') if name.startswith('system:node:') else None
    return None
