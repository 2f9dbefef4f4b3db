"""The commands, their options and their help."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path

from .. import __version__
from .._watches.durations import parse_duration

# The longest that a kick's handler may run, unless the charm says otherwise.
DEFAULT_TIMEOUT = 300.0

_EXIT_STATUS = """\
exit status:
  0  done, up to date, or ready
  1  not up to date, not ready, or not in time
  2  the command could not be run as given
  3  the daemon is down
"""


def parse(argv: Sequence[str] | None, root: Path) -> argparse.Namespace:
    top = parser()
    options, rest = top.parse_known_args(argv, argparse.Namespace(root=root))
    # argparse ends a list of words at the first option among them.
    if 'data' in options and not any(word.startswith('-') for word in rest):
        options.data = [*options.data, *rest]
    elif rest:
        top.error(f'unrecognized arguments: {" ".join(rest)}')
    return options


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog='kicker',
        description='See and steer the service that wakes a charm when its workload changes.',
        epilog=_EXIT_STATUS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    top.add_argument('--version', action='version', version=f'%(prog)s {__version__}')
    _add_shared(top, unit=True)
    top.set_defaults(unit=None, format='text')
    commands = top.add_subparsers(title='commands', metavar='COMMAND', required=True)

    def add(name: str, module: str, summary: str, *, unit: bool = True) -> argparse.ArgumentParser:
        sentence = f'{summary[0].upper()}{summary[1:]}.'
        command = commands.add_parser(name, help=summary, description=sentence)
        command.set_defaults(command=(module, name))
        _add_shared(command, unit=unit)
        return command

    add('status', 'status', 'say whether the charm is up to date, and what each watch reads')

    summary = 'list past changes, with the exit status and last lines of each failed service'
    history = add('history', 'history', summary)
    history.add_argument(
        '-n', '--count', type=_count, default=20, metavar='N', help='the last N (default: 20)'
    )

    log = add(
        'log', 'log', "list the daemon's kicks since boot, among the changes that caused them"
    )
    log.add_argument('-n', '--lines', type=_count, metavar='N', help='only the last N entries')

    add('metrics', 'metrics', 'print the Prometheus metrics, even if they are not served')

    wait = add('wait', 'wait', 'wait until a watch is ready')
    wait.add_argument('name', metavar='NAME', help='a watch, as "kicker status" names it')
    states = ('ready', 'not-ready', 'unknown')
    wait.add_argument('--state', choices=states, default='ready', help='the state to wait for')
    _add_timeout(wait)

    kick = add('kick', 'operations', 'kick the charm as if every watch had changed')
    kick.add_argument('--wait', action='store_true', help='until the charm has handled it')
    _add_timeout(kick)

    notify = add('notify', 'notify', 'send the charm a notice, even if the daemon is down')
    notify.add_argument('key', metavar='KEY')
    notify.add_argument('data', metavar='NAME=VALUE', nargs='*', default=[])
    notify.add_argument('--wait', action='store_true', help='until the charm has handled it')
    _add_timeout(notify)
    notify.set_defaults(timeout=None)  # It is shorter until the notice is taken.

    pause = add('pause', 'operations', 'hold back all kicks; changes wait until they are resumed')
    pause.add_argument(
        '--for', dest='span', type=_duration, metavar='TIME', help='resume after, say, 1h'
    )

    add('resume', 'operations', 'end a pause, and deliver what has waited')

    forget = add('forget', 'forget', 'say that a service, port, mount or address is gone for good')
    forget.add_argument('name', metavar='NAME', help='such as old.service, 5672/tcp or /srv/data')

    watch = add('watch', 'watch', 'run the watches of a YAML file, without Juju', unit=False)
    watch.add_argument('file', metavar='FILE', help='or - for standard input')
    watch.add_argument('--once', action='store_true', help='exit after the first reading of each')

    summary = "print this machine's workload as a watch file, without Juju"
    discover = add('discover', 'discover', summary, unit=False)
    for option, purpose in (
        ('--include', "list these services even if they are the machine's own; may be repeated"),
        ('--ignore', 'leave out these services; may be repeated'),
    ):
        discover.add_argument(option, action='append', default=[], metavar='PATTERN', help=purpose)
    return top


def _add_shared(parser: argparse.ArgumentParser, *, unit: bool) -> None:
    """Add what may stand before the command or after it."""
    if unit:
        parser.add_argument(
            '-u',
            '--unit',
            default=argparse.SUPPRESS,
            help='such as app/0; needed when the machine has several, except inside a hook',
        )
    parser.add_argument(
        '--format', choices=('text', 'json'), default=argparse.SUPPRESS, help='default: text'
    )


def _add_timeout(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--timeout',
        type=_duration,
        metavar='TIME',
        default=DEFAULT_TIMEOUT,
        help='when to stop waiting (default: 5m)',
    )


def _duration(text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f'cannot use {text!r}: expected a whole number')
    return int(text)
