"""A test bed runs alone and cleans up after itself. These tests start beds, so run in none."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.testbed.host import CHECKOUT

BED = [sys.executable, '-m', 'tests.testbed', '--only', 'machines', '--']

# Fills a bed with one of everything that could be left behind, and prints the bed's folder.
FILL_BED = """
import subprocess, time
from tests.testbed.machines import Lxd
lxd = Lxd.attach()
lxd.launch('filler')
subprocess.Popen(lxd.in_network(['sleep', '600']), env={}, start_new_session=True)
subprocess.Popen(['sleep', '600'], start_new_session=True)
print(lxd.folder.parent, flush=True)
time.sleep(600)
"""


def traces(bed, network):
    """Return what exists of a bed, by kind."""
    found = {'folder': [bed] if bed.exists() else []}
    found['cgroups'] = [path for path, _, _ in os.walk('/sys/fs/cgroup') if bed.name in path]
    for kind, pattern in {
        'loop devices': '/sys/block/loop*/loop/backing_file',
        'mounts': '/proc/[0-9]*/mountinfo',
        'processes': '/proc/[0-9]*/environ',
    }.items():
        found[kind] = []
        for file in Path('/').glob(pattern[1:]):
            with suppress(OSError):
                found[kind] += [file] if bed.name.encode() in file.read_bytes() else []
    found['network'] = []
    for process in Path('/proc').glob('[0-9]*'):
        with suppress(OSError):
            found['network'] += [process] if os.readlink(process / 'ns/net') == network else []
    return {kind: items for kind, items in found.items() if items}


@pytest.mark.parametrize(
    ('send', 'number', 'code'),
    [(os.killpg, signal.SIGINT, 130), (os.kill, signal.SIGKILL, -9)],
    ids=['ctrl-c', 'sigkill'],
)
def test_a_bed_refuses_a_second_one_and_leaves_nothing_behind(send, number, code):
    argv = [*BED, 'python', '-c', FILL_BED]
    process = subprocess.Popen(argv, cwd=CHECKOUT, stdout=subprocess.PIPE, start_new_session=True)
    try:
        bed = Path(process.stdout.readline().decode().strip())
        # Held open, so that the kernel cannot give its number to another namespace.
        with (bed / 'network').open() as namespace:
            network = os.readlink(f'/proc/self/fd/{namespace.fileno()}')
            everything = {'folder', 'cgroups', 'loop devices', 'mounts', 'processes', 'network'}
            assert set(traces(bed, network)) == everything

            second = subprocess.run([*BED, 'true'], cwd=CHECKOUT, capture_output=True, text=True)
            assert second.returncode == 1
            assert f'while the one in {bed} runs' in second.stderr

            send(process.pid, number)

            assert process.wait(60) == code
            deadline = time.monotonic() + 60
            while traces(bed, network) and time.monotonic() < deadline:
                time.sleep(0.1)
            assert traces(bed, network) == {}
    finally:
        process.kill()
        process.stdout.close()
        process.wait()
