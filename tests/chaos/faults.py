"""Faults to inject into a unit. Each lasts for as long as its `with` block.

A fault undoes only what an operator would have to undo. It triggers a hook only if the library
promises that the next hook repairs the damage. The library must recover from the rest by itself.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator

import jubilant

from . import revisions
from .kicker_unit import KickerUnit
from .unit import Unit
from .waiting import wait_for

FaultGenerator = Iterator[None]
fault = contextlib.contextmanager

HANDLER_LIMIT = 4  # Seconds. Enough for a handler on a busy host to reach its sleep.
HANDLER_MESSAGE = 'the handler is broken'

_FLAPPER = """
import os, sys, time
path, marker, rate, at_least = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
began, flaps = time.monotonic(), 0
while flaps < at_least or os.path.exists(marker):
    time.sleep(max(0, began + flaps / rate - time.monotonic()))
    with open(f'{path}.flap', 'w') as file:
        file.write(f'{began} {flaps}')
    os.replace(f'{path}.flap', path)
    flaps += 1
"""

_CUT_OFF = """
nft -f - <<END
table inet outage {
  chain output {
    type filter hook output priority 0
    tcp dport 17070 reject with tcp reset
  }
}
END
"""


def signal_daemon(unit: KickerUnit, signal: str) -> None:
    """Send a signal, if there is a daemon."""
    unit.sh.succeeds('systemctl kill --kill-who=main --signal="$1" "$2"', signal, unit.service)


@fault
def daemon_killed(unit: KickerUnit) -> FaultGenerator:
    signal_daemon(unit, 'KILL')
    yield


@fault
def daemon_frozen(unit: KickerUnit) -> FaultGenerator:
    signal_daemon(unit, 'STOP')
    yield
    signal_daemon(unit, 'CONT')


def freezing_code(unit: Unit) -> str:
    """Return code that freezes the daemon in a hook, so the watchdog cannot restart it first."""
    return f'import os; os.system("systemctl kill --kill-who=main -s STOP {unit.service}")\n'


@fault
def daemon_frozen_for_good(unit: KickerUnit) -> FaultGenerator:
    """Freeze the daemon until something else, such as systemd's watchdog, kills it.

    A broken unit file has no watchdog, so don't wait then: the hook that repairs it does the kill.
    """
    frozen = unit.show('MainPID')
    unit.sh.succeeds('[ $1 != 0 ] && kill -STOP $1', frozen)
    yield
    # Track it by PID: a daemon frozen just as systemd started it has no process name yet.
    still_there = 'test -e /proc/$1 && test $(systemctl show --value -p LoadState $2) = loaded'
    wait_for(
        'the frozen daemon to go', lambda: not unit.sh.succeeds(still_there, frozen, unit.service)
    )


def _for_next_hook_to_repair(unit: Unit, damage: str) -> FaultGenerator:
    # Ignore errors: another fault may already have done the same damage.
    unit.sh.succeeds(f'set +e; {damage}', unit.service, unit.unit_file, unit.state_folder)
    yield
    unit.ask_for_hook()


@fault
def service_stopped(unit: Unit) -> FaultGenerator:
    yield from _for_next_hook_to_repair(unit, 'systemctl stop $1')


@fault
def service_disabled(unit: Unit) -> FaultGenerator:
    yield from _for_next_hook_to_repair(unit, 'systemctl disable --now $1')


@fault
def unit_file_deleted(unit: Unit) -> FaultGenerator:
    yield from _for_next_hook_to_repair(unit, 'rm $2; systemctl daemon-reload')


@fault
def code_deleted(unit: Unit) -> FaultGenerator:
    yield from _for_next_hook_to_repair(unit, 'rm -r $3/code; systemctl kill --signal=KILL $1')


@fault
def code_partly_deleted(unit: Unit) -> FaultGenerator:
    """The daemon still starts, since it imports these only for the watches that need them."""
    damage = 'cd $3/code/current && rm -r jeepney kicker/_probes; systemctl restart $1'
    yield from _for_next_hook_to_repair(unit, damage)


@fault
def install_half_done(unit: Unit) -> FaultGenerator:
    damage = """
    systemctl disable --now $1
    rm $3/installed.json
    mkdir -p $3/code/copy-half/kicker
    ln -s copy-half $3/code/link-copy-half
    truncate --size=200 $2
    systemctl daemon-reload
    """
    yield from _for_next_hook_to_repair(unit, damage)


@fault
def drop_in(unit: KickerUnit, name: str, settings: str) -> FaultGenerator:
    """Change how the service starts, from its next start on."""
    folder = f'/run/systemd/system/{unit.service}.d'
    unit.sh.write(f'{folder}/{name}.conf', f'[Service]\n{settings}\n')
    unit.sh('systemctl daemon-reload')
    try:
        yield
    finally:
        unit.sh('rm -f $1/$2.conf; rmdir $1 || true; systemctl daemon-reload', folder, name)


@fault
def daemon_cannot_start(unit: KickerUnit) -> FaultGenerator:
    """Put a directory, which the daemon cannot remove, at its control socket's path."""
    blocker = f'{unit.run_folder}/control.socket'
    script = 'until rm -f "$1"; mkdir -p "$1"; do sleep 0.05; done'
    unit.sh(script, blocker)
    signal_daemon(unit, 'KILL')
    try:
        yield
    finally:
        unit.sh('rmdir "$1" || true', blocker)


