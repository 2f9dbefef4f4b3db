"""Kicks with uutils and sudo-rs, as on Ubuntu 26.04. `test_guard.py` runs with them too."""

import itertools
import os

import pytest

from tests.integration.subordinate import KICKER, run_under_lock

pytestmark = [
    pytest.mark.on_debian('13-rust'),
    pytest.mark.skipif(bool(os.environ.get('JUJU_CONTROLLER')), reason='needs the test bed'),
]

# Those that the kick's shell and the guard call. Ubuntu keeps GNU's `rm`.
COREUTILS = ('mkfifo', 'realpath', 'sleep', 'sort', 'tail', 'timeout')
NUMBERS = itertools.count()
FIND_OWNERS = """
for name; do dpkg-query --search "$(realpath "$(which $name)")"; done | cut -d: -f1
"""
NOTE_WHAT_RUNS_INTROSPECT = """
cp -a /usr/bin/juju-introspect /root/
cat >/root/wrapper <<'END'
#!/bin/sh
readlink /proc/$PPID/exe >/run/limiter-$$ && mv /run/limiter-$$ /run/limiter
exec /root/juju-introspect "$@"
END
chmod +x /root/wrapper
mv /root/wrapper /usr/bin/juju-introspect
"""
HANG_ONCE = """
if rm /run/hang 2>/dev/null; then
  trap '' TERM
  sleep 7001 &
  sudo sleep 7002
fi
"""


@pytest.fixture(autouse=True)
def rust_tools(debian):
    if debian.name != '13-rust':
        pytest.skip(f'Debian {debian.name} was chosen')


@pytest.fixture(params=['gnutimeout', 'timeout'])
def timeout(request, healer):
    """What must limit a question to the agent: GNU's, or uutils' where there is no other."""
    if request.param == 'timeout':
        healer.sh('mv /usr/bin/gnutimeout /root')
    yield healer.sh(f'realpath /usr/bin/{request.param}')
    if request.param == 'timeout':
        healer.sh('mv /root/gnutimeout /usr/bin')


@pytest.fixture
def service(healer):
    """Each test has its own, since `look_after` must change the healer's config."""
    name = f'web{next(NUMBERS)}'
    healer.add_service(name)
    return name


def seen_by_a_kick(healer, service, script):
    """Return what a script prints in the hook. A recheck may be running it again."""
    first = f'({script}) >/run/draft; mv /run/draft /run/seen'
    healer.look_after(service, first=first, restart='')
    healer.sh('rm -f /run/seen')
    healer.crash()
    healer.expect_down()
    return healer.sh('cat /run/seen').splitlines()


def test_a_kick_finds_the_rust_tools(healer, service):
    packages = seen_by_a_kick(healer, service, f'set -- sudo {" ".join(COREUTILS)}{FIND_OWNERS}')

    assert packages == ['sudo-rs'] + ['rust-coreutils'] * len(COREUTILS)


def test_a_kick_prefers_the_timeout_that_does_not_poll(healer, service, timeout):
    healer.sh(NOTE_WHAT_RUNS_INTROSPECT)
    try:
        assert seen_by_a_kick(healer, service, 'cat /run/limiter') == [timeout]
    finally:
        healer.sh('mv /root/juju-introspect /usr/bin/')


def test_a_hook_is_ended_before_it_restarts_a_service_with_sudo(healer, service):
    healer.look_after(service, restart='sudo systemctl restart $service')

    healer.crash()

    healer.expect_alarm('has failed', f'the charm wants to restart {service}')
    healer.daemon.expect_rest(f'{service}.service has failed')
    assert (healer.state(), healer.starts()) == ('failed', 1)
    assert set(healer.notes()) == {'began'}
    assert healer.sh('pgrep -af "[s]ystemctl restart|[r]un_guarded" || true') == ''
    healer.expect_up()  # The status that it had set is taken back.


@pytest.mark.parametrize('mode', ['kick', 'repair'])
def test_a_hook_that_ignores_sigterm_is_ended_with_its_children(cluster, healer, service, mode):
    ended = 'ended at its limit of 5 s'
    cluster.juju.config(KICKER, {'hook-timeout': '5s'})
    healer.look_after(service, mode=mode, first=HANG_ONCE, restart='')
    cluster.settle()
    before = cluster.count_in_log(healer.unit, ended)

    healer.sh('touch /run/hang')
    healer.crash()

    cluster.eventually('the log', lambda: cluster.count_in_log(healer.unit, ended) > before)
    assert healer.sh('pgrep -af "sleep [7]00[12]$" || true') == ''
    run_under_lock(cluster, healer.unit, 'true')  # So the machine lock is free.
    cluster.juju.config(KICKER, reset='hook-timeout')
