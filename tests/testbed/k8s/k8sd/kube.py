"""The few Kubernetes calls that k8sd and the proxy make."""

import base64
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from . import files, https
from .errors import Error

# Just over the API server's --request-timeout: with etcd down, k8sd blocks for that long.
LONG_TIMEOUT = 310.0
WATCH_SECONDS = 300
# Every version of the test snap has the same kubelet, so a Node's own report would not differ.
VERSION_ANNOTATION = 'test-snap/version'


class Kube:
    """A client with the identity and server of one kubeconfig in /etc/kubernetes."""

    def __init__(self, kubeconfig: str = 'admin.conf', *, timeout: float = 10.0) -> None:
        config = yaml.safe_load((files.KUBERNETES / kubeconfig).read_text())
        if not config:
            raise Error(f'{kubeconfig} is empty')
        cluster, user = config['clusters'][0]['cluster'], config['users'][0]['user']
        self._address = cluster['server'].removeprefix('https://')
        self._timeout = timeout
        with tempfile.TemporaryDirectory() as folder:  # ssl loads keys from files only.
            ca, cert, key = (Path(folder, name) for name in ('ca', 'cert', 'key'))
            ca.write_bytes(base64.b64decode(cluster['certificate-authority-data']))
            cert.write_bytes(base64.b64decode(user['client-certificate-data']))
            key.write_bytes(base64.b64decode(user['client-key-data']))
            self._context = https.client_context(ca, cert, key)

    def call(self, method: str, path: str, body: Any = None) -> Any:
        with https.connect(self._address, self._context, self._timeout) as connection:
            return json.load(https.send(connection, method, _absolute(path), body))

    def call_if_present(self, method: str, path: str) -> Any:
        """Like ``call``, but return None for an object that does not exist."""
        try:
            return self.call(method, path)
        except Error as error:
            if error.status != 404:
                raise
            return None

    def watch(self, path: str) -> Iterator[dict[str, Any]]:
        with https.connect(self._address, self._context, self._timeout) as connection:
            yield from map(json.loads, https.send(connection, 'GET', _absolute(path)))

    def api_servers(self) -> list[str]:
        endpoints = self.call('GET', 'namespaces/default/endpoints/kubernetes')
        servers = sorted(
            f'{address["ip"]}:{subset["ports"][0]["port"]}'
            for subset in endpoints.get('subsets', [])
            for address in subset.get('addresses', [])
        )
        if not servers:
            raise Error('the kubernetes service has no endpoints')
        return servers

    def dns_ip(self) -> str | None:
        service = self.call_if_present('GET', 'namespaces/kube-system/services/coredns')
        return service and service['spec']['clusterIP']

    def node_versions(self) -> set[str]:
        nodes = self.call('GET', 'nodes')['items']
        annotations = (node['metadata'].get('annotations', {}) for node in nodes)
        return {each[VERSION_ANNOTATION] for each in annotations if VERSION_ANNOTATION in each}

    def has_ready_node(self) -> bool:
        return any(
            (condition['type'], condition['status']) == ('Ready', 'True')
            for node in self.call('GET', 'nodes')['items']
            for condition in node['status'].get('conditions', [])
        )


def _absolute(path: str) -> str:
    """A relative path is in the core API group."""
    return path if path.startswith('/') else f'/api/v1/{path}'
