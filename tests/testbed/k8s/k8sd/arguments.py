"""Each service's flags, and the files under args/ that hold them."""

import json
import socket
from typing import Any

from . import containerd, etcd, files
from .files import KUBERNETES, PKI
from .node import Cluster, Member

Flags = dict[str, Any]


def read(service: str) -> dict[str, str]:
    lines = (line.partition('=') for line in (files.ARGS / service).read_text().splitlines())
    return {flag: quoted[1:-1] for flag, _, quoted in lines}


def write(service: str, flags: Flags, config: dict[str, Any] | None = None) -> None:
    """Write an args file. The request's extra flags win, and a null one deletes."""
    flags = flags | (config or {}).get(f'extra-node-{service}-args', {})
    lines = [f'{flag}="{value}"\n' for flag, value in sorted(flags.items()) if value is not None]
    files.write_by_rename(files.ARGS / service, ''.join(lines))


def write_for_worker(
    cluster: Cluster, node: Member, config: dict[str, Any], api_servers: list[str]
) -> None:
    _write_for_node(cluster, node, config, role='worker', taints=[])
    files.write_by_rename(files.PROXY_ENDPOINTS, json.dumps({'endpoints': api_servers}))
    write(
        'k8s-apiserver-proxy',
        {
            '--endpoints': files.PROXY_ENDPOINTS,
            '--kubeconfig': KUBERNETES / 'kubelet.conf',
            '--listen': f'127.0.0.1:{cluster.port}',
        },
    )


def write_for_control_plane(cluster: Cluster, node: Member, config: dict[str, Any]) -> None:
    _write_for_node(cluster, node, config, role='control-plane', taints=cluster.taints)
    write('kube-apiserver', _api_server(cluster, node), config)
    write('kube-controller-manager', _controller_manager(), config)
    write('kube-scheduler', _leader_election_flags('scheduler.conf'), config)


def write_for_etcd(node: Member, config: dict[str, Any], peer_urls: dict[str, str]) -> None:
    client_url = f'https://{node.ip}:{etcd.CLIENT_PORT}'
    flags = {
        '--name': node.name,
        '--data-dir': files.ETCD_DATA / 'data',
        '--logger': 'zap',
        '--advertise-client-urls': client_url,
        '--listen-client-urls': f'{client_url},https://127.0.0.1:{etcd.CLIENT_PORT}',
        '--initial-advertise-peer-urls': etcd.peer_url(node),
        '--listen-peer-urls': etcd.peer_url(node),
        '--initial-cluster': ','.join(f'{name}={url}' for name, url in peer_urls.items()),
        '--initial-cluster-state': 'existing' if len(peer_urls) > 1 else 'new',
        # 1.5 times etcd's defaults, so that a busy host causes no election.
        '--heartbeat-interval': 150,
        '--election-timeout': 1500,
        '--pre-vote': 'true',  # The default in the real snap's newer etcd.
        # A container that loses power keeps the host's page cache, so nothing is lost.
        '--unsafe-no-fsync': 'true',
    }
    for prefix, stem in ('', 'server'), ('peer-', 'peer'):
        flags[f'--{prefix}cert-file'] = PKI / f'etcd/{stem}.crt'
        flags[f'--{prefix}key-file'] = PKI / f'etcd/{stem}.key'
        flags[f'--{prefix}trusted-ca-file'] = PKI / 'etcd/ca.crt'
        flags[f'--{prefix}client-cert-auth'] = 'true'
    write('etcd', flags, config)


def dns_flags(cluster: Cluster) -> Flags:
    dns = cluster.features['dns']
    if not (dns['enabled'] and dns.get('service-ip')):
        return {}
    return {'--cluster-dns': dns['service-ip'], '--cluster-domain': dns['cluster-domain']}


def _write_for_node(
    cluster: Cluster, node: Member, config: dict[str, Any], *, role: str, taints: list[str]
) -> None:
    containerd.configure()
    write('containerd', {'--config': containerd.CONFIG}, config)
    kubelet = {
        '--anonymous-auth': 'false',
        '--authentication-token-webhook': 'true',
        '--authorization-mode': 'Webhook',
        '--client-ca-file': PKI / 'client-ca.crt',
        '--container-runtime-endpoint': f'unix://{containerd.SOCKET}',
        '--hostname-override': None if node.name == socket.gethostname() else node.name,
        '--kubeconfig': KUBERNETES / 'kubelet.conf',
        '--node-ip': node.ip,
        '--node-labels': f'k8sd.io/role={role}',
        '--read-only-port': 0,
        '--register-with-taints': ','.join(taints) or None,
        '--tls-cert-file': PKI / 'kubelet.crt',
        '--tls-private-key-file': PKI / 'kubelet.key',
        **dns_flags(cluster),
        # What a kubelet needs in an unprivileged container, on a host whose disk may be full.
        '--cgroups-per-qos': 'false',
        '--enforce-node-allocatable': '',
        '--eviction-hard': '',
        '--fail-swap-on': 'false',
        '--feature-gates': 'KubeletInUserNamespace=true',
        '--local-storage-capacity-isolation': 'false',
    }
    write('kubelet', kubelet, config)


def _api_server(cluster: Cluster, node: Member) -> Flags:
    return {
        '--advertise-address': node.ip,
        '--allow-privileged': 'true',
        '--anonymous-auth': 'false',
        '--authorization-mode': 'Node,RBAC' if cluster.rbac else 'AlwaysAllow',
        '--client-ca-file': PKI / 'client-ca.crt',
        '--enable-admission-plugins': 'NodeRestriction',
        '--etcd-cafile': PKI / 'etcd/ca.crt',
        '--etcd-certfile': PKI / 'apiserver-etcd-client.crt',
        '--etcd-keyfile': PKI / 'apiserver-etcd-client.key',
        '--etcd-servers': f'https://127.0.0.1:{etcd.CLIENT_PORT}',
        '--kubelet-certificate-authority': PKI / 'ca.crt',
        '--kubelet-client-certificate': PKI / 'apiserver-kubelet-client.crt',
        '--kubelet-client-key': PKI / 'apiserver-kubelet-client.key',
        '--profiling': 'false',
        '--proxy-client-cert-file': PKI / 'front-proxy-client.crt',
        '--proxy-client-key-file': PKI / 'front-proxy-client.key',
        '--request-timeout': '300s',
        '--requestheader-allowed-names': 'front-proxy-client',
        '--requestheader-client-ca-file': PKI / 'front-proxy-ca.crt',
        '--requestheader-username-headers': 'X-Remote-User',
        '--secure-port': cluster.port,
        '--service-account-issuer': 'https://kubernetes.default.svc',
        '--service-account-key-file': PKI / 'serviceaccount.key',
        '--service-account-signing-key-file': PKI / 'serviceaccount.key',
        '--service-cluster-ip-range': cluster.service_cidr,
        '--tls-cert-file': PKI / 'apiserver.crt',
        '--tls-private-key-file': PKI / 'apiserver.key',
    }


def _controller_manager() -> Flags:
    return _leader_election_flags('controller.conf') | {
        # With no pods, the rest would only spend CPU.
        '--controllers': 'node-lifecycle-controller,serviceaccount-controller',
        '--use-service-account-credentials': 'true',
    }


def _leader_election_flags(kubeconfig: str) -> Flags:
    return {
        '--kubeconfig': KUBERNETES / kubeconfig,
        '--leader-elect-lease-duration': '30s',
        '--leader-elect-renew-deadline': '15s',
        '--secure-port': 0,  # Nothing reads their metrics, and serving costs an RSA key.
    }
