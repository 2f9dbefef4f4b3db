"""`kicker wait`: block until a watch reads a state. It waits for no kick, so a hook may use it."""

from __future__ import annotations

import difflib
from argparse import Namespace
from collections.abc import Mapping
from typing import Any

from . import reports, times, units
from .errors import CommandError, Exit
from .output import Output, paint_state


def wait(options: Namespace, output: Output) -> Exit:
    name, outage = options.name, None
    reading: dict[str, Any] = {}
    for fields, outage in reports.poll(units.choose(options), options.timeout):
        if outage:  # systemd or the next hook may bring the daemon back in time.
            reading = {'state': 'unknown', 'reason': str(outage), 'data': {}, 'since': None}
            continue
        watch = _find(name, fields['watches'])
        reading = {key: watch[key] for key in ('state', 'reason', 'data', 'since')}
        if reading['state'] == options.state and watch['probed'] is not None:
            output.write({'watch': name, **reading}, _describe(name, reading))
            return Exit.OK
    output.write({'watch': name, **reading}, _describe(name, reading))
    raise CommandError(
        f'cannot wait longer than {times.span(options.timeout)} for {name} to be {options.state}',
        Exit.DAEMON_DOWN if outage else Exit.NO,
    )


def _find(name: str, watches: Mapping[str, Any]) -> Mapping[str, Any]:
    if name in watches:
        return watches[name]
    close = [other for other in watches if other.endswith(f'/{name}')]
    close += difflib.get_close_matches(name, watches, n=1)
    hint = f'did you mean {close[0]}?' if close else f'there is {", ".join(watches) or "none"}'
    raise CommandError(f'cannot find a watch named {name!r}: {hint}')


def _describe(name: str, reading: Mapping[str, Any]) -> str:
    because = f': {reading["reason"]}' if reading['reason'] else ''
    return f'{name} is {paint_state(reading["state"])}{because}'
