"""What k8sd and the cluster do in the background, after bootstrap or join has answered."""

import datetime
import math
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import arguments, containerd, files, members, services, upgrades
from .errors import Deadline, Error
from .kube import VERSION_ANNOTATION, WATCH_SECONDS, Kube
from .node import Cluster, Member, is_worker

# A published log of the real snap shows the cluster ready about 5 s after bootstrap.
_CNI_DELAY = 5.0
_HEARTBEAT = 10.0  # microcluster's, which is how members learn of each other.
_FAULTS = Path('/run/k8sd-faults')  # A test names a feature here, where Helm would fail.
_STARTED = time.time()
_ROLE = 'node-role.kubernetes.io'


def start() -> None:
    _in_background(_set_up_node, _report_version, _start_controllers)
    if not is_worker():
        _in_background(_label_nodes, _heartbeat)


def statuses(cluster: Cluster) -> dict[str, dict[str, Any]]:
    """Report each feature. Deployed means only that its manifests were applied, so no pod runs."""
    off = {'enabled': False, 'message': '', 'version': '', 'updated-at': '0001-01-01T00:00:00Z'}
    report = dict.fromkeys(cluster.features, off)
    if containerd.CNI_CONFIG.exists():
        report['network'] = _deployed('enabled', containerd.CNI_CONFIG.stat().st_mtime)
        for name in ('gateway', 'ingress', 'load-balancer'):
            if cluster.features[name]['enabled']:
                report[name] = report['network']
    for name in ('local-storage', 'metrics-server'):
        if cluster.features[name]['enabled']:
            report[name] = _deployed('enabled', _STARTED)
    if flags := arguments.dns_flags(cluster):
        changed = (files.ARGS / 'kubelet').stat().st_mtime
        report['dns'] = _deployed(f'enabled at {flags["--cluster-dns"]}', changed)
    for fault in _FAULTS.glob('*'):
        message = f'Failed to deploy {fault.name}, the error was: failed to apply the chart'
        report[fault.name] = {**off, 'message': message}
    return report


def _deployed(message: str, timestamp: float) -> dict[str, Any]:
    when = datetime.datetime.fromtimestamp(timestamp, datetime.timezone.utc)
    return {
        'enabled': True,
        'message': message,
        'version': '1.0.0',
        'updated-at': f'{when:%FT%TZ}',
    }


def _start_controllers() -> None:
    """Start the jobs that stand for k8sd's controllers, which a failed refresh holds back."""
    if upgrades.finish_refresh():
        _in_background(upgrades.report_revision)
        if not is_worker():
            _in_background(_deploy_dns, upgrades.control)


def _in_background(*jobs: Callable[[], None]) -> None:
    for job in jobs:
        threading.Thread(target=_until_done, args=[job], daemon=True).start()


def _until_done(job: Callable[[], None]) -> None:
    Deadline(math.inf).retry(job, pause=1.0)


def _set_up_node() -> None:
    """Point the kubelet at DNS, then give the registered Node its network, as a CNI pod would."""
    cluster = Cluster.load()
    kube = Kube('kubelet.conf')
    if cluster.features['dns']['enabled']:
        _use_dns(cluster, kube)
    if cluster.features['network']['enabled'] and not containerd.CNI_CONFIG.exists():
        kube.call('GET', f'nodes/{Member.local().name}')
        time.sleep(_CNI_DELAY)
        containerd.install_cni(cluster.pod_cidr)


def _report_version() -> None:
    """Stand in for the kubelet's report of its version, which does not depend on k8sd."""
    patch = {'metadata': {'annotations': {VERSION_ANNOTATION: services.VERSION}}}
    Kube('kubelet.conf').call('PATCH', f'nodes/{Member.local().name}', patch)


def _use_dns(cluster: Cluster, kube: Kube) -> None:
    flags = arguments.read('kubelet')
    if '--cluster-dns' in flags:
        return
    kube.call('GET', f'nodes/{Member.local().name}')  # So the restart hits a running kubelet.
    if not (ip := kube.dns_ip()):
        raise Error('DNS is not deployed yet')
    cluster.features['dns']['service-ip'] = ip
    cluster.save()
    arguments.write('kubelet', flags | arguments.dns_flags(cluster))
    services.restart('kubelet')


def _deploy_dns() -> None:
    dns, kube = Cluster.load().features['dns'], Kube()
    if dns['enabled'] and not kube.dns_ip():
        spec = {'clusterIP': dns.get('service-ip'), 'ports': [{'port': 53, 'protocol': 'UDP'}]}
        service = {'metadata': {'name': 'coredns'}, 'spec': spec}
        kube.call('POST', 'namespaces/kube-system/services', service)


def _label_nodes() -> None:
    """Add the role labels, which only the real snap's patched kubelet may give itself."""
    kube = Kube(timeout=WATCH_SECONDS + 10)
    unlabelled = f'labelSelector=k8sd.io/role,!{_ROLE}/worker'
    path = f'nodes?watch=1&resourceVersion=0&timeoutSeconds={WATCH_SECONDS}&{unlabelled}'
    for event in kube.watch(path):
        if event['type'] == 'ADDED':
            node = event['object']['metadata']
            labels = {f'{_ROLE}/{role}': '' for role in ('worker', node['labels']['k8sd.io/role'])}
            kube.call('PATCH', f'nodes/{node["name"]}', {'metadata': {'labels': labels}})
    raise Error('the watch ended')


def _heartbeat() -> None:
    while True:
        time.sleep(_HEARTBEAT)
        members.refresh()
