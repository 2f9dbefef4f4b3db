"""A watch in the sandboxed daemon reads what it would in root's shell."""

import json

import pytest

from tests.chaos.unit import wait_for
from tests.testbed.packages import install_packages

pytestmark = pytest.mark.slow

STRICT = {
    'PrivateDevices': 'yes',
    'ProtectProc': 'invisible',
    'ProtectKernelModules': 'yes',
    'CapabilityBoundingSet': 'cap_dac_override',
    'ProtectSystem': 'strict',
}
DEVICES = {'PrivateDevices': 'no'}
PROCESSES = {'ProtectProc': 'default'}

SNAP = """
mkdir -p /root/hello/meta; chmod 755 /root/hello
printf '#!/bin/sh\\necho $SNAP_NAME\\n' >/root/hello/run; chmod 755 /root/hello/run
echo '{name: hello, version: "1", confinement: classic, apps: {hello: {command: run}}}' \\
  >/root/hello/meta/snap.yaml
mksquashfs /root/hello /root/hello.snap -all-root -quiet
snap install --dangerous --classic /root/hello.snap
"""


def reported(unit):
    status = json.loads(unit.sh('kicker status --format json || true'))
    return {name.removeprefix('extra/'): watch for name, watch in status['watches'].items()}


def await_watch(unit, name, state):
    def find():
        watch = reported(unit).get(name, {})
        return watch if watch.get('state') == state else None

    return wait_for(f'{name} to be {state}', find)


def sandbox(unit):
    return {name: unit.show(name) for name in STRICT}


@pytest.fixture(scope='module')
def pid(deployed):
    """A process of another user's."""
    deployed.sh('systemd-run --quiet --unit=other --uid=ubuntu sleep infinity')
    return deployed.sh('systemctl show --value --property=MainPID other').strip()


@pytest.mark.parametrize(
    ('path', 'opened'),
    [
        ('/dev/disk/by-label/x', DEVICES),
        ('/lib/modules/9.9/x.ko', {'ProtectKernelModules': 'no'}),
        ('/proc/PID', PROCESSES),
        (
            '/proc/PID/exe',
            PROCESSES | {'CapabilityBoundingSet': 'cap_dac_override cap_sys_ptrace'},
        ),
        ('/dev/shm/x', {}),
        ('/dev', DEVICES),
    ],
)
def test_the_sandbox_opens_as_far_as_a_file_needs(unit, define, pid, path, opened):
    path = path.replace('PID', pid)
    unit.sh('test -e $1 || install -D /dev/null $1', path)
    define(f'dict(it=kicker.File({path!r}))')
    await_watch(unit, 'it', 'ready')
    assert sandbox(unit) == STRICT | opened


def test_the_sandbox_opens_when_a_link_comes_to_lead_into_it_and_closes_after(unit, define):
    define("dict(it=kicker.File('/srv/disk'))")
    await_watch(unit, 'it', 'not-ready')
    assert sandbox(unit) == STRICT
    unit.sh('install -D /dev/null /dev/mapper/data; ln -s /dev/mapper/data /srv/disk')
    await_watch(unit, 'it', 'ready')
    unit.settle()
    daemon = unit.show('MainPID')
    define("dict(it=kicker.File('/srv/disk'), other=kicker.File('/'))")
    assert (sandbox(unit), unit.show('MainPID')) == (STRICT | DEVICES, daemon)
    unit.sh('rm /dev/mapper/data')
    await_watch(unit, 'it', 'not-ready')
    with unit.on('config-changed', "charm.extra.check('it')"):
        unit.sh.write(f'{unit.home}/watches', "dict(it=kicker.File('/'))")
        unit.ask_for_hook()
        unit.await_hook()
    assert sandbox(unit) == STRICT


def test_a_listening_port_is_seen_from_the_strict_sandbox(unit, define):
    define("dict(it=kicker.TCP('127.0.0.1:8123', connect=False, wake_on=['listener']))")
    await_watch(unit, 'it', 'not-ready')
    unit.sh('systemd-run --quiet --unit=listener python3 -m http.server --bind :: 8123')
    await_watch(unit, 'it', 'ready')
    assert sandbox(unit) == STRICT


