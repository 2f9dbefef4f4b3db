"""Faults for a control plane of several units, and ways to see where its primary is."""

from __future__ import annotations

import contextlib
import json
import re
import time
from collections.abc import Iterator

import jubilant

from tests.integration.cluster import CP, WORKERS, Cluster

WORKER = f'{WORKERS}/0'

_LIST_ETCD_MEMBERS = """python3 - <<EOF
import ssl, urllib.request
pki = "/etc/kubernetes/pki/"
tls = ssl.create_default_context(cafile=pki + "etcd/ca.crt")
tls.load_cert_chain(pki + "apiserver-etcd-client.crt", pki + "apiserver-etcd-client.key")
url = "https://127.0.0.1:2379/v3/cluster/member/list"
print(urllib.request.urlopen(url, b"{}", timeout=30, context=tls).read().decode())
EOF"""

# Juju puts a unit in error if the power goes during one of its hooks, whatever the charm does.
_HOLD_LOCK = """
systemd-run --quiet --property=Restart=on-failure --property=StartLimitIntervalSec=0 \\
    juju-exec "$0" 'touch /run/lock-held; sleep infinity'
until [ -e /run/lock-held ]; do sleep 0.05; done
"""
_RUN_UNTIL_RELEASED = """
systemd-run --quiet juju-exec $UNIT "touch /run/busy; while [ -e /run/busy ]; do sleep 0.1; done"
until [ -e /run/busy ]; do sleep 0.05; done
"""


class ControlPlanes:
    def __init__(self, cluster: Cluster):
        self._cluster = cluster

    def address(self, unit: str) -> str:
        return f'{self._cluster.juju.status().apps[CP].units[unit].public_address}:6443'

    def others(self, *units: str) -> list[str]:
        return [unit for unit in self._cluster.units(CP) if unit not in units]

    def agreed_primary(self, *, without: tuple[str, ...] = ()) -> str:
        """Wait until the worker and every control plane but these are active and name one primary.

        It must be one of those control planes, and they must list each other and no one else as
        healthy. Return its unit.
        """
        alive = self.others(*without)

        def agreed(status: jubilant.Status) -> str | None:
            units = {**status.get_units(CP), **status.get_units(WORKERS)}
            at = {f'{units[unit].public_address}:6443': unit for unit in alive}
            shown = [units[unit].workload_status for unit in (*alive, WORKER)]
            listed = [re.findall(r'[\d.]+:6443', each.message) for each in shown]
            if any(each.current != 'active' for each in shown) or not all(listed):
                return None
            if any(set(addresses) != set(at) for addresses in listed[:-1]):
                return None
            primary, *disagreeing = {addresses[0] for addresses in listed}
            return None if disagreeing else at.get(primary)

        primary = agreed(self._cluster.wait(agreed))
        assert primary is not None
        return primary

    def make_the_leader_primary(self) -> str:
        """Stop the other units' API servers until the leader has become the primary."""
        leader = self._cluster.eventually('a leader', lambda: self._cluster.leader(CP))
        if self.agreed_primary() != leader:
            others = self.others(leader)
            for unit in others:
                self._cluster.service(unit, 'stop --no-block', 'kube-apiserver')
            self.agreed_primary(without=tuple(others))
            for unit in others:
                self._cluster.service(unit, 'start', 'kube-apiserver')
            self.agreed_primary()
            # The worker's proxy would skip those servers for a minute, during the next fault.
            self._cluster.service(WORKER, 'restart', 'k8s-apiserver-proxy')
        self._cluster.settle()
        assert self.agreed_primary() == leader
        return leader

    def power_off(self, unit: str) -> float:
        """Return the time just before the fault, as the other faults do."""
        self._cluster.lxc('exec', unit, '--', 'timeout', '300', 'sh', '-ec', _HOLD_LOCK, unit)
        return self._cluster.lxc('stop', unit, '--force')

    def power_on(self, unit: str) -> float:
        return self._cluster.lxc('start', unit)

    @contextlib.contextmanager
    def powered_off(self, unit: str) -> Iterator[float]:
        began = self.power_off(unit)
        try:
            yield began
        finally:
            self.power_on(unit)

    @contextlib.contextmanager
    def busy(self, unit: str) -> Iterator[None]:
        """Run a command in the unit for the block, so that its hooks and kicks have to wait."""
        self._cluster.sh(unit, f'UNIT={unit}\n{_RUN_UNTIL_RELEASED}')
        try:
            yield
        finally:
            self._cluster.sh(unit, 'rm /run/busy')

    def dropping_packets(self, unit: str) -> contextlib.AbstractContextManager[float]:
        return self._cluster.packet_filter(unit, 'INPUT ! -i lo -j DROP', 'OUTPUT ! -o lo -j DROP')

    def signal(self, unit: str, service: str, signal: str) -> float:
        began = time.time()
        self._cluster.sh(unit, f'systemctl kill --signal {signal} "{service}"')
        return began

    def stall_in_leader_work(self) -> str:
        """Integrate, and freeze the leader's agent while it is issuing the worker's token."""
        cluster = self._cluster
        leader = cluster.eventually('a leader', lambda: cluster.leader(CP))
        before = self.tokens_issued(leader)
        self.signal(leader, 'snap.k8s.k8sd.service', 'STOP')  # Blocks the kick on k8sd.
        cluster.integrate()
        cluster.eventually('leader work', lambda: self.tokens_issued(leader) > before)
        self.signal(leader, 'jujud-machine-*.service', 'STOP')
        self.signal(leader, 'snap.k8s.k8sd.service', 'CONT')
        return leader

    def tokens_issued(self, unit: str) -> int:
        return self._cluster.count_in_log(unit, f'issuing a join token for {WORKER}')

    def nodes_through_kubeconfig(self, unit: str) -> tuple[str, dict[str, bool]]:
        """Run get-kubeconfig on the unit and use the result from the worker's machine."""
        results = self._cluster.juju.run(unit, 'get-kubeconfig').results
        assert f'server: {results["primary"]}' in results['kubeconfig']
        path = '/root/test.kubeconfig'
        self._cluster.sh(WORKER, f'cat > {path} <<EOF\n{results["kubeconfig"]}\nEOF')
        return results['primary'], self._cluster.nodes(WORKER, path)

    def etcd_members(self, unit: str) -> list[str]:
        reply = json.loads(self._cluster.sh(unit, _LIST_ETCD_MEMBERS))
        return sorted(member.get('name', '') for member in reply['members'])

    def assert_members_are_the_units(self) -> None:
        cluster = self._cluster
        units = cluster.units(CP)
        names = sorted(cluster.node_name(unit) for unit in units)
        everyone = sorted([*names, *map(cluster.node_name, cluster.units(WORKERS))])
        cluster.eventually('etcd to match the units', lambda: self.etcd_members(units[0]) == names)
        assert sorted(cluster.nodes(units[0])) == everyone
