"""A stand-in for what the charm asks of the Kubernetes API and of etcd."""

from unittest import mock

from cluster_kicker.core.retries import StepError
from cluster_kicker.kube import drain
from cluster_kicker.machine import backup
from cluster_kicker.primary import lease
from cluster_kicker.upgrades import k8sd_upgrades


class Kubernetes:
    def __init__(self, failing):
        """`failing` may have a cause for `drain`, `uncordon`, `etcd` and `lease`."""
        self._failing = failing
        self.pods = {}
        """The pods that cannot be evicted, by node."""
        self.drained = []
        self.cordoned, self.deleted_nodes = set(), set()
        self.upgrade_is_open = False
        """Whether k8sd has an open `Upgrade` resource."""
        self.lease = {}
        """The first claimant of each epoch."""

    def patches(self):
        return [
            mock.patch.multiple(drain, evict_pods=self._evict_pods, uncordon=self._uncordon),
            mock.patch.object(backup, '_download_snapshot', self._download_snapshot),
            mock.patch.object(lease, '_record', self._record_claim),
            mock.patch.object(k8sd_upgrades, 'close', self._close_upgrade),
        ]

    def _fail_if_told(self, step):
        if cause := self._failing.get(step):
            raise StepError(cause)

    def _evict_pods(self, kubeconfig, node):
        self.drained.append(node)
        self._fail_if_told('drain')
        self.cordoned.add(node)
        return self.pods.get(node, [])

    def _uncordon(self, kubeconfig, node):
        self._fail_if_told('uncordon')
        self.cordoned.discard(node)
        return node not in self.deleted_nodes

    def _download_snapshot(self, url, file):
        self._fail_if_told('etcd')
        file.write(b'snapshot of etcd')

    def _record_claim(self, claim):
        self._fail_if_told('lease')
        return self.lease.setdefault(claim.epoch, claim.unit)

    def _close_upgrade(self, *, wait_for):
        if self.upgrade_is_open and wait_for:
            raise StepError(f'it is open: {wait_for}')
        self.upgrade_is_open = False
