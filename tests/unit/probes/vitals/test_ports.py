"""The rules for ports, on a machine whose sockets and clock the test sets."""

import itertools
import json

import pytest

from kicker._probes.network.sock_diag import Listener
from kicker._probes.workload.vitals.owners import Socket
from kicker._probes.workload.vitals.ports import CONFIRM, Ports
from kicker._probes.workload.vitals.processes import KERNEL, UNKNOWN, Holder
from kicker._probes.workload.vitals.services import LASTING, RunningService, Services

MQ = Holder(10, 'beam.smp', '/system.slice/mq.service')
CLOSED = ['port 5672 of mq.service is closed']


class Machine:
    def __init__(self):
        self.now, self.intended, self.alive = 1000.0, False, {10}
        self.running, self.sockets, self.holders = {}, {}, {}
        self._inodes = itertools.count(1)
        self._begin()
        self.start('mq.service')

    def _begin(self):
        self.services = Services(booted=self.now)
        self.ports = Ports(self.services, range(32768, 61000), self.alive.__contains__)

    def restart_daemon(self, *, rebooted=False):
        saved, booted = json.loads(json.dumps(self.ports.saved())), self.services.booted
        self._begin()
        self.services.booted = self.now if rebooted else booted
        self.ports.restore(saved, rebooted=rebooted)
        self.services.follow(self.running, self.now)
        self.sockets = {i: Socket(s.listener, self.now, True) for i, s in self.sockets.items()}

    def start(self, name, main_pid=10):
        self.running[name] = RunningService(name, '/c' if main_pid else '', main_pid, self.now)
        self.services.follow(self.running, self.now)

    def stop(self, name):
        del self.running[name]
        self.services.follow(self.running, self.now)

    def open(self, port, holder=MQ, protocol='tcp'):
        inode = next(self._inodes)
        listener = Listener(protocol, f'{port}/{protocol}', port, inode, 0, 0)
        self.sockets[inode], self.holders[inode] = Socket(listener, self.now), holder
        return inode

    def lasting(self, *arguments):
        inode = self.open(*arguments)
        assert self.wait(LASTING) == []
        return inode

    def close(self, inode):
        del self.sockets[inode]

    def wait(self, seconds):
        """Look now and after this long, and return the reasons."""
        for step in 0, seconds:
            self.now += step
            self._compare()
            for each in self.ports.holder_wanted:
                each.holder, each.holder_found = self.holders[each.listener.inode], self.now
            self._compare()
            self.ports.advance(self.now)
        return [fault['reason'] for fault in self.ports.faults(self.now)]

    def _compare(self):
        self.ports.compare(self.sockets.values(), self.now, lambda: lambda: self.intended)


@pytest.fixture
def machine():
    return Machine()


def test_a_lasting_port_is_closed_after_a_second_look_and_until_it_opens(machine):
    machine.close(machine.lasting(5672))
    assert machine.wait(CONFIRM / 2) == []
    assert machine.wait(CONFIRM / 2) == CLOSED
    machine.open(5672)
    assert machine.wait(0) == []


def test_a_short_lived_port_is_not_learnt_and_its_holder_is_never_sought(machine):
    inode = machine.open(5672)
    machine.wait(LASTING - 1)
    assert machine.sockets[inode].holder is None
    machine.close(inode)
    assert machine.wait(LASTING) == []


def test_a_service_that_is_down_or_has_just_started_has_no_closed_port(machine):
    machine.close(machine.lasting(5672))
    machine.stop('mq.service')
    assert machine.wait(600) == []
    machine.start('mq.service')
    assert machine.wait(LASTING - 1) == []
    assert machine.wait(1) == CLOSED


@pytest.mark.parametrize(('intended', 'reasons'), [(True, []), (False, CLOSED)])
def test_the_verdict_waits_for_whether_the_charm_did_it(machine, intended, reasons):
    machine.close(machine.lasting(5672))
    machine.intended = None
    assert machine.wait(30) == []
    machine.intended = intended
    assert machine.wait(1) == reasons
    assert len(machine.ports) == len(reasons)


