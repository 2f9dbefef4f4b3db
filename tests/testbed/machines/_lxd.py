"""A private LXD, with a network that has no way out."""

import ipaddress
import json
import os
import shlex
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.testbed.background import in_background
from tests.testbed.debian import DEBIAN_12, Release, chosen_release, root_file_system
from tests.testbed.host import BedError, locked, require_packages, run
from tests.testbed.machines import _image, _supervisor
from tests.testbed.machines._machine import Machine

_LXD_PACKAGES = ('btrfs-progs', 'iproute2', 'lxd', 'lxd-client')
_NETWORK = ipaddress.ip_network('10.77.0.0/16')
_START_TIMEOUT = 120.0  # LXD starts in about 2 s on an idle host.

# The kernel allows a user 200 keys, and an idle machine's systemd takes 18. So each machine gets
# user ids of its own, from the range in daemon.sh.
_FIRST_ID = 1_000_000
_IDS_PER_MACHINE = 65_536

# On btrfs a launch is a snapshot. The pool is a sparse file, so its size costs nothing.
_POOL = {'name': 'default', 'driver': 'btrfs', 'config': {'size': '40GiB'}}
_PROFILE = {
    'config': {'security.nesting': 'true'},
    'devices': {
        'root': {'type': 'disk', 'pool': 'default', 'path': '/'},
        'eth0': {
            'type': 'nic',
            'name': 'eth0',
            'nictype': 'bridged',
            'parent': _supervisor.BRIDGE,
        },
        # Snaps are mounted through FUSE, and the host's own node may be root's alone.
        'fuse': {'type': 'unix-char', 'path': '/dev/fuse', 'mode': '0666'},
    },
}


