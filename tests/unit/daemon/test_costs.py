"""The counts behind docs/performance.md. Its times are the benchmark's business."""

import os
import subprocess
import threading

import kicker
from kicker import _files
from kicker._charm.backend import DesiredState
from kicker._charm.machine import MachineBackend
from kicker._protocol.settings import DEFAULT_HANDLER_TIMEOUT

from .rig import until


def run_hook(rig, watches):
    backend = MachineBackend(rig.paths, rig.charm, {'JUJU_HOOK_NAME': 'update-status'})
    snapshot = backend.snapshot()
    backend.commit(lambda: DesiredState(watches, DEFAULT_HANDLER_TIMEOUT, None, []))
    return snapshot


def test_hooks_and_probes_that_find_nothing_new_start_no_process_and_write_nothing(
    installed, mocker
):
    rig = installed

    def is_at_rest():
        kept, live = _files.load(rig.paths.last_report) or {}, rig.report()
        read = live['watches']['switch']['probed']
        return read and not live['owed'] and kept.get('acknowledged') == live['generation']

    def files():
        return {path: path.lstat().st_mtime_ns for path in rig.root.rglob('*')}

    watches = {'switch': kicker.File(rig.switch, period=0.01)}
    run_hook(rig, watches)
    until(is_at_rest)
    before, processes = files(), mocker.spy(subprocess.Popen, '__init__')
    for _ in range(5):
        probed = rig.report()['watches']['switch']['probed']
        until(lambda last=probed: rig.report()['watches']['switch']['probed'] > last)
        assert run_hook(rig, watches)['readings']['switch']['state'] == 'not-ready'
    assert processes.call_count == 0
    assert files() == before


def test_descriptors_and_threads_stay_flat_through_many_changes(installed):
    rig, folder, names = installed, installed.root / 'files', [f'f{n}' for n in range(20)]

    def all_read(state):
        watches = rig.report()['watches']
        return all(watches[name]['state'] == state for name in names)

    def descriptors():
        return len(os.listdir('/proc/self/fd'))

    rig.send(do='pause', **{'for': None})  # A kick under way has a pipe.
    folder.mkdir()
    for name in names:
        (folder / name).touch()
    run_hook(rig, {name: kicker.File(folder / name) for name in names})
    until(lambda: all_read('ready'))
    before = descriptors(), threading.active_count()
    for _ in range(5):
        away = folder.rename(rig.root / 'away')
        until(lambda: all_read('not-ready'))
        away.rename(folder)
        until(lambda: all_read('ready'))
    until(lambda: descriptors() <= before[0])
    until(lambda: threading.active_count() <= before[1])
