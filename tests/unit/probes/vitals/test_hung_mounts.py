"""A network mount that does not answer, with the calls and the clock in the test's hands."""

import errno
import json
import os

import pytest

from kicker._probes.workload.vitals import disk_check
from kicker._probes.workload.vitals.disk_check import SILENCE, DiskCheck
from tests.unit.probes.vitals.test_file_systems_and_addresses import (
    DATA,
    ROOT,
    following_db,
    learnt,
)

NFS = DATA._replace(type='nfs4')
SILENT = ['/srv is not answering']


class Machine:
    """It is also the check's host, table of mounts and background."""

    def __init__(self):
        self.now, self.mounts, self.calls, self.error = 100.0, [ROOT, NFS], {}, None
        self.start_daemon(learnt(NFS).saved())

    def start_daemon(self, saved):
        self.calls.clear()
        self.check = DiskCheck(self, following_db(), self)
        self.check.file_systems.restore(json.loads(json.dumps(saved)), rebooted=False)

    def was_intended(self, since):
        return lambda: False

    def read(self):
        return self.mounts

    def has_changed(self):
        return True

    def is_free(self, job):
        return False

    def start(self, job, call, take):
        self.calls.setdefault(job, (call, take))

    def statvfs(self, point):
        if self.error:
            raise OSError(self.error, os.strerror(self.error))
        return os.statvfs_result((4096, 4096, 10**6, 10**5, 10**5, 0, 0, 0, 0, 255))

    def answer(self):
        """End the latest call."""
        _, (call, take) = self.calls.popitem()
        try:
            usage = call()
        except OSError:
            return
        take(usage)

    def wait(self, seconds):
        self.now += seconds
        self.check.look(self.now, afresh=True)
        return [each['reason'] for each in self.check.file_systems.faults(self.now)]


@pytest.fixture
def machine(monkeypatch):
    machine = Machine()
    monkeypatch.setattr(disk_check, 'PolledHostMounts', lambda: machine)
    monkeypatch.setattr(os, 'statvfs', machine.statvfs)
    assert machine.wait(0) == []
    return machine


def test_a_slow_mount_is_no_fault(machine):
    for _ in range(3):
        assert machine.wait(SILENCE - 1) == []
        machine.answer()
        machine.wait(1)


def test_a_hung_mount_is_a_fault_until_it_answers_even_after_a_restart_of_the_daemon(machine):
    assert machine.wait(SILENCE) == SILENT
    machine.start_daemon(machine.check.file_systems.saved())
    assert machine.wait(0) == SILENT
    machine.answer()
    assert machine.wait(0) == []


def test_a_new_mount_recovers_though_the_call_to_the_old_one_still_hangs(machine):
    assert machine.wait(SILENCE) == SILENT
    machine.mounts = [ROOT, NFS._replace(id='3')]
    machine.wait(1)
    machine.answer()
    assert (machine.wait(0), len(machine.calls)) == ([], 2)


@pytest.mark.parametrize(
    ('error', 'reasons'), [(errno.ESTALE, SILENT), (errno.ENOTCONN, SILENT), (errno.EACCES, [])]
)
def test_an_error_counts_only_if_it_says_that_the_server_has_gone(machine, error, reasons):
    machine.error = error
    machine.answer()
    assert machine.wait(SILENCE) == reasons
