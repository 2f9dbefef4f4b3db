"""`kicker history`: the latest changes, each with what the journal has of its failed services."""

from __future__ import annotations

import collections
from argparse import Namespace
from collections.abc import Iterator
from typing import NamedTuple

from .._protocol import change_log
from .._protocol.change_log import Change
from . import reports, times, units
from .errors import CommandError, Exit
from .journal import ExitStatus, Journal, Line
from .output import Output, paint_state

_MISSING_EXTRA = (
    'Exit statuses and journal lines need systemd-python, which this charm lacks; '
    'depend on "charm-kicker[systemd]".'
)
_NO_LINES = 'The journal has nothing of this service from that time.'


class _Service(NamedTuple):
    name: str
    state: str
    exit: ExitStatus | None
    lines: list[Line]
    note: str


def history(options: Namespace, output: Output) -> Exit:
    paths = units.choose(options)
    try:
        journal = Journal()
    except ImportError:
        units.hand_over(paths, 'systemd', options, 'history', '--count', str(options.count))
        journal = _MISSING_EXTRA
    except OSError as error:
        journal = f'The journal cannot be read: {error.strerror}.'
    report = reports.fetch(paths)
    unsaved = [] if isinstance(report, reports.Outage) else report.get('unsaved_changes', [])
    # A write that failed half way is repeated whole.
    known = {(each['time'], each['watch']): each for each in [*change_log.read(paths), *unsaved]}
    changes = collections.deque(known.values(), min(options.count, len(known)))
    boot = changes[0]['boot'] if changes else None
    for change in changes:
        if change['boot'] != boot:
            output.remark('-- The machine rebooted. --')
        boot = change['boot']
        services = [_look_up(journal, change, name) for name in change['services']]
        output.write(_to_json(change, services), '\n'.join(_describe(change, services)))
    if not known:
        output.remark('No change has been recorded yet.')
    if isinstance(journal, str) and any(change['services'] for change in changes):
        output.remark(journal)
    if isinstance(report, reports.Outage):
        raise CommandError(f'cannot show anything newer: {report.error}', Exit.DAEMON_DOWN)
    return Exit.OK


def _look_up(journal: Journal | str, change: Change, name: str) -> _Service:
    """`journal` may be the reason why there is none."""
    state = change['services'][name]
    if isinstance(journal, str):
        return _Service(name, state, None, [], journal)
    try:
        status, lines = journal.look_up(name, state, change['time'])
    except OSError as error:  # A power cut can damage one of its files.
        return _Service(name, state, None, [], f'The journal is damaged: {error.strerror}.')
    return _Service(name, state, status, lines, '' if lines else _NO_LINES)


def _to_json(change: Change, services: list[_Service]) -> dict[str, object]:
    return {
        'time': times.to_iso(change['time']),
        'boot': change['boot'],
        'watch': change['watch'],
        'state': change['state'],
        'reason': change['reason'],
        'details': change['details'],
        'lost_addresses': change['lost_addresses'],
        'services': [
            {
                **each._asdict(),
                'lines': [{**ln._asdict(), 'time': times.to_iso(ln.time)} for ln in each.lines],
            }
            for each in services
        ],
    }


def _describe(change: Change, services: list[_Service]) -> Iterator[str]:
    because = f': {change["reason"]}' if change['reason'] else ''
    state = paint_state(change['state'])
    yield f'{times.stamp(change["time"])}  {change["watch"]} is {state}{because}'
    yield from (f'  The address {address} is gone.' for address in change['lost_addresses'])
    yield from (f'    {line}' for line in change['details'])
    for each in services:
        if each.note == _MISSING_EXTRA:  # That is said once, at the end.
            continue
        yield f'  {each.name}: {each.note or _ending(each)}'
        for line in each.lines:
            yield f'    {times.clock(line.time, change["time"])} {line.source}: {line.text}'


def _ending(service: _Service) -> str:
    if not (status := service.exit):
        return 'still running' if service.state == 'faulty' else 'no exit status was logged'
    if status['signal']:
        how = f'killed by {status["signal"]}'
    else:
        how = 'ended' if status['code'] is None else f'exited with status {status["code"]}'
    return f'{how} (result: {status["result"]})'