def test_the_hooks_of_a_refresh_do_not_excuse_a_port_that_was_closed_before(machine):
    machine.close(machine.lasting(5672))
    machine.wait(1)
    machine.intended = True
    machine.restart_daemon()
    assert machine.wait(0) == CLOSED


def test_after_a_reboot_only_fixed_ports_are_expected_whatever_hooks_ran(machine):
    machine.lasting(5672), machine.lasting(40000)
    machine.sockets, machine.intended = {}, True
    machine.start('mq.service')
    machine.restart_daemon(rebooted=True)
    assert machine.wait(LASTING - 1) == []
    assert machine.wait(1) == CLOSED


@pytest.mark.parametrize('how', ['replaced', 'ended'])
def test_an_ephemeral_port_is_expected_until_it_is_replaced_or_its_process_ends(machine, how):
    machine.close(machine.lasting(40000))
    assert machine.wait(1) == ['port 40000 of mq.service is closed']
    machine.open(40001) if how == 'replaced' else machine.alive.clear()
    assert machine.wait(1) == []


def test_another_service_on_the_same_port_number_hides_no_loss(machine):
    machine.open(5672, Holder(5, 'resolved', '/system.slice/systemd-resolved.service'))
    machine.close(machine.lasting(5672))
    assert machine.wait(1) == CLOSED
    machine.restart_daemon()
    assert machine.wait(0) == CLOSED


def test_a_port_that_passes_to_another_service_is_then_that_one_s(machine):
    machine.start('new.service')
    machine.close(machine.lasting(5672))
    machine.close(machine.lasting(5672, Holder(11, 'new', '/system.slice/new.service')))
    assert machine.wait(1) == ['port 5672 of new.service is closed']


@pytest.mark.parametrize(
    ('port', 'holder', 'protocol'),
    [
        (22, Holder(2, 'sshd', '/system.slice/ssh.service'), 'tcp'),
        (80, MQ._replace(is_socket_unit=True), 'tcp'),
        (80, Holder(2, 'python3', '/user.slice/user-0.slice/session-1.scope'), 'tcp'),
        (80, Holder(2, 'mq', '/lxc.payload.c1/system.slice/mq.service'), 'tcp'),
        (80, Holder(2, 'pod', '/kubepods.slice/docker-1.scope'), 'tcp'),
        (80, UNKNOWN, 'tcp'),
        (5900, Holder(2, 'qemu', '/machine.slice/machine-qemu.scope'), 'tcp'),
        (17070, Holder(2, 'jujud', '/system.slice/jujud-machine-0.service'), 'tcp'),
        (30080, MQ._replace(program='kube-proxy'), 'tcp'),
        (6801, MQ._replace(program='ceph-osd'), 'tcp'),
        (8080, MQ._replace(program='forkproxy'), 'tcp'),
        (40000, KERNEL, 'tcp'),
        (68, MQ, 'udp'),
        (10000, MQ, 'udp'),
    ],
)
def test_what_is_not_the_workload_s_or_comes_and_goes_is_not_learnt(
    machine, port, holder, protocol
):
    machine.start('once.service', main_pid=0)
    machine.close(machine.lasting(port, holder, protocol))
    assert machine.wait(LASTING) == []


@pytest.mark.parametrize(
    ('port', 'holder', 'protocol', 'name'),
    [
        (53, MQ, 'udp', 'UDP port 53 of mq.service'),
        (51820, KERNEL, 'udp', 'UDP port 51820 of once.service'),
        (
            80,
            Holder(2, 'conmon', '/machine.slice/libpod-conmon-1.scope'),
            'tcp',
            'port 80 of conmon',
        ),
        (80, Holder(2, 'tp', '/system.slice/jujud-machine-3.service'), 'tcp', 'port 80 of tp'),
    ],
)
def test_ports_of_one_shots_containers_and_bare_daemons_count(
    machine, port, holder, protocol, name
):
    machine.start('once.service', main_pid=0)
    machine.close(machine.lasting(port, holder, protocol))
    assert machine.wait(1) == [f'{name} is closed']


def test_a_container_has_a_minute_to_return_after_a_one_shot_restarts(machine):
    machine.start('compose.service', main_pid=0)
    inode = machine.lasting(5672, MQ._replace(program='docker-proxy'))
    machine.stop('compose.service')
    machine.close(inode)
    assert machine.wait(10) == []
    machine.start('compose.service', main_pid=0)
    assert machine.wait(LASTING - 1) == []
    assert machine.wait(1) == CLOSED


