"""Every kind of watch. Code is named as text, so that each process loads only what it uses."""

# A kind's name in watch files, then its class, which is in the file of that name under
# `_watches/kinds/`, and what makes its probe from a watch and a host, under `_probes/`.
KINDS = {
    'address': ('Address', 'network.address:AddressProbe'),
    'certificate': ('Certificate', 'files.certificate:create'),
    'command': ('Command', 'programs.command:CommandProbe'),
    'custom': ('Custom', 'programs.custom:CustomProbe'),
    'disk': ('Disk', 'files.disk:DiskProbe'),
    'file': ('File', 'files.file:create'),
    'http': ('HTTP', 'http.probe:HTTPProbe'),
    'k8sd': ('K8sd', 'kubernetes.k8sd:K8sdProbe'),
    'k8sd-features': ('K8sdFeatures', 'kubernetes.k8sd_features:FeaturesProbe'),
    'k8sd-proxy': ('K8sdProxy', 'kubernetes.k8sd_proxy:ProxyProbe'),
    'kube-api': ('KubeApi', 'kubernetes.readyz:ReadyzProbe'),
    'kube-node': ('KubeNode', 'kubernetes.nodes:NodeProbe'),
    'kube-nodes': ('KubeNodes', 'kubernetes.nodes:NodesProbe'),
    'kube-pods': ('KubePods', 'kubernetes.pods:create'),
    'service': ('Service', 'systemd.service:ServiceProbe'),
    'snap': ('Snap', 'systemd.snap:SnapProbe'),
    'tcp': ('TCP', 'network.tcp:TCPProbe'),
    'unix-socket': ('UnixSocket', 'network.unix_socket:UnixSocketProbe'),
    'workload': ('Workload', 'workload.probe:WorkloadProbe'),
}


def definition_module(kind: str) -> str:
    return f'kicker._watches.kinds.{kind.replace("-", "_")}'