class Lxd:
    """A running bed of machines. Get one from `start` or `attach`."""

    gateway = str(_NETWORK[1])
    """The address at which machines reach what runs `in_network`."""

    def __init__(self, bed: Path) -> None:
        self._bed = bed
        self._lxc = [str(bed / 'bin/lxc')]
        self.folder = bed / 'scratch'
        """Scratch space, which is removed with the bed."""

    @classmethod
    @contextmanager
    def start(cls) -> Iterator['Lxd']:
        """Run a new bed. On the way out it is removed with all that is in it."""
        release = chosen_release()
        in_background(lambda: _image.installed_packages(release))
        require_packages('iproute2')
        rootfs = root_file_system('lxd', _LXD_PACKAGES, DEBIAN_12)
        gateway = f'{cls.gateway}/{_NETWORK.prefixlen}'
        with _supervisor.supervise(rootfs, gateway) as (bed, supervisor):
            lxd = cls(bed)
            lxd.folder.mkdir()
            (bed / 'network').symlink_to(f'/proc/{supervisor.pid}/ns/net')
            (bed / 'launched').write_text('0')
            lxd._install_client(rootfs)
            lxd._await_socket()
            lxd._configure()
            lxd.add_image(release)
            yield lxd

    @classmethod
    def attach(cls) -> 'Lxd':
        """Return the running bed whose `environ` this process was given."""
        bed = os.environ.get(_supervisor.VARIABLE)
        if not bed or not os.path.isdir(bed):
            raise BedError('cannot find a running test bed: use `make testbed` to get one')
        return cls(Path(bed))

    @property
    def environ(self) -> dict[str, str]:
        """Variables, PATH included, with which `lxc` and `attach` reach this bed and no other."""
        return {
            _supervisor.VARIABLE: str(self._bed),
            'LXD_DIR': str(self._bed / 'lxd'),
            'LXD_CONF': str(self._bed / 'lxc'),
            'PATH': f'{self._bed / "bin"}{os.pathsep}{os.environ["PATH"]}',
        }

    def in_network(self, argv: Sequence[str]) -> list[str]:
        """Return a command that runs `argv` on the gateway, for no longer than the bed lasts."""
        enter = ['nsenter', f'--net={self._bed / "network"}']
        return ['env', f'{_supervisor.VARIABLE}={self._bed}', *enter, '--', *map(str, argv)]

    def add_image(self, release: Release) -> None:
        """Let machines boot this release too. It may download, so not `in_network`."""
        image = _image.machine_image(release, self._boot_once)
        with locked(self._bed / 'lxc'):
            aliases = json.loads(run([*self._lxc, 'image', 'alias', 'list', '--format=json']))
            if _alias(release) not in [alias['name'] for alias in aliases]:
                self._import(image, _alias(release))

    def launch(self, hostname: str, release: Release | None = None) -> Machine:
        """Boot a new machine, by default of the chosen release. Any thread or process may."""
        return self._launch(hostname, _alias(release or chosen_release()))

    def machine(self, name: str) -> Machine:
        """Return a machine that was launched elsewhere, such as by its `instance-id` in Juju."""
        address = subprocess.check_output([*self._lxc, 'config', 'get', name, 'user.address'])
        return Machine(name, address.decode().partition('/')[0], self._lxc)

    def _launch(self, hostname: str, image: str) -> Machine:
        number = self._next_number()
        # Instance names become cgroup names, which the whole host shares.
        name = f'{self._bed.name}-{number}-{hostname}'[:63].rstrip('-')
        address = _NETWORK[number + 1]
        config = {
            'security.idmap.isolated': 'true',
            # Not left to LXD, so that parallel launches cannot pick the same ids.
            'security.idmap.base': _FIRST_ID + number * _IDS_PER_MACHINE,
            'security.idmap.size': _IDS_PER_MACHINE,
            'user.hostname': hostname,
            'user.address': f'{address}/{_NETWORK.prefixlen}',
            'user.gateway': self.gateway,
        }
        options = [f'--config={key}={value}' for key, value in config.items()]
        run([*self._lxc, 'init', image, name, *options])
        machine = Machine(name, str(address), self._lxc)
        machine.power_on()
        return machine

    def _import(self, image: Path, alias: str) -> None:
        run([*self._lxc, 'image', 'import', *_image.files(image), f'--alias={alias}'])

    @contextmanager
    def _boot_once(self, image: Path) -> Iterator[Machine]:
        alias = f'unfinished-{os.urandom(3).hex()}'
        self._import(image, alias)
        with ExitStack() as cleanup:
            cleanup.callback(run, [*self._lxc, 'image', 'delete', alias])
            machine = self._launch('image', alias)
            cleanup.callback(machine.delete)
            yield machine

    def _install_client(self, rootfs: Path) -> None:
        settings = [f'{key}={self.environ[key]}' for key in ('LXD_DIR', 'LXD_CONF')]
        command = shlex.join(['env', '-u', 'LXD_SOCKET', *settings, str(rootfs / 'usr/bin/lxc')])
        client = Path(self._lxc[0])
        client.parent.mkdir()
        client.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        client.chmod(0o755)
        (self._bed / 'lxc').mkdir()
        (self._bed / 'lxc/config.yml').write_text('default-remote: local\n')  # No first-run tips.

    def _await_socket(self) -> None:
        deadline = time.monotonic() + _START_TIMEOUT
        while not (self._bed / 'lxd/unix.socket').exists():
            if (self._bed / 'exited').exists() or time.monotonic() > deadline:
                raise BedError(f'cannot start LXD:\n{(self._bed / "lxd.log").read_text()}')
            time.sleep(0.05)

    def _configure(self) -> None:
        run([*self._lxc, 'query', '-XPOST', '-d', json.dumps(_POOL), '/1.0/storage-pools'])
        run([*self._lxc, 'query', '-XPUT', '-d', json.dumps(_PROFILE), '/1.0/profiles/default'])

    def _next_number(self) -> int:
        counter = self._bed / 'launched'
        with locked(counter):
            number = int(counter.read_text()) + 1
            counter.write_text(str(number))
        return number


def _alias(release: Release) -> str:
    return f'debian-{release.name}'
