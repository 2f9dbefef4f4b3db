"""Put packages and files on a model's machines, in the test bed or on a real controller."""

from __future__ import annotations

import os
import shutil
import tempfile
from pathlib import Path

from tests.integration.cluster import Cluster
from tests.testbed.machines import Lxd
from tests.testbed.packages import install_packages

_FOLDERS = Path(__file__).with_name('machine')


def add_machines(cluster: Cluster, count: int) -> list[str]:
    """Add machines, and return their numbers once they have started."""
    before = set(cluster.juju.status().machines)
    cluster.juju.cli('add-machine', '-n', str(count))
    added = sorted(set(cluster.juju.status().machines) - before, key=int)
    cluster.wait(lambda s: all(s.machines[m].juju_status.current == 'started' for m in added))
    return added


def install(cluster: Cluster, machine: str, *packages: str) -> None:
    """Install packages with apt, outside any hook."""
    if os.environ.get('JUJU_CONTROLLER'):
        apt_get = 'DEBIAN_FRONTEND=noninteractive apt-get --yes'
        cluster.sh(machine, f'{apt_get} update; {apt_get} install {" ".join(packages)}')
    else:  # The bed has no network.
        instance = cluster.juju.status().machines[machine].instance_id
        install_packages(Lxd.attach().machine(instance), *packages)


def upload(cluster: Cluster, machine: str, folder: str) -> str:
    """Copy one of the folders under `machine/`, and return its path there."""
    with tempfile.TemporaryDirectory() as scratch:
        archive = shutil.make_archive(f'{scratch}/{folder}', 'tar', _FOLDERS, folder)
        cluster.juju.scp(archive, f'{machine}:{folder}.tar')
    cluster.sh(
        machine, f'tar -xf {folder}.tar -C /opt --no-same-owner; chmod -R a+rX /opt/{folder}'
    )
    return f'/opt/{folder}'