@pytest.mark.parametrize('name', ['5672', '5672/tcp', 'mq.service'])
def test_forget(machine, name):
    machine.close(machine.lasting(5672))
    machine.wait(1)
    assert not any(map(machine.ports.forget, ['567', '5672/udp', '']))
    assert machine.ports.forget(name)
    assert machine.wait(LASTING) == []


def test_the_port_of_one_transfer_is_not_learnt(machine):
    machine.wait(LASTING + 1)
    for inode in (
        machine.lasting(45000),
        machine.lasting(4444, MQ._replace(pid=9, program='socat')),
    ):
        machine.close(inode)
    assert machine.wait(LASTING) == []


def test_a_port_of_the_kernel_that_no_one_shot_can_have_made_is_not_learnt(machine):
    machine.start('tune.service', main_pid=0)
    machine.wait(LASTING)
    machine.close(machine.lasting(4789, KERNEL, 'udp'))
    assert machine.wait(LASTING) == []


def test_another_one_shots_start_does_not_end_a_standing_fault(machine):
    machine.start('wg.service', main_pid=0)
    machine.close(machine.lasting(51820, KERNEL, 'udp'))
    faults = machine.wait(LASTING)
    machine.start('tune.service', main_pid=0)
    assert machine.wait(1) == faults == ['UDP port 51820 of wg.service is closed']


def stop_in_a_hook(machine, *, told_first=True):
    """The port's own verdict and the news of the stop may come in either order."""
    machine.intended = True
    machine.stop('mq.service')
    if told_first:
        machine.ports.note_intended_stop('mq.service')
    machine.sockets.clear()
    assert machine.wait(1) == []
    if not told_first:
        machine.ports.note_intended_stop('mq.service')
    machine.intended = False


@pytest.mark.parametrize('told_first', [True, False])
@pytest.mark.parametrize('port', [5672, 5673])
def test_after_the_charm_s_restart_a_service_must_listen_on_some_port(machine, told_first, port):
    machine.lasting(5672)
    stop_in_a_hook(machine, told_first=told_first)
    machine.start('mq.service')
    machine.open(22, Holder(2, 'sshd', '/system.slice/ssh.service'))
    assert machine.wait(LASTING - 1) == []
    assert machine.wait(1) == CLOSED
    machine.restart_daemon()
    assert machine.wait(0) == CLOSED
    machine.open(port)
    assert machine.wait(0) == []


def test_the_charm_may_keep_a_service_stopped_and_then_move_or_drop_its_ports(machine):
    machine.lasting(5672), machine.lasting(15672), machine.lasting(53, MQ, 'udp')
    stop_in_a_hook(machine)
    young = machine.open(22, Holder(2, 'sshd', '/system.slice/ssh.service'))
    assert (machine.wait(1), machine.sockets[young].holder) == ([], None)
    assert machine.wait(600) == []
    machine.start('mq.service')
    machine.wait(LASTING - 1)
    machine.open(5673)
    assert machine.wait(1) == machine.wait(600) == []


def test_a_port_that_has_lasted_since_the_charm_s_restart_is_expected_itself_again(machine):
    machine.lasting(5672)
    stop_in_a_hook(machine)
    machine.start('mq.service')
    machine.open(15672)
    machine.close(machine.lasting(5672))
    assert machine.wait(1) == CLOSED


def test_a_good_restart_does_not_hide_a_bad_one_right_after_it(machine):
    machine.lasting(5672)
    stop_in_a_hook(machine)
    machine.start('mq.service')
    machine.open(5672)
    machine.wait(5)
    stop_in_a_hook(machine)
    machine.start('mq.service')
    assert machine.wait(LASTING) == CLOSED


def test_a_udp_port_may_move_out_of_sight_in_the_charm_s_restart(machine):
    machine.lasting(53, MQ, 'udp')
    stop_in_a_hook(machine)
    machine.start('mq.service')
    machine.open(5353, MQ, 'udp')
    assert machine.wait(LASTING) == []
