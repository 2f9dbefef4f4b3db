"""The sandbox, other users, odd text, secrets and limits."""

import json
import re
import time

import pytest

from tests.chaos import faults
from tests.chaos.unit import wait_for

pytestmark = pytest.mark.on_debian('12', '13')

ODD = '\'"$(touch /tmp/ran)`touch /tmp/ran` %n %s\nExecStart=/bin/false\x1b[31m\udcff'

SERVER = """
import http.server
class Echo(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.path == '/' else 401)
        self.end_headers()
http.server.HTTPServer(('127.0.0.1', 8080), Echo).serve_forever()
"""

SNAP = """
mkdir -p /root/plain/meta; chmod 755 /root/plain
printf 'name: plain\\nversion: "1"\\nconfinement: classic\\n' >/root/plain/meta/snap.yaml
mksquashfs /root/plain /root/plain.snap -all-root -quiet
snap install --dangerous --classic /root/plain.snap
"""


@pytest.fixture
def watch(unit, define):
    """Gives the unit more watches, and returns once all are as wanted."""

    def watch(expression, **wanted):
        define(expression)
        await_states(unit, **wanted)

    return watch


@pytest.fixture(scope='module')
def server(deployed):
    deployed.sh('systemd-run --quiet python3 -c "$1"', SERVER)


def await_states(unit, **wanted):
    words = [f'{name}={state.replace("_", "-")} (' for name, state in wanted.items()]
    wait_for(str(wanted), lambda: all(word in unit.status() for word in words))


def dying_with(text):
    """Return code that exits with this as its last line, which the kick passes to Juju's log."""
    return f'import os; os.write(2, os.fsencode({text!a})); os._exit(3)'


def is_one_bounded_line(text):
    return text.isprintable() and len(text) <= 500


@pytest.mark.usefixtures('server')
def test_watches_work_inside_the_strict_sandbox(unit, watch):
    unit.sh('install -d -m 700 -o ubuntu /home/ubuntu/own /tmp/own')
    watch(
        """dict(
            home=kicker.File('/home/ubuntu/own/file', content=True),
            tmp=kicker.File('/tmp/own/file'),
            snap=kicker.Snap('plain'),
            web=kicker.HTTP('http://localhost:8080/', period=0.5),
            port=kicker.TCP('127.0.0.1:8080', period=0.5),
        )""",
        **dict.fromkeys(['home', 'tmp', 'snap'], 'not_ready'),
        **dict.fromkeys(['web', 'port'], 'ready'),
    )
    assert unit.show('ProtectSystem') == 'strict'

    unit.sh(
        'for at in /home/ubuntu /tmp; do install -m 600 -o ubuntu /dev/null $at/own/file; done'
    )
    unit.sh(SNAP)
    unit.sh('systemctl stop $1', unit.workload)

    await_states(unit, home='ready', tmp='ready', snap='ready')
    unit.settle()
    unit.sh('systemctl start $1', unit.workload)


def exposure(unit):
    report = unit.sh('systemd-analyze security --offline=true $1', unit.unit_file)
    return float(re.search(r'exposure level for \S+ ([\d.]+)', report)[1])


def test_programs_run_outside_the_sandbox_and_the_daemon_stays_inside(unit, watch):
    strict = exposure(unit)
    watch(
        f"""dict(
            sudo=kicker.Command(['sudo', '-u', 'ubuntu', 'test', '-e', '/tmp/flag'], period=0.5),
            manager=kicker.Command(['systemctl', 'is-active', '{unit.workload}'], timeout=30),
            own=kicker.Custom('probes:exists', path='/tmp/flag', period=0.5, timeout=30),
            writes=kicker.Command(['touch', '/etc/written'], timeout=30),
        )""",
        sudo='not_ready',
        manager='ready',
        own='not_ready',
        writes='ready',
    )
    assert exposure(unit) == strict < 3
    for folder in 'permits', 'code', 'code/current/kicker':
        touch = f'touch {unit.state_folder}/{folder}/new'
        assert 'Read-only' in unit.sh(f'nsenter -m -t {unit.show("MainPID")} {touch} || true')

    unit.sh('touch /tmp/flag')

    await_states(unit, sudo='ready', own='ready')


@pytest.mark.parametrize('fault', ['stop', 'kill --signal=KILL'])
def test_the_service_for_programs_comes_back_with_no_hook(unit, watch, fault):
    watch("dict(it=kicker.Command(['test', '-e', '/tmp/back'], period=0.5))", it='not_ready')
    daemons = unit.daemons()

    # A stop counts as cancelled if systemd has already queued the next start.
    unit.sh(f'systemctl {fault} kicker-$1-0-programs || true; touch /tmp/back', unit.app)

    await_states(unit, it='ready')
    unit.sh('rm /tmp/back')
    assert unit.daemons() == daemons


def test_the_service_for_programs_goes_with_the_last_program(unit, define):
    traces = 'ls /etc/systemd/system /run/kicker; systemctl list-units --all; ps -eww -o args'
    define("dict(it=kicker.Command(['true']))")
    assert '-0-programs' in unit.sh(traces)
    define('{}')
    assert not re.findall(r'-0-programs|--programs', unit.sh(traces))


