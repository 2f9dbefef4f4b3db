"""What the guard lets through and what it refuses, with real systemd, snapd, sudo and dpkg."""

import shlex

import pytest

from tests.chaos.shell import Shell
from tests.chaos.unit import wait_for
from tests.testbed.host import CHECKOUT
from tests.testbed.machines import Lxd

pytestmark = pytest.mark.on_debian('12', '13-rust')

SCRIPTS = CHECKOUT / 'kicker/_daemon/shell'
SLEEPER = '[Service]\nExecStart=sleep infinity\n{}\n[Install]\nWantedBy=multi-user.target\n'
UNITS = {
    'up': SLEEPER.format('ExecReload=touch /run/reloaded'),
    'plain': SLEEPER.format(''),
    'down': SLEEPER.format(''),
    'spare': SLEEPER.format(''),
    'enabled': SLEEPER.format(''),
    'umbrella': '[Unit]\nWants=part.service\n[Service]\nType=oneshot\nRemainAfterExit=yes\n'
    'ExecStart=true\n',
    'part': SLEEPER.format('[Unit]\nPartOf=umbrella.service'),
}
SNAP = """
name: tool
version: '1'
confinement: classic
apps:
  up: {command: serve, daemon: simple}
  down: {command: serve, daemon: simple, install-mode: disable}
  enabled: {command: serve, daemon: simple, install-mode: disable}
  slow: {command: serve, daemon: notify, install-mode: disable, start-timeout: 1h}
  run: {command: run}
"""
PROCESSES = 'systemctl show -p Id,ActiveState,MainPID up plain down part snap.tool.{up,down,slow}'
# As a kick runs it.
GUARDED = """
rm -f /run/notes.* /run/went-on
timeout 60 unshare --mount --propagation slave bash /opt/run_guarded.sh /run/notes bash -c "$1" \
  3</dev/null >/run/output 2>&1 && echo 0 || echo $?
"""


class Guarded:
    def __init__(self, sh):
        self.sh = sh

    def run(self, script):
        """Return the exit status and the output, and check that no process has changed."""
        before = self.sh(PROCESSES)
        status = int(self.sh(f'{{ {GUARDED} }} 2>/dev/null', script))
        assert self.sh(PROCESSES) == before
        return status, self.sh('cat /run/output')

    def refused(self):
        return self.sh('cat /run/notes.refused 2>/dev/null || true')


@pytest.fixture(scope='module')
def guarded(debian):
    machine = Lxd.attach().launch('guard')
    sh = Shell(machine)
    for name in ('guard', 'run_guarded.sh', 'hook_tools/juju-reboot'):
        sh.write(f'/opt/{name}', (SCRIPTS / name).read_text())
    for name, text in UNITS.items():
        sh.write(f'/etc/systemd/system/{name}.service', text)
    sh.write('/opt/tool/meta/snap.yaml', SNAP)
    sh.write('/opt/tool/serve', '#!/bin/sh\nexec sleep infinity\n')
    sh.write('/opt/tool/run', '#!/bin/sh\nexec "$@"\n')
    sh(
        """chmod -R a+rx /opt; systemctl start up plain umbrella; systemctl stop part
        snap wait system seed.loaded; snap pack /opt/tool /opt
        snap install --classic --dangerous /opt/tool_*.snap; snap alias tool.run alias
        systemctl enable enabled snap.tool.enabled; systemctl mask masked
        systemctl start --no-block snap.tool.slow"""
    )
    yield Guarded(sh)
    sh.close()
    machine.delete()


@pytest.mark.parametrize(
    'question',
    [
        'systemctl is-active down',
        '/bin/systemctl --quiet is-active up',
        'sudo systemctl show -p ActiveState restart',
        'systemctl -qp Id show up',
        'systemctl --type service list-units "u*"',
        'systemctl --version',
        'setpriv --reuid=nobody systemctl is-active up',
        'service down status | head -n 1',
        'runlevel',
        'snap services tool',
        'snap list nothing',
        '/snap/bin/tool.run echo restart "a  b"',
        'PATH=$PATH:/snap/bin alias=1 env alias printenv SNAP_NAME alias',
        'snap run tool.run echo hello',
        'snap debug confinement',
        'apt-get install --yes sudo',
        'mount -t proc | sort',
        'pgrep -x systemd',
        'pkill -0 -c -x systemd',
        'dpkg -l systemd',
        'dpkg --print-architecture',
    ],
)
def test_a_question_gets_the_real_answer(guarded, question):
    real = guarded.sh('bash -c "$1" >/run/output 2>&1 && echo 0 || echo $?', question)
    answer = int(real), guarded.sh('cat /run/output')
    assert answer[1] or '--quiet' in question
    assert guarded.run(question) == answer


@pytest.mark.parametrize(
    ('call', 'effect'),
    [
        ('systemctl daemon-reload', 'true'),
        ('systemctl enable down', 'systemctl is-enabled down'),
        ('systemctl disable --now spare', '! systemctl is-enabled spare'),
        ('systemctl mask masked', 'test -L /etc/systemd/system/masked.service'),
        ('systemctl --now enable up', 'systemctl is-enabled up'),
        ('systemctl reload up', 'rm /run/reloaded'),
        ('systemctl reload-or-restart up', 'rm /run/reloaded'),
        ('service up reload', 'rm /run/reloaded'),
        ('sudo systemctl start up plain.service', 'true'),
        ('service up start', 'true'),
        ('systemctl stop down', 'true'),
        ('systemctl try-restart down', 'true'),
        ('snap start tool.up', 'true'),
        ('snap start --enable tool.up', 'systemctl is-enabled snap.tool.up'),
        ('snap install --channel edge tool', 'true'),
        ('systemctl start --no-block apt-news.service esm-cache.service', 'true'),
        ('snap stop --disable tool.down', 'true'),
    ],
)
def test_a_call_that_changes_no_process_succeeds(guarded, call, effect):
    assert guarded.run(call)[0] == 0
    assert guarded.refused() == ''
    guarded.sh(effect)


