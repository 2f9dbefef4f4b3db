"""`kicker wait`: block until a watch reads a state. It waits for no kick, so a hook may use it."""

from __future__ import annotations

import difflib
from argparse import Namespace
from collections.abc import Mapping

from .._json import ReadingJson
from .._protocol.reports import WatchReport
from .._reading import UNREAD, to_json
from . import reports, times, units
from .errors import CommandError, Exit
from .output import Output, paint_state


def wait(options: Namespace, output: Output) -> Exit:
    name, reading, status = options.name, to_json(UNREAD), Exit.NO
    for report in reports.poll(units.choose(options), options.timeout):
        # systemd or the next hook may bring the daemon back in time.
        if isinstance(report, reports.Outage):
            reading, status = report.reading, Exit.DAEMON_DOWN
            continue
        watch = _find(name, report['watches'])
        reading, status = reports.reading_of(watch), Exit.NO
        if reading['state'] == options.state and watch['probed'] is not None:
            output.write({'watch': name, **reading}, _describe(name, reading))
            return Exit.OK
    output.write({'watch': name, **reading}, _describe(name, reading))
    raise CommandError(
        f'cannot wait longer than {times.span(options.timeout)} for {name} to be {options.state}',
        status,
    )


def _find(name: str, watches: Mapping[str, WatchReport]) -> WatchReport:
    if name in watches:
        return watches[name]
    close = [other for other in watches if other.endswith(f'/{name}')]
    close += difflib.get_close_matches(name, watches, n=1)
    defined = ', '.join(watches) or 'none'
    hint = f': did you mean {close[0]}?' if close else f'; defined watches: {defined}'
    raise CommandError(f'cannot find a watch named {name!r}{hint}')


def _describe(name: str, reading: ReadingJson) -> str:
    because = f': {reading["reason"]}' if reading['reason'] else ''
    return f'{name} is {paint_state(reading["state"])}{because}'
