"""The certificates and kubeconfigs of each role."""

import base64
import ipaddress

import yaml

from . import files, pki
from .node import Cluster, Member
from .pki import Pair

_AUTHORITIES = ['ca', 'client-ca', 'front-proxy-ca', 'etcd/ca']
_SERVICE_NAMES = ['kubernetes', 'kubernetes.default', 'kubernetes.default.svc']
# Each of these goes into a kubeconfig, and nowhere else.
_CLIENTS = ['kubelet-client', 'proxy-client']


def new_secrets() -> dict[str, str]:
    secrets = {'serviceaccount.key': pki.new_key()}
    for stem in _AUTHORITIES:
        secrets |= pki.issue(None, f'kubernetes-{stem.replace("/", "-")}').named(stem)
    return secrets


def issue_for_node(cluster: Cluster, node: Member) -> dict[str, str]:
    """Return the PEM files that a node of either role needs."""
    ca, client_ca = (Pair.among(cluster.secrets, stem) for stem in ('ca', 'client-ca'))
    user, hosts = f'system:node:{node.name}', [node.name, node.ip, '127.0.0.1']
    return {
        'ca.crt': ca.cert,
        'client-ca.crt': client_ca.cert,
        **pki.issue(ca, user, group='system:nodes', hosts=hosts).named('kubelet'),
        **pki.issue(client_ca, user, group='system:nodes').named('kubelet-client'),
        **pki.issue(client_ca, 'system:kube-proxy').named('proxy-client'),
    }


def issue_for_control_plane(cluster: Cluster, node: Member, sans: list[str]) -> dict[str, str]:
    ca, client_ca, proxy_ca, etcd_ca = (Pair.among(cluster.secrets, s) for s in _AUTHORITIES)
    hosts = [node.name, node.ip, '127.0.0.1', 'localhost']
    service_ip = str(ipaddress.IPv4Network(cluster.service_cidr)[1])
    api_hosts = [*hosts, service_ip, *_SERVICE_NAMES, *sans]
    pairs = {
        'apiserver': pki.issue(ca, 'kube-apiserver', hosts=api_hosts),
        'apiserver-kubelet-client': pki.issue(client_ca, 'apiserver', group='system:masters'),
        'apiserver-etcd-client': pki.issue(etcd_ca, 'kube-apiserver'),
        'front-proxy-client': pki.issue(proxy_ca, 'front-proxy-client'),
        'etcd/server': pki.issue(etcd_ca, node.name, hosts=hosts),
        'etcd/peer': pki.issue(etcd_ca, node.name, hosts=hosts),
    }
    pems = cluster.secrets | issue_for_node(cluster, node)
    del pems['etcd/ca.key']  # The real k8sd keeps this one in its database alone.
    for stem, pair in pairs.items():
        pems |= pair.named(stem)
    return pems


def write_pki(pems: dict[str, str]) -> None:
    for name, text in pems.items():
        if name.rpartition('.')[0] not in _CLIENTS:
            files.write_by_rename(files.PKI / name, text)


def remove_pki() -> None:
    """Delete what a node reset deletes: of etcd's files, only the authority."""
    for path in [*files.PKI.glob('*.crt'), *files.PKI.glob('*.key'), files.PKI / 'etcd/ca.crt']:
        if path.stem != 'apiserver-etcd-client':
            path.unlink(missing_ok=True)


def write_kubeconfigs(cluster: Cluster, pems: dict[str, str]) -> None:
    users = {
        'kubelet.conf': Pair.among(pems, 'kubelet-client'),
        'proxy.conf': Pair.among(pems, 'proxy-client'),
    }
    if cluster.secrets:
        client_ca = Pair.among(cluster.secrets, 'client-ca')
        users['admin.conf'] = _admin(cluster)
        users['controller.conf'] = pki.issue(client_ca, 'system:kube-controller-manager')
        users['scheduler.conf'] = pki.issue(client_ca, 'system:kube-scheduler')
    for name, user in users.items():
        text = _kubeconfig(f'127.0.0.1:{cluster.port}', pems['ca.crt'], user)
        files.write_in_place(files.KUBERNETES / name, text)


def admin_kubeconfig(cluster: Cluster, server: str) -> str:
    return _kubeconfig(server, cluster.secrets['ca.crt'], _admin(cluster))


def _admin(cluster: Cluster) -> Pair:
    client_ca = Pair.among(cluster.secrets, 'client-ca')
    return pki.issue(client_ca, 'kubernetes-admin', group='system:masters')


def _kubeconfig(server: str, ca: str, user: Pair) -> str:
    ca_data, cert_data, key_data = (base64.b64encode(pem.encode()).decode() for pem in (ca, *user))
    url = server if server.startswith('https://') else f'https://{server}'
    cluster = {'server': url, 'certificate-authority-data': ca_data}
    client = {'client-certificate-data': cert_data, 'client-key-data': key_data}
    return yaml.safe_dump(
        {
            'apiVersion': 'v1',
            'kind': 'Config',
            'clusters': [{'name': 'k8s', 'cluster': cluster}],
            'users': [{'name': 'k8s-user', 'user': client}],
            'contexts': [{'name': 'k8s', 'context': {'cluster': 'k8s', 'user': 'k8s-user'}}],
            'current-context': 'k8s',
        }
    )
