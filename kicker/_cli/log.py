"""`kicker log`: what changed lately, and how long each kick took."""

from __future__ import annotations

from argparse import Namespace

from .._protocol.reports import HistoryEntry
from . import reports, times, units
from .errors import CommandError, Exit
from .output import Output, paint, paint_state


def log(options: Namespace, output: Output) -> Exit:
    report = reports.fetch(units.choose(options))
    entries = reports.history(report)
    if options.lines is not None:
        entries = entries[max(0, len(entries) - options.lines) :]
    for entry in entries:
        text = f'{times.stamp(entry["time"])}  {entry["event"]:7}  {_describe(entry)}'
        output.write({**entry, 'time': times.to_iso(entry['time'])}, text.rstrip())
    if isinstance(report, reports.Outage):
        raise CommandError(f'cannot show anything newer: {report.error}', Exit.DAEMON_DOWN)
    return Exit.OK


def _describe(entry: HistoryEntry) -> str:
    if entry['event'] == 'change':
        because = f': {entry["reason"]}' if entry['reason'] else ''
        return f'{entry["watch"]} is {paint_state(entry["state"])}{because}'
    if entry['event'] == 'kick':
        causes = ', '.join(entry['causes']) or 'nothing new'
        return f'delivered {causes} to {entry["unit"]} in {entry["latency"]:.2f} s'
    if entry['event'] == 'failure':
        kind = paint(entry['trouble'].replace('-', ' '), 'bad')
        return f'{entry["unit"]}: {kind}: {entry["reason"]}'
    return 'the daemon started' if entry['event'] == 'start' else ''
