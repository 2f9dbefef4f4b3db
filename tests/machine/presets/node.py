"""A machine with a unit of the kube-node charm, and status-kicker beside it."""

import json
import re

from tests.chaos.unit import wait_for
from tests.integration import subordinate
from tests.integration.cluster import Cluster

PRINCIPAL, KICKER = 'kube-node', 'status-kicker'
# Starting a control plane on a busy host is the slowest thing that a test waits for.
DEADLINE = 240.0


class Node:
    def __init__(self, juju, unit, sh):
        self.juju, self.unit, self.sh, self.machine = juju, unit, sh, sh.machine

    def status(self):
        shown = self.juju.status().get_units(PRINCIPAL)[self.unit].workload_status
        return shown.current, shown.message

    def expect(self, *status):
        """Wait for the principal's status. Only a kick can change it."""
        wait_for(f'{self.unit} to be {status}', lambda: self.status() == status, DEADLINE)

    def kicker_status(self):
        [unit] = self.juju.status().get_units(PRINCIPAL)[self.unit].subordinates.values()
        return unit.workload_status.current, unit.workload_status.message

    def expect_kicker(self, status, pattern=''):
        def holds():
            current, message = self.kicker_status()
            return current == status and re.search(pattern, message)

        wait_for(f'{KICKER} on {self.unit} to be {status} with {pattern!r}', holds, DEADLINE)

    def alarms(self):
        cluster = Cluster(self.juju)
        return subordinate.alarms(cluster, subordinate.unit_on(cluster, self.unit))

    def expect_no_false_alarm(self):
        """Wait until status-kicker is active, and see that it has never been blocked."""
        self.expect_kicker('active')
        assert not (alarms := self.alarms()), alarms

    def ask(self, command):
        """Return the objects that a `kicker` command prints, whatever its exit status."""
        printed = self.sh(f'kicker {command} --format json 2>/dev/null || true')
        return [json.loads(line) for line in printed.splitlines()]

    def readings(self):
        return {n: r for report in self.ask('status') for n, r in report['watches'].items()}

    def expect_reading(self, name, state, words=''):
        def holds():
            reading = self.readings().get(name)
            return reading and reading['state'] == state and words in reading['reason']

        wait_for(f'{name} on {self.unit} to be {state} with {words!r}', holds, DEADLINE)

    def expect_watches(self, names, *, ready=True):
        """Wait until just these watches and `workload` run, all ready, and no kick is due."""

        def holds():
            for report in self.ask('status'):
                watches = {n: r for n, r in report['watches'].items() if '/' not in n}
                return (
                    watches.keys() == {'workload', *names.split()}
                    and (not ready or all(r['state'] == 'ready' for r in watches.values()))
                    and report['verdict']['state'] == 'up-to-date'
                    and (report['principal'] or {}).get('state') == 'up-to-date'
                )
            return False

        wait_for(f'{self.unit} to watch {names}', holds, DEADLINE)

    def definitions(self):
        """Return what changes whenever a hook redefines a watch, even if it is then put back."""
        return self.sh('stat --format=%y /var/lib/kicker/*/settings.json')

    def kubectl(self, kubeconfig, arguments, manifest=None):
        command = f'PATH=$PATH:/snap/k8s/current/bin kubectl --kubeconfig={kubeconfig} {arguments}'
        return self.sh(f'printf %s "$1" | {command}', json.dumps(manifest))

    def create_pod(self, kubeconfig, namespace, name, **metadata):
        """Create a pod that stays Pending, since no Node suits it."""
        spec = {'containers': [{'name': 'main', 'image': 'none'}], 'nodeSelector': {'no': 'such'}}
        spec['automountServiceAccountToken'] = False
        metadata |= {'namespace': namespace, 'name': name}
        pod = {'apiVersion': 'v1', 'kind': 'Pod', 'metadata': metadata, 'spec': spec}
        self.kubectl(kubeconfig, 'create --validate=false -f -', pod)

    def diagnostics(self):
        status = self.sh('set +e; kicker status; kicker log -n 40; journalctl -n 40 --no-pager')
        return f'{self.status()}\n{self.kicker_status()}\n{self.alarms()}\n{status}'
