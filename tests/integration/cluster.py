"""An operator's view of cluster-kicker, shared by the tests and the demo.

It knows only the `juju` and `lxc` commands, so it works alike on the test bed and on real Juju.
"""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import json
import math
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import jubilant

CP = 'control-plane'
WORKERS = 'workers'

JUJU_3, JUJU_4 = '3.6.26', '4.0.14'

MODEL_CONFIG = {
    'update-status-hook-interval': '60m',
    'automatically-retry-hooks': False,  # A retry would hide a failed hook.
}
# Only a failing test waits this long. Real machines take minutes to start.
WAIT_TIMEOUT = 600.0
_POLL = 0.3
_ADMIN_CONF = '/etc/kubernetes/admin.conf'

# k8sd refuses to bootstrap or join while the API server's port is taken.
TAKE_PORT = 'systemd-run --unit port-blocker python3 -m http.server --directory /nonexistent 6443'
FREE_PORT = 'systemctl stop port-blocker'

_LIST_TRACES = r"""
systemctl list-units --all --plain --no-legend "kicker-*" "snap.k8s.*"
pgrep -af "kicker|/snap/k8s/" | grep -v pgrep || true
find /etc /run /usr/local /var -maxdepth 4 -name juju -prune -o \
  \( -name "*kicker*" -o -path /etc/kubernetes -o -path /var/snap/k8s \) -print
"""

T = TypeVar('T')
Expected = Mapping[str, tuple[str, str]]


@dataclasses.dataclass(frozen=True)
class Entry:
    """A line of `juju show-status-log`."""

    at: float
    by_agent: bool
    status: str
    message: str

    @property
    def starts_kick(self) -> bool:
        return self.by_agent and self.message == 'running commands'

    @property
    def starts_hook(self) -> bool:
        return self.by_agent and bool(re.match(r'running \S+ hook', self.message))


