"""`kicker forget`: says that a service, port, mount or address is gone for good."""

from __future__ import annotations

from argparse import Namespace

from .._protocol import control
from .._protocol.reports import Report
from .._text import listed, one_line
from . import reports, units
from .errors import CommandError, Exit
from .output import Output

# The daemon answers after a fresh probe, which may first wait for one that is under way.
_ANSWER_TIMEOUT = 120.0
_MOST_LISTED = 20


def forget(options: Namespace, output: Output) -> Exit:
    paths, name = units.choose(options), options.name.strip()
    shown = one_line(name)
    if not name:
        raise CommandError('cannot forget an empty name: give a service, port, mount or address')
    # This finds a frozen daemon quickly, and leaves it no request to act on later.
    if isinstance(report := reports.fetch(paths), reports.Outage):
        raise CommandError(f'cannot forget {shown}: {report.error}', Exit.DAEMON_DOWN)
    try:
        answer = control.ask(paths, {'do': 'forget', 'name': name}, timeout=_ANSWER_TIMEOUT)
    except control.NoAnswerError as error:
        message = f'cannot tell whether {shown} is forgotten: {error}'
        raise CommandError(message, Exit.DAEMON_DOWN) from None
    if not answer['forgotten']:
        missing = listed(_missing(report), _MOST_LISTED)
        hint = f'missing now: {missing}' if missing else 'nothing is missing now'
        message = f'cannot forget {shown}: nothing of that name is expected; {hint}'
        raise CommandError(message, Exit.NO)
    output.write({'unit': paths.unit, 'forgotten': name}, f'{shown} is no longer expected.')
    return Exit.OK


def _missing(report: Report) -> list[str]:
    """Only these kinds learn what to expect. Others name it in their definitions."""
    names: list[str] = []
    for watch in report['watches'].values():
        if watch['kind'] == 'workload':
            data = watch['data']
            names += [*data.get('failed', ()), *data.get('stopped', ())]
            names += [fault['subject'] for fault in data.get('faults', ())]
            names += data.get('lost-addresses', ())
        elif watch['kind'] == 'disk' and 'unmounted' in watch['data'].get('problems', ()):
            names.append(watch['reason'])
    return [one_line(name) for name in dict.fromkeys(names) if name]