@pytest.mark.parametrize(
    ('call', 'wanted'),
    [
        ('systemctl start down', 'start down'),
        ('systemctl start up down', 'start down'),
        ('systemctl start umbrella', 'start umbrella'),
        ('/bin/systemctl restart up', 'restart up'),
        ('sudo systemctl --no-block restart up.service', 'restart up.service'),
        ('env -i /usr/bin/systemctl stop up', 'stop up'),
        ('systemctl -s KILL kill up', 'kill up'),
        ('systemctl -ojson restart up status', 'restart up'),
        ('systemctl enable --now down', 'start down'),
        ('systemctl mask plain', 'mask plain'),
        ('systemctl mask spare', 'mask spare'),
        ('systemctl disable --now plain', 'stop plain'),
        ('systemctl disable spare enabled', 'disable enabled'),
        ('systemctl disable --now enabled; systemctl enable --now enabled', 'disable enabled'),
        ('snap stop --disable tool.enabled', 'disable snap.tool.enabled.service'),
        ('systemctl try-restart up', 'restart up'),
        ('systemctl reload-or-restart plain', 'restart plain'),
        ('systemctl reload-or-restart down', 'restart down'),
        ('systemctl isolate rescue.target', 'run systemctl isolate'),
        ('systemctl --user start up', 'run systemctl start'),
        ('systemctl restart "a password"', 'restart a service'),
        ('setpriv --reuid=nobody systemctl restart up', 'restart up'),
        ('ln -sf /usr/bin/systemctl /run/sc; /run/sc restart up', 'restart up'),
        ('su -c "systemctl restart up; touch /run/went-on"', 'restart up'),
        ('timeout 9 sh -c "systemctl restart up; touch /run/went-on"', 'restart up'),
        ('service up restart', 'restart up'),
        ('service down start', 'start down'),
        ('service up upgrade', 'run service upgrade'),
        ('/etc/init.d/nginx start', 'start nginx.service'),
        ('reboot', 'run reboot'),
        ('shutdown -r now', 'run shutdown'),
        ('snap restart tool.up', 'restart tool.up'),
        ('sudo snap start --enable tool', 'start tool'),
        ('snap stop tool.up', 'stop tool.up'),
        ('snap set tool password=hunter2', 'run snap set'),
        ('snap remove tool', 'run snap remove'),
        ('/snap/bin/tool.run systemctl restart up', 'restart up'),
        ('snap stop --disable tool.slow', 'stop tool.slow'),
        ('snap restart --reload tool.up', 'restart snap.tool.up.service'),
        ('mount -t tmpfs data /mnt', 'run mount'),
        ('umount /run/lock', 'run umount'),
        ('pkill sleep', 'run pkill'),
        ('KICKER_NOTES=/run/notes /opt/hook_tools/juju-reboot', 'run juju-reboot'),
        ('dpkg --configure -a', 'run dpkg'),
    ],
)
def test_a_call_that_would_change_a_process_ends_the_hook(guarded, call, wanted):
    guarded.run(f'trap "touch /run/went-on" EXIT; {call}; touch /run/went-on')
    assert guarded.refused() == wanted
    left = 'pgrep -f "[w]ent-on|[/]run_guarded|bash [-]p"'
    wait_for('the end of its processes', lambda: not guarded.sh.succeeds(left))
    assert not guarded.sh.succeeds('test -e /run/went-on')
    assert guarded.sh('systemctl is-enabled enabled snap.tool.enabled') == 'enabled\nenabled'


def test_the_mounts_never_reach_the_host_but_the_hosts_reach_the_hook(guarded):
    on_host = 'nsenter --target 1 --mount'
    mount = f'{on_host} mount -t tmpfs later /mnt; findmnt -no SOURCE /mnt; {on_host} umount /mnt'
    before = guarded.sh('cat /proc/1/mountinfo')
    assert guarded.run(f'cat /proc/1/mountinfo; {mount}') == (0, f'{before}\nlater')
    assert guarded.sh('ls -A /usr/local/games') == ''


def test_a_process_that_the_hook_leaves_behind_lives_on_and_stays_guarded(guarded):
    later = 'until [ -e /run/go ]; do sleep 0.05; done; systemctl is-active up; systemctl stop up'
    assert guarded.run(f'sh -c {shlex.quote(later)} >/run/later 2>&1 & exit 3')[0] == 3
    guarded.sh('touch /run/go')
    wait_for('its refusal', lambda: 'may not stop up' in guarded.sh('cat /run/later'))
    assert guarded.sh('head -n 1 /run/later; systemctl is-active up') == 'active\nactive'


@pytest.mark.parametrize(('version', 'hands_over'), [('99.1', True), ('2.9', False)])
def test_snap_still_hands_over_to_a_newer_snapd_snap(guarded, version, hands_over):
    folder = '/snap/snapd/current/usr'
    guarded.sh('mount --mkdir -t tmpfs newer /snap/snapd')  # Debian 13 has that snap, read-only.
    guarded.sh.write(f'{folder}/lib/snapd/info', f'VERSION={version}\n')
    guarded.sh.write(f'{folder}/bin/snap', '#!/bin/sh\necho from the snap\n')
    guarded.sh('chmod +x $1/bin/snap', folder)
    try:
        assert ('from the snap' in guarded.run('snap version')[1]) == hands_over
    finally:
        guarded.sh('umount /snap/snapd')