class Cluster:
    def __init__(self, juju: jubilant.Juju):
        self.juju = juju
        self.on_status: Callable[[jubilant.Status], None] = lambda _: None
        """Called with each status that is fetched while waiting."""

    def deploy(
        self,
        app: str,
        *,
        units: int = 1,
        to: str | None = None,
        charm: os.PathLike[str] | None = None,
        snap: str | None = None,
        **config: Any,
    ) -> None:
        snap = snap or os.environ.get('K8S_SNAP')
        self.juju.deploy(
            os.path.abspath(charm or os.environ['CLUSTER_KICKER_CHARM']),
            app,
            num_units=units,
            to=to,
            config={'role': 'control-plane' if app == CP else 'worker', **config},
            resources={'k8s-snap': snap} if snap else None,
        )

    def integrate(self) -> None:
        self.juju.integrate(f'{CP}:workers', f'{WORKERS}:control-plane')

    def remove_relation(self) -> None:
        self.juju.remove_relation(f'{CP}:workers', f'{WORKERS}:control-plane')

    def wait(self, ready: Callable[[jubilant.Status], object]) -> jubilant.Status:
        def observe(status: jubilant.Status) -> bool:
            self.on_status(status)
            return bool(ready(status))

        return self.juju.wait(observe, error=jubilant.any_error, delay=_POLL, successes=1)

    def expect(self, expected: Expected) -> jubilant.Status:
        """Wait until each named unit has the given status, and a message matching the pattern.

        An application's name stands for the application and all of its units.
        """

        def holds(status: jubilant.Status) -> bool:
            return all(
                shown.current == current and re.search(pattern, shown.message)
                for name, (current, pattern) in expected.items()
                for shown in _shown(status, name)
            )

        return self.wait(holds)

    def eventually(self, what: str, get: Callable[[], T | None]) -> T:
        """Wait for something that `juju status` does not show."""
        deadline = time.monotonic() + self.juju.wait_timeout
        while not (value := get()):
            if time.monotonic() > deadline:
                raise TimeoutError(f'timed out waiting for {what}')
            time.sleep(_POLL)
        return value

    def settle(self, quiet: float = 2.0) -> None:
        """Wait until every agent is idle, and has run nothing for this many seconds."""
        last: tuple[object, float] = (None, 0.0)

        def is_quiet(status: jubilant.Status) -> bool:
            nonlocal last
            agents = [u.juju_status for app in status.apps.values() for u in app.units.values()]
            if agents != last[0] or not jubilant.all_agents_idle(status):
                last = (agents, time.monotonic())
            return time.monotonic() - last[1] >= quiet

        self.wait(is_quiet)

    def units(self, *apps: str) -> list[str]:
        status = self.juju.status()
        return [unit for app in apps or (CP, WORKERS) for unit in sorted(status.get_units(app))]

    def leader(self, app: str) -> str | None:
        units = self.juju.status().get_units(app)
        return next((name for name, unit in units.items() if unit.leader), None)

    def history(self, unit: str, *, since: float = 0.0) -> list[Entry]:
        """Return the status log, once it has caught up with `juju status`.

        Juju 4.0's log lags, and has only whole seconds.
        """
        shown = self.juju.status().get_units(unit.partition('/')[0])[unit]
        latest = (shown.juju_status, shown.workload_status)

        def caught_up() -> list[Entry] | None:
            entries = self.status_log(unit)
            return entries if all(_is_logged(each, entries) for each in latest) else None

        entries = self.eventually(f'the status log of {unit}', caught_up)
        if all(entry.at.is_integer() for entry in entries):
            since = math.floor(since)
        return [entry for entry in entries if entry.at >= since]

    def status_log(self, unit: str) -> list[Entry]:
        text = self.juju.cli('show-status-log', unit, '--days', '1', '--format', 'json', '--utc')
        return [
            Entry(_time(e['since']), e['type'] == 'juju-unit', e['status'], e.get('message', ''))
            for e in json.loads(text)
        ]

    def log(self, unit: str) -> list[str]:
        return self.juju.cli('debug-log', '--replay', '--no-tail', '-i', unit).splitlines()

    def count_in_log(self, unit: str, text: str) -> int:
        return sum(text in line for line in self.log(unit))

    def sh(self, target: str, script: str) -> str:
        """Run a script as root on a unit's or a machine's host, outside Juju's machine lock."""
        quoted = script.replace("'", "'\\''")
        return self.juju.ssh(target, f"sudo sh -ec '{quoted}'").strip()

    def service(self, unit: str, verb: str, name: str) -> float:
        """Stop or start one of the snap's services, and return the time just before."""
        return float(self.sh(unit, f'date +%s.%N; systemctl {verb} snap.k8s.{name}.service'))

    @contextlib.contextmanager
    def packet_filter(self, unit: str, *rules: str) -> Iterator[float]:
        """Apply iptables rules for the block, without ssh. Yield the time just before."""

        def iptables(flag: str) -> float:
            script = '; '.join(f'iptables {flag} {rule}' for rule in rules)
            return self.lxc('exec', unit, '--', 'sh', '-ec', script)

        began = iptables('-I')
        try:
            yield began
        finally:
            iptables('-D')

    def kubectl(self, unit: str, arguments: str, kubeconfig: str = _ADMIN_CONF) -> str:
        return self.sh(
            unit, f'/snap/k8s/current/bin/kubectl --kubeconfig {kubeconfig} {arguments}'
        )

    def node_name(self, unit: str) -> str:
        return self.sh(unit, 'hostname').lower()

    def nodes(self, unit: str, kubeconfig: str = _ADMIN_CONF) -> dict[str, bool]:
        """Ask Kubernetes itself which Nodes there are, and whether each is Ready."""
        return {
            node['metadata']['name']: any(
                (c['type'], c['status']) == ('Ready', 'True')
                for c in node['status'].get('conditions', [])
            )
            for node in json.loads(self.kubectl(unit, 'get nodes -o json', kubeconfig))['items']
        }

    def machine(self, unit: str) -> str:
        return self.juju.status().get_units(unit.partition('/')[0])[unit].machine

    def lxc(self, verb: str, unit: str, *args: str) -> float:
        """Act on a unit's container from outside, and return the time just before."""
        instance = self.juju.status().machines[self.machine(unit)].instance_id
        began = time.time()
        subprocess.run(['lxc', verb, instance, *args], check=True, stdin=subprocess.DEVNULL)
        return began

    def traces(self, machine: str) -> str:
        """List the services, processes and files of the kicker and of the k8s snap."""
        return self.sh(machine, _LIST_TRACES)

    def assert_never_updated_or_failed(self) -> None:
        for unit in self.units():
            for entry in self.history(unit):
                assert 'update-status' not in entry.message, (unit, entry)
                assert entry.status != 'error', (unit, entry)


def _shown(status: jubilant.Status, name: str) -> list[jubilant.statustypes.StatusInfo]:
    absent = jubilant.statustypes.StatusInfo()
    app = status.apps.get(name.partition('/')[0])
    units = status.get_units(name.partition('/')[0])  # Unlike `app.units`, with subordinates.
    if app is None or not units:
        return [absent]
    if '/' in name:
        return [units[name].workload_status if name in units else absent]
    return [app.app_status, *(unit.workload_status for unit in units.values())]


def _is_logged(status: jubilant.statustypes.StatusInfo, entries: list[Entry]) -> bool:
    """Compare status and message as well as time, since entries can share a second."""
    since = datetime.datetime.strptime(status.since, '%d %b %Y %H:%M:%S%z').timestamp()
    shown = (status.current, status.message)
    return any(e.at >= since + (0 if (e.status, e.message) == shown else 1) for e in entries)


def _time(text: str) -> float:
    whole, _, fraction = text.removesuffix('Z').partition('.')
    return datetime.datetime.fromisoformat(f'{whole}+00:00').timestamp() + float(f'0.{fraction}0')
