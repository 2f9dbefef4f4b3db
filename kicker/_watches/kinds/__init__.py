"""One file for each kind of watch: its definition, and its probe."""

# Each kind's name in specs and watch files, and its class. Its file has the same name.
KINDS = {
    'address': 'Address',
    'certificate': 'Certificate',
    'command': 'Command',
    'custom': 'Custom',
    'disk': 'Disk',
    'file': 'File',
    'http': 'HTTP',
    'k8sd': 'K8sd',
    'k8sd-features': 'K8sdFeatures',
    'kube-api': 'KubeApi',
    'kube-node': 'KubeNode',
    'kube-nodes': 'KubeNodes',
    'kube-pods': 'KubePods',
    'service': 'Service',
    'snap': 'Snap',
    'tcp': 'TCP',
    'unix-socket': 'UnixSocket',
    'workload': 'Workload',
}