def _with_stored_files(unit: KickerUnit, damage: str) -> FaultGenerator:
    files = [f'{unit.state_folder}/*.json', f'{unit.run_folder}/report.json']
    files.append(f'{unit.charm_folder}/.kicker-phase')
    signal_daemon(unit, 'STOP')  # So that it cannot rewrite them.
    unit.sh(f'for file in $*; do [ ! -f $file ] || {damage} $file || true; done', *files)
    signal_daemon(unit, 'KILL')
    yield


@fault
def state_cut_short(unit: KickerUnit) -> FaultGenerator:
    yield from _with_stored_files(unit, 'truncate --no-create --size=6')


@fault
def state_from_newer_format(unit: KickerUnit) -> FaultGenerator:
    yield from _with_stored_files(unit, """sed -i -E 's/^([{]"format": )?[12]/\\199/'""")


@fault
def disk_full(unit: KickerUnit) -> FaultGenerator:
    """Fill the file system of the daemon's state, which is first moved to a small one."""
    move = """
    mountpoint -q /var/lib/kicker && exit
    mkdir -p /run/small
    mount -t tmpfs -o size=48m,mode=755 small /run/small
    cp -a /var/lib/kicker/. /run/small
    mount --bind /run/small /var/lib/kicker
    systemctl try-restart 'kicker-*'
    """
    unit.sh(move)
    unit.settle()
    unit.sh('cat /dev/zero >/run/small/.filler || true')
    try:
        yield
    finally:
        unit.sh('rm -f /run/small/.filler')


@fault
def clock_jumped(unit: KickerUnit, offset: str = '+400d') -> FaultGenerator:
    """A container cannot set the clock, so only the daemon's wall clock jumps, and then back."""
    clock = f'{unit.home}/clock'
    library = unit.sh('echo /usr/lib/*/faketime/libfaketimeMT.so.1')
    variables = f'LD_PRELOAD={library} FAKETIME_TIMESTAMP_FILE={clock} FAKETIME_NO_CACHE=1'
    variables += ' FAKETIME_DONT_FAKE_MONOTONIC=1 FAKETIME_DISABLE_SHM=1'
    unit.sh.write(clock, '+0')
    with drop_in(unit, 'clock', f'Environment={variables}'):
        unit.sh('systemctl restart "$1"', unit.service)
        unit.settle()
        unit.sh.write(clock, offset)
        try:
            yield
        finally:
            unit.sh.write(clock, '+0')


@fault
def handler_raising(unit: Unit, first: str = '') -> FaultGenerator:
    with unit.on('changed', f'{first}\nraise RuntimeError({HANDLER_MESSAGE!r})'):
        yield


@fault
def handler_hanging(unit: Unit, first: str = '') -> FaultGenerator:
    """A handler that is already hanging outlasts the block, until its timeout."""
    with unit.temporary_file('handler-timeout', str(HANDLER_LIMIT)):
        unit.hook()
        with unit.on('changed', f'{first}\nnote("hanging"); import time; time.sleep(3600)'):
            yield


@fault
def hook_error(unit: Unit, *, retry: bool = True, event: str = 'config-changed') -> FaultGenerator:
    """Have config-changed fail in its handler, or with `init` before it reaches the library."""
    with unit.on(event, 'assert hook == "kick"'):
        unit.ask_for_hook()
        nonce = unit.nonce
        wait_for('the hook to fail', lambda: 'hook failed' in unit.status())
    yield

    def was_retried() -> bool:
        """Juju does so by itself after 5 s, unless the model forbids it."""
        return any(each.nonce >= nonce for each in unit.dispatches('config-changed'))

    # A command hides the error, and Juju then finds nothing to resolve.
    command = ('resolved', *(() if retry else ['--no-retry']), unit.name)
    wait_for('the error to be resolved', lambda: _succeeds(unit, command) or was_retried())


