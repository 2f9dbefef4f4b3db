"""What goes on in any machine and is no business of its charm, for the tests and the benchmark."""

from __future__ import annotations

from tests.integration import provisioning, subordinate
from tests.integration.cluster import Cluster

# Ubuntu's server images have these, and the bed's image does not.
_PACKAGES = (
    'cron',
    'libpam-systemd',
    'openssh-server',
    'packagekit',
    'rsyslog',
    'unattended-upgrades',
)


class Noise:
    """Making one installs the packages, and starts two timers."""

    def __init__(self, cluster: Cluster, unit: str, *, timer_seconds: int) -> None:
        self._cluster, self._unit = cluster, unit
        self._machine = cluster.machine(unit)
        provisioning.install(cluster, self._machine, *_PACKAGES)
        self._folder = provisioning.upload(cluster, self._machine, 'noise')
        cluster.sh(self._machine, f'{self._folder}/prepare {timer_seconds}')

    def make_round(self) -> None:
        """Log in, use apt, and more: see `machine/noise/round`. Then use `juju exec`."""
        self._cluster.sh(self._machine, f'{self._folder}/round')
        self._cluster.juju.exec('true', unit=self._unit)
        subordinate.run_under_lock(self._cluster, self._unit, 'true')
        self._cluster.juju.exec('true', machine=int(self._machine))

    def timer_runs(self) -> int:
        """Return how many times both timers' jobs have run to their end."""
        script = f'for file in {self._folder}/*.runs; do wc -l <$file; done'
        return min(map(int, self._cluster.sh(self._machine, script).split()))

    def stop_timers(self) -> None:
        self._cluster.sh(self._machine, 'systemctl stop "noise-*.timer"')
