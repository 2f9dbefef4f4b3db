"""The process that owns a bed's namespaces, and removes the bed however its parent ends.

It runs in a session of its own and waits for its standard input to close, which happens even if
its parent is killed. If the supervisor itself is killed, the kernel ends every container with it,
and the next bed to start removes the folder and the cgroups.
"""

import fcntl
import fnmatch
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.testbed.host import CHECKOUT, BedError, locked, run

BRIDGE = 'bed0'
VARIABLE = 'KICKER_TESTBED'
"""Holds a bed's folder. Every process that has it set is killed when that bed ends."""

_BEDS = Path(
    '/var/tmp'
)  # Not $TMPDIR: the pool is too big for memory, and socket paths are short.
_PREFIX = 'kicker-bed-'
_EXIT_TIMEOUT = 30.0  # Killed processes leave their cgroups in milliseconds, unless disks stall.


@contextmanager
def supervise(
    lxd_rootfs: Path, gateway_address: str
) -> Iterator[tuple[Path, subprocess.Popen[bytes]]]:
    """Start a bed's supervisor, and with it LXD. Yield the bed's folder and the supervisor."""
    with locked(_BEDS):
        _remove_dead_beds()
        folder = _BEDS / f'{_PREFIX}{os.urandom(3).hex()}'
        folder.mkdir()
        folder.chmod(0o711)  # The containers' unprivileged root must reach its file system.
        lock = os.open(folder, os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_EX)
    main = f'import sys, {__name__} as supervisor; supervisor._main(*sys.argv[1:])'
    argv = ['unshare', '--net', sys.executable, '-c', main, folder, lxd_rootfs, gateway_address]
    with (folder / 'lxd.log').open('w') as log:
        supervisor = subprocess.Popen(
            argv,
            cwd=CHECKOUT,
            env={name: value for name, value in os.environ.items() if name != VARIABLE},
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[lock],
            start_new_session=True,
        )
    try:
        yield folder, supervisor
    finally:
        supervisor.communicate()
        os.close(lock)


def _remove_dead_beds() -> None:
    """Fail if one still runs: hosts have gone down with two beds on them."""
    for folder in _BEDS.glob(f'{_PREFIX}*'):
        with suppress(FileNotFoundError):
            lock = os.open(folder, os.O_RDONLY)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.fstat(lock).st_uid == os.geteuid():
                    _remove_traces(folder)
            except BlockingIOError:
                raise BedError(f'cannot start a test bed while the one in {folder} runs') from None
            finally:
                os.close(lock)


def _remove_traces(folder: Path) -> None:
    mark = os.fsencode(f'{VARIABLE}={folder}')
    _kill_all(lambda process: mark in (process / 'environ').read_bytes().split(b'\0'))
    deadline = time.monotonic() + _EXIT_TIMEOUT
    while (cgroups := _cgroups(f'lxc.*.{folder.name}-*')) and time.monotonic() < deadline:
        for top in cgroups:
            for cgroup, _, _ in os.walk(top, topdown=False):
                with suppress(OSError):
                    os.rmdir(cgroup)
        time.sleep(0.02)
    for pivot in _cgroups('lxc.pivot'):  # Every LXC shares this one, and makes it when it must.
        with suppress(OSError):
            pivot.rmdir()
    shutil.rmtree(folder, ignore_errors=True)


def _cgroups(pattern: str) -> list[Path]:
    found = []
    for parent, children, _ in os.walk('/sys/fs/cgroup'):
        found += [Path(parent, child) for child in fnmatch.filter(children, pattern)]
        children[:] = [child for child in children if not child.startswith('lxc.')]
    return found


def _kill_all(belongs: Callable[[Path], bool]) -> None:
    """Kill every other process whose folder in /proc passes this test, until none is left."""
    deadline = time.monotonic() + _EXIT_TIMEOUT
    found = True
    while found and time.monotonic() < deadline:
        found = False
        for process in Path('/proc').glob('[0-9]*'):
            with suppress(OSError):
                if int(process.name) != os.getpid() and belongs(process):
                    os.kill(int(process.name), signal.SIGKILL)
                    found = True
        time.sleep(0.02)


def _main(folder: str, lxd_rootfs: str, gateway_address: str) -> None:
    network = os.readlink('/proc/self/ns/net')
    if network == os.readlink(f'/proc/{os.getppid()}/ns/net'):
        sys.exit('cannot run a bed without a network namespace of its own')
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        run(['ip', 'link', 'set', 'lo', 'up'])
        # Fix the MAC address, or the bridge's would change as containers come and go.
        run(['ip', 'link', 'add', BRIDGE, 'address', '02:00:00:00:00:01', 'up', 'type', 'bridge'])
        run(['ip', 'address', 'add', gateway_address, 'dev', BRIDGE])
        tied = ['setpriv', '--pdeathsig', 'KILL', 'unshare', '--mount', '--pid', '--kill-child']
        subprocess.Popen(
            [*tied, 'sh', Path(__file__).with_name('daemon.sh'), folder, lxd_rootfs],
            stdin=subprocess.DEVNULL,
            env={'PATH': '/usr/sbin:/usr/bin:/sbin:/bin'},
        )
        sys.stdin.read()
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        # This kills LXD's whole pid namespace, and whatever was started with `in_network`.
        _kill_all(lambda process: os.readlink(process / 'ns/net') == network)
        _remove_traces(Path(folder))
