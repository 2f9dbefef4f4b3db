"""`kicker wait`: block until a watch reads a state. It waits for no kick, so a hook may use it."""

from __future__ import annotations

import difflib
import math
import time
from argparse import Namespace
from collections.abc import Collection
from typing import NoReturn

from .._json import ReadingJson
from .._protocol import waiting
from .._reading import UNFINISHED, UNREAD, Reading, to_json
from . import reports, times, units
from .errors import CommandError, Exit
from .output import Output, paint_state


def wait(options: Namespace, output: Output) -> Exit:
    name, paths, began = options.name, units.choose(options), time.monotonic()
    # Only the unit's own release is sure to be understood by its daemon.
    arguments = name, '--state', options.state, '--timeout', f'{options.timeout:f}s'
    units.hand_over(paths, 'kicker', options, 'wait', *arguments)
    reading, status = to_json(UNREAD), Exit.DAEMON_DOWN
    # systemd or the next hook may bring the daemon back in time.
    for report in reports.poll(paths, options.timeout):
        if not isinstance(report, reports.Outage):
            _require(name, report['watches'])
            break
        reading = report.reading
    else:
        return _give_up(options, output, reading, status)
    left = options.timeout - (time.monotonic() - began)
    once = left <= 0  # One probe, which ends at its own timeout.
    for each in waiting.fresh_readings(paths, name, math.inf if once else left, once=once):
        if not isinstance(each, Reading):
            reading, status = reports.Outage(each).reading, Exit.DAEMON_DOWN
            continue
        reading, status = to_json(each), Exit.NO
        if each.state == options.state and each != UNFINISHED:
            output.write({'watch': name, **reading}, _describe(name, reading))
            return Exit.OK
    return _give_up(options, output, reading, status)


def _give_up(options: Namespace, output: Output, reading: ReadingJson, status: Exit) -> NoReturn:
    name = options.name
    output.write({'watch': name, **reading}, _describe(name, reading))
    raise CommandError(
        f'cannot wait longer than {times.span(options.timeout)} for {name} to be {options.state}',
        status,
    )


def _require(name: str, watches: Collection[str]) -> None:
    if name in watches:
        return
    close = [other for other in watches if other.endswith(f'/{name}')]
    close += difflib.get_close_matches(name, watches, n=1)
    defined = ', '.join(watches) or 'none'
    hint = f': did you mean {close[0]}?' if close else f'; defined watches: {defined}'
    raise CommandError(f'cannot find a watch named {name!r}{hint}')


def _describe(name: str, reading: ReadingJson) -> str:
    because = f': {reading["reason"]}' if reading['reason'] else ''
    return f'{name} is {paint_state(reading["state"])}{because}'