def test_commands_have_a_shells_surroundings(unit, define):
    define(
        """dict(
            temporary=kicker.Command(['runuser', '-u', 'ubuntu', '--', 'mktemp'], timeout=30),
            home=kicker.Command(['sh', '-c', 'echo $HOME $(umask)'], output=True, timeout=30),
            name=kicker.Command(['hostname'], output=True, period=0.5),
            user=kicker.Command(
                ['sh', '-c', 'echo $(id) $HOME $PWD $A'],
                user='ubuntu', env={'A': 'b'}, cwd='/srv', output=True, timeout=30,
            ),
        )"""
    )
    await_watch(unit, 'temporary', 'ready')
    assert await_watch(unit, 'home', 'ready')['data']['output'] == '/root 0022'
    expected = f'{unit.sh("id ubuntu").strip()} /home/ubuntu /srv b'
    assert await_watch(unit, 'user', 'ready')['data']['output'] == expected
    before = unit.sh('hostname').strip()
    unit.sh('hostname renamed')
    try:
        wait_for('the name', lambda: reported(unit)['name']['data'].get('output') == 'renamed')
    finally:
        unit.sh('hostname $1', before)


def test_a_command_can_start_a_snap_beside_the_strict_sandbox(unit, define):
    unit.sh(SNAP)
    define("dict(it=kicker.Command(['hello'], output=True, timeout=30))")
    assert await_watch(unit, 'it', 'ready')['data']['output'] == 'hello'
    assert sandbox(unit) == STRICT


@pytest.mark.parametrize(
    ('timeout', 'kill'),
    [
        (10, ''),
        (600, '--kill-whom=main --signal=KILL $1'),
        (600, '--signal=ABRT $1'),
        (600, '--kill-whom=main --signal=KILL ${1%.service}-programs'),
    ],
    ids=['timeout', 'crash', 'watchdog', 'supervisor'],
)
def test_what_su_starts_ends_with_its_probe_or_its_daemon(unit, define, timeout, kill):
    def sleepers():
        return unit.sh('pgrep --full --exact "sleep 901" || true').split()

    install_packages(unit.sh.machine, 'libpam-systemd')
    argv = ['su', 'ubuntu', '-c', 'sleep 901']
    define(f'dict(it=kicker.Command({argv}, timeout={timeout}, period=1))')
    first = wait_for('a sleep', sleepers)[0]
    if kill:
        assert 'session-' in unit.sh('cat /proc/$1/cgroup', first)  # It has left the service.
        unit.sh(f'systemctl kill {kill}', unit.service)
    wait_for('that sleep to end', lambda: first not in sleepers())
    # logind can keep the record of a session whose su is killed while it is still opening it.
    wait_for('the next sleep', sleepers)
    define('{}')
    wait_for('every sleep to end', lambda: not sleepers())
    wait_for('no session', lambda: not unit.sh('loginctl list-sessions --no-legend').strip())


def test_a_custom_probe_imports_whatever_a_hook_can(unit, define):
    install_packages(unit.sh.machine, 'python3-psycopg2')
    # As a charm stages them: the module in its venv, and the library only in the charm.
    unit.sh(
        'cp -r /usr/lib/python3/dist-packages/psycopg2 $1/venv/lib/python3*/site-packages/;'
        'mkdir -p $1/lib; mv /usr/lib/*-linux-gnu/libpq.so.5* $1/lib/; ldconfig',
        unit.charm_folder,
    )
    unit.sh.write(
        f'{unit.charm_folder}/src/database.py',
        'import psycopg2\ndef has_libpq(): return psycopg2.extensions.libpq_version() > 0\n',
    )
    define("dict(it=kicker.Custom('database:has_libpq', timeout=30))")
    await_watch(unit, 'it', 'ready')


def test_a_failure_is_explained_in_the_status_and_the_journal(unit, define):
    define(
        """dict(
            fails=kicker.Command(
                ['sh', '-c', 'echo "$PGPASSWORD was refused" >&2; exit 2'],
                env={'PGPASSWORD': 'hush'}, timeout=30,
            ),
            raises=kicker.Custom('probes:exists', wrong=1, timeout=30),
            absent=kicker.Command(['absent'], timeout=30),
        )"""
    )
    for name, state in ('fails', 'not-ready'), ('raises', 'unknown'), ('absent', 'unknown'):
        await_watch(unit, name, state)
    unit.settle()
    status = unit.sh('kicker status')
    opening = status.partition('\n\n')[0]
    assert 'up to date' in opening
    assert 'extra/absent is unknown: cannot run absent: no such file or directory' in opening
    assert 'The last probe of extra/fails printed:\n  *** was refused' in status
    assert 'The last probe of extra/raises printed:\n  TypeError' in status
    wait_for('the journal', lambda: '  *** was refused' in unit.journal())
    assert 'hush' not in status + unit.journal() + unit.debug_log()
