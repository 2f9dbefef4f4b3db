"""The test bed's machines survive a power cut, and do not use up each other's kernel keys."""

from concurrent.futures import ThreadPoolExecutor

from tests.testbed.machines import Lxd

FAILED_UNITS = 'systemctl status --state=failed --no-pager --full --lines=20 || true'


def test_a_machine_comes_back_from_a_power_cut_as_it_was(tmp_path):
    (tmp_path / 'note').write_text('kept')
    machine = Lxd.attach().launch('rebooted')
    try:
        machine.push(tmp_path, '/opt/notes')
        boot = machine.run(['cat', '/proc/sys/kernel/random/boot_id']).stdout

        machine.power_off()
        machine.power_on()

        assert machine.run(['cat', '/proc/sys/kernel/random/boot_id']).stdout != boot
        assert machine.run(['cat', '/opt/notes/note']).stdout == 'kept'
        assert machine.run(['hostname']).stdout == 'rebooted\n'
        assert machine.run(['hostname', '-I']).stdout.split() == [machine.address]
        state = machine.run(['systemctl', 'is-system-running'], check=False).stdout
        assert state == 'running\n', machine.run(['sh', '-c', FAILED_UNITS]).stdout
    finally:
        machine.delete()


def root_keys(machine):
    """Return the ids of the kernel keys that count against the quota of this machine's root."""
    keys = [line.split() for line in machine.run(['cat', '/proc/keys']).stdout.splitlines()]
    return {key[0] for key in keys if key[5] == '0'}


def test_machines_that_are_launched_together_share_no_quota_of_kernel_keys(request):
    def launch(hostname):
        machine = Lxd.attach().launch(hostname)
        request.addfinalizer(machine.delete)
        return machine

    with ThreadPoolExecutor() as pool:
        first, second = pool.map(launch, ['first', 'second'])
    first_keys, second_keys = root_keys(first), root_keys(second)

    assert first_keys
    assert second_keys
    assert first_keys.isdisjoint(second_keys)