def test_odd_text_stays_text_on_one_bounded_line(unit, watch):
    long = ODD * 3
    watch(f'dict(odd=kicker.File({"/srv/" + long!a}))', odd='not_ready')
    status = unit.status()
    with unit.on('changed', f'raise RuntimeError({ODD * 100!a})'):
        unit.change()
        unit.await_summary('handler failing: RuntimeError at src/charm.py:')
        reasons = [unit.summary(), unit.hook().health]
    with unit.on('changed', dying_with(ODD.replace('\n', ' ') * 100)):
        unit.change()
        unit.await_summary('handler failing: the charm exited with status 3')
        reasons += [unit.summary(), unit.hook().health]
    entries = [json.loads(line)['MESSAGE'] for line in unit.journal('json').splitlines()]
    logged = [line for line in unit.debug_log().split('\n') if 'kicker: ' in line]

    for shown in [status], entries, logged:
        assert any('$(touch /tmp/ran)`touch /tmp/ran` %n %s' in text for text in shown)
        assert all(map(is_one_bounded_line, shown))
    reasons += [entry for entry in entries if 'RuntimeError' in entry or 'status 3' in entry]
    assert [reason for reason in reasons if 'touch' in reason] == []
    assert 'touch' not in unit.sh('cat $1', unit.unit_file)
    assert not unit.sh.succeeds('test -e /tmp/ran')


@pytest.mark.usefixtures('server')
def test_credentials_are_in_one_file_and_in_no_log(unit, watch):
    watch(
        """dict(
            url=kicker.HTTP('http://me:SECRET@127.0.0.1:8080/private?token=SECRET'),
            down=kicker.HTTP('http://me:SECRET@127.0.0.1:9/?token=SECRET'),
            basic=kicker.HTTP('http://127.0.0.1:8080/private', username='me', password='SECRET'),
            header=kicker.HTTP('http://127.0.0.1:8080/private', headers={'X-Token': 'SECRET'}),
            program=kicker.Command(['ls', '--', '-pSECRET'], period=3600, timeout=30),
        )""",
        **dict.fromkeys(['url', 'down', 'basic', 'header', 'program'], 'not_ready'),
    )
    message, shown = 'cannot reach postgres://me:SECRET@db/', []
    for code, reason in [
        (f'raise OSError({message!r})', 'OSError at src/charm.py:'),
        (dying_with(message), 'the charm exited with status 3'),
    ]:
        with unit.on('changed', code):
            unit.change()
            unit.await_summary(reason)
            shown += [unit.status(), unit.sh('systemctl status --full $1', unit.service)]
            shown += [unit.sh('kicker status || true; kicker history; systemctl show "kicker-*"')]
            shown += [unit.hook().health, unit.journal('export'), unit.sh('ps -eww -o args')]
    logged = [line for line in unit.debug_log().splitlines() if 'kicker: ' in line]

    assert [text for text in shown if 'postgres://' in text] == []
    assert any('cannot reach postgres://***@db/' in line for line in logged)
    assert [text for text in shown + logged if 'SECRET' in text] == []
    search = 'grep -rlI --exclude-dir=code SECRET /etc/systemd /run/kicker /var/lib/kicker'
    assert unit.sh(search) == f'{unit.state_folder}/settings.json'


def test_a_user_who_is_not_root_is_refused(unit):
    def as_ubuntu(*argv):
        return unit.sh('setpriv --reuid=ubuntu --regid=ubuntu --clear-groups "$@" || true', *argv)

    ask = """if True:
        import socket, sys
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(sys.argv[1])
        connection.sendall(b'{"format": 1, "do": "snapshot"}\\n')
        print(connection.recv(99))
    """
    socket = f'{unit.run_folder}/control.socket'
    assert 'generation' in unit.sh('python3 -c "$1" $2', ask, socket)

    assert 'Permission denied' in as_ubuntu('python3', '-c', ask, socket)
    for folder in unit.state_folder, unit.run_folder:
        assert 'Permission denied' in as_ubuntu('ls', folder)
        assert 'Permission denied' in as_ubuntu('touch', f'{folder}/new')
    assert 'Permission denied' in as_ubuntu('cat', f'{unit.state_folder}/settings.json')
    refusal = as_ubuntu('/usr/local/bin/kicker', 'notify', 'intruder', '--timeout', '1s')
    assert 'lists no user in notices_from; use sudo' in refusal


def test_too_many_watches_are_refused_clearly_and_the_rest_go_on(unit, watch):
    watch("{f'w{n}': kicker.File(f'/srv/{n}') for n in range(255)}", w254='unknown')

    reason = 'cannot run more than 256 watches in a unit'
    wait_for('the refusal', lambda: f'w254=unknown ({reason})' in unit.status())
    await_states(unit, w0='not_ready', w253='not_ready')
    unit.change()
    unit.settle()


def test_a_reading_that_is_too_large_is_refused_clearly(unit, watch):
    watch("dict(big=kicker.Custom('probes:sized', size=70_000, timeout=30))", big='unknown')

    wait_for('the refusal', lambda: 'over 64 KiB' in unit.status())


def test_the_log_stays_bounded_while_a_source_keeps_changing(unit):
    before = len(unit.journal().splitlines())
    began = time.monotonic()

    with faults.flapping(unit, per_second=500, at_least=2000):
        wait_for('lines to be dropped', lambda: 'earlier lines were dropped' in unit.journal())
    unit.settle()

    assert len(unit.journal().splitlines()) - before <= 301 + (time.monotonic() - began) / 5