def _succeeds(unit: Unit, command: tuple[str, ...]) -> bool:
    with contextlib.suppress(jubilant.CLIError):
        unit.juju.cli(*command)
        return True
    return False


@fault
def handler_leaving_child(unit: Unit) -> FaultGenerator:
    with unit.on('changed', 'import subprocess; subprocess.Popen(["sleep", "600"])'):
        yield


@fault
def _held_at_gate(unit: Unit, event: str, trigger: Callable[[], None]) -> FaultGenerator:
    """Make the charm read its watches in this event, then block until the fault ends."""
    gate = os.urandom(4).hex()
    with unit.closed_gate(gate), unit.on(event, f'charm.status(); gate({gate!r})'):
        trigger()
        unit.await_note(f'at {gate}')
        yield


def kick_in_flight(unit: Unit) -> contextlib.AbstractContextManager[None]:
    return _held_at_gate(unit, 'changed', unit.change)


def hook_in_flight(unit: Unit) -> contextlib.AbstractContextManager[None]:
    return _held_at_gate(unit, 'config-changed', unit.ask_for_hook)


def lock_held_by_neighbour(unit: Unit) -> contextlib.AbstractContextManager[None]:
    return hook_in_flight(unit.neighbours[0])


@fault
def hook_comes(unit: Unit) -> FaultGenerator:
    unit.ask_for_hook()
    yield


@fault
def flapping(unit: Unit, *, per_second: int = 100, at_least: int = 50) -> FaultGenerator:
    """Rewrite the file throughout the block, and after it until `at_least` changes are done."""
    name = f'flapper-{os.urandom(4).hex()}'
    arguments = [f'{unit.home}/data/value', f'{unit.home}/{name}', per_second, at_least]
    with unit.temporary_file(name, ''):
        unit.sh(
            'systemd-run -q --collect --unit "$@"', name, 'python3', '-c', _FLAPPER, *arguments
        )
        yield
    wait_for('the flapping to end', lambda: not unit.sh.succeeds('systemctl is-active $1', name))


@fault
def agent_stopped(unit: KickerUnit) -> FaultGenerator:
    unit.sh('systemctl stop "$1"', unit.agent)
    try:
        yield
    finally:
        unit.sh('systemctl start "$1"', unit.agent)


@fault
def controller_away(unit: KickerUnit) -> FaultGenerator:
    unit.sh(_CUT_OFF)
    try:
        yield
    finally:
        unit.sh('nft delete table inet outage')


def reboot(unit: KickerUnit) -> None:
    unit.sh.close()
    unit.sh.machine.power_off()
    unit.sh.machine.power_on()


@fault
def rebooted_with_late_agent(unit: KickerUnit) -> FaultGenerator:
    unit.sh('systemctl --quiet disable "$1"', unit.agent)
    reboot(unit)
    try:
        yield
    finally:
        unit.sh('systemctl --quiet enable --now "$1"', unit.agent)


@fault
def no_client(unit: KickerUnit) -> FaultGenerator:
    unit.sh('mv /usr/bin/juju-exec /usr/bin/hidden-client')
    try:
        yield
    finally:
        unit.sh('mv /usr/bin/hidden-client /usr/bin/juju-exec')


@fault
def systemd_reexecuted(unit: KickerUnit) -> FaultGenerator:
    unit.sh('systemctl daemon-reexec')
    yield


@fault
def folder_swapped(unit: Unit) -> FaultGenerator:
    """Replace the watched file's folder with an empty one."""
    unit.sh('cd "$1"; rm -rf old; mkdir new; mv data old; mv -T new data', unit.home)
    yield


def await_refresh(unit: Unit, upgrades_before: int) -> None:
    """Wait for the last hook of a refresh."""

    def is_done() -> bool:
        hooks = [each for each in unit.dispatches() if each.name != 'kick' and each.ended]
        upgrades = [index for index, hook in enumerate(hooks) if hook.name == 'upgrade-charm']
        after = hooks[upgrades[-1] :] if len(upgrades) > upgrades_before else []
        return any(hook.name == 'config-changed' for hook in after)

    wait_for('the refresh to end', is_done)


@fault
def refreshed(unit: Unit, *, library: bool = True) -> FaultGenerator:
    """Start a refresh, and wait for its last hook on leaving the block."""
    before = sum(1 for each in unit.dispatches('upgrade-charm') if each.ended)
    unit.refresh(revisions.with_library() if library else revisions.without_library())
    yield
    await_refresh(unit, before)


@fault
def rolled_back(unit: Unit) -> FaultGenerator:
    """The charm goes back to a revision without the library, and at the end forward again."""
    with refreshed(unit, library=False):
        pass
    yield
    with refreshed(unit):
        pass
