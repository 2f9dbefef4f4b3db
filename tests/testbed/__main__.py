"""Run a shell or a command in a fresh test bed, and exit with its exit code."""

import argparse
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from types import FrameType

from tests.testbed import packing
from tests.testbed.background import in_background
from tests.testbed.host import BedError, become_root, say, why_containers_cannot_run
from tests.testbed.juju import controller
from tests.testbed.k8s import build_snap
from tests.testbed.machines import Lxd

_PARTS = ('machines', 'juju', 'snap', 'charms')
_STOP_TIMEOUT = 10.0  # For an interrupted command to print its summary.


def main() -> int:
    options = _parse_arguments()
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, _exit_on_signal)
    if options.controller:
        os.environ |= {'JUJU_CONTROLLER': options.controller, packing.FOR_UBUNTU: '1'}
        charms = packing.shipped_charm_variables()
        return _run(options.command, {name: str(pack()) for name, pack in charms.items()})

    if reason := why_containers_cannot_run():
        if options.skip_if_unable and os.environ.get('CI') != 'true':
            say(f'SKIPPED, as containers cannot run here: {reason}')
            return 0
        raise BedError(f'cannot run containers here: {reason}')
    become_root()
    if options.no_bed:
        return _run(options.command, {})
    with ExitStack() as stack:
        environ = _start_bed(stack, set(options.only))
        if not options.command:
            say('ready; leave this shell to remove the test bed')
        return _run(options.command, environ)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog='python -m tests.testbed', description=__doc__)
    parser.add_argument(
        '--only',
        type=lambda text: text.split(','),
        default=_PARTS,
        metavar='PART[,PART]',
        help=f'provide only these of: {", ".join(_PARTS)}; there are always machines',
    )
    parser.add_argument(
        '--controller', help='use this real Juju controller of yours instead of a test bed'
    )
    parser.add_argument(
        '--skip-if-unable',
        action='store_true',
        help='where containers cannot run, say why and succeed, unless CI=true',
    )
    parser.add_argument(
        '--no-bed', action='store_true', help='only become root, for a command that starts beds'
    )
    parser.add_argument('command', nargs='*', help='after `--`; by default, your shell')
    options = parser.parse_args()
    if unknown := set(options.only) - set(_PARTS):
        parser.error(f'cannot provide {", ".join(unknown)}: the parts are {", ".join(_PARTS)}')
    return options


def _start_bed(stack: ExitStack, parts: set[str]) -> dict[str, str]:
    """Start these parts, and return the environment variables that point to them."""
    builders = packing.shipped_charm_variables() if 'charms' in parts else {}
    if 'snap' in parts:
        builders['K8S_SNAP'] = build_snap
    builds = {name: in_background(build) for name, build in builders.items()}
    lxd = stack.enter_context(Lxd.start())
    environ = lxd.environ
    if 'juju' in parts:
        environ |= stack.enter_context(controller(lxd))
    return environ | {name: str(build.result()) for name, build in builds.items()}


def _run(command: list[str], environ: dict[str, str]) -> int:
    environ = os.environ | environ
    # So that `python` and `pytest` are the project's.
    environ['PATH'] = f'{Path(sys.executable).parent}{os.pathsep}{environ["PATH"]}'
    command = command or [os.environ.get('SHELL', 'bash')]
    try:
        process = subprocess.Popen(command, env=environ)
    except OSError as error:
        raise BedError(f'cannot run {command[0]}: {error.strerror}') from None
    try:
        code = process.wait()
    except SystemExit:
        _stop(process)
        raise
    return code if code >= 0 else 128 - code


def _stop(process: subprocess.Popen[bytes]) -> None:
    # After Ctrl-C the command has had a signal of its own, so it first gets a moment to act on it.
    with suppress(subprocess.TimeoutExpired):
        process.wait(1.0)
    process.send_signal(signal.SIGHUP)  # An interactive shell ignores SIGTERM.
    with suppress(subprocess.TimeoutExpired):
        process.wait(_STOP_TIMEOUT)
    process.kill()


def _exit_on_signal(number: int, _frame: FrameType | None) -> None:
    sys.exit(128 + number)


if __name__ == '__main__':
    try:
        sys.exit(main())
    except BedError as error:
        sys.exit(f'testbed: {error}')
