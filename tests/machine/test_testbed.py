"""The test bed's machines survive a power cut."""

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
