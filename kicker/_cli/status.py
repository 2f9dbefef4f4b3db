"""`kicker status`: how delivery stands, then the watches and timers."""

from __future__ import annotations

import shlex
import textwrap
import time
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from .._paths import Paths
from .._protocol.reports import AlarmReport, Report, WatchReport
from .._watches.workload_lists import LISTS
from . import delivery, reports, times, units
from .errors import Exit
from .output import Output, paint, paint_state, plain, table
from .reports import Outage


def status(options: Namespace, output: Output) -> Exit:
    paths = units.choose(options)
    report = reports.fetch(paths)
    output.write(to_json(paths, report), render(paths, report, colour=True))
    if isinstance(report, Outage):
        return Exit.DAEMON_DOWN
    return Exit.OK if delivery.of_units(paths, report)[0].state == 'up-to-date' else Exit.NO


def render(
    paths: Paths, report: Report | Outage, *, colour: bool = False, now: float | None = None
) -> str:
    """Return what the command prints for people."""
    now = time.time() if now is None else now
    sections = [_opening(paths, report, now)]
    if isinstance(report, Outage):
        sections += [_old_watches(report.last_report, now)]
    else:
        sections += [_watches(report, now), *_found_services(report), *_details(report)]
        sections += [_timers(report, now)]
    text = '\n\n'.join(filter(None, [*sections, _last_kick(report, now)]))
    return text if colour else plain(text)


def to_json(paths: Paths, report: Report | Outage) -> dict[str, Any]:
    """Return what the command prints for programs."""
    deliveries = delivery.of_units(paths, report)
    live = None if isinstance(report, Outage) else report
    return {
        'unit': paths.unit,
        'verdict': deliveries[0].to_json(),
        'principal': next((d.to_json() for d in deliveries if d.unit != paths.unit), None),
        'paused_until': times.to_iso(live['paused_until']) if live else None,
        'undelivered': live['owed'] if live else [],
        'alarms': reports.alarms(live) if live else [],
        'watches': {
            name: _watch_to_json(watch, report) for name, watch in reports.watches(report).items()
        },
        'timers': {
            name: {'due': times.to_iso(timer['due']), 'every': timer['every']}
            for name, timer in (live['timers'].items() if live else ())
        },
        'notices': live['notices'] if live else {},
    }


def _watch_to_json(watch: WatchReport, report: Report | Outage) -> dict[str, Any]:
    reading = reports.reading_of(watch)
    if isinstance(report, Outage):
        return {'kind': watch['kind'], **report.reading, 'probed': None, 'last_known': reading}
    details = {'details': text} if (text := watch.get('details')) else {}
    return {'kind': watch['kind'], **reading, 'probed': times.to_iso(watch['probed']), **details}


def _opening(paths: Paths, report: Report | Outage, now: float) -> str:
    worst, *others = delivery.of_units(paths, report)
    details = delivery.advice(worst, paths)
    if not isinstance(report, Outage) and (pending := report['owed']):
        details.insert(0, f'Not delivered yet: {", ".join(pending)}')
    if not isinstance(report, Outage):
        details += [*map(_describe_alarm, reports.alarms(report)), *_unknown_watches(report)]
    return '\n'.join(
        [
            delivery.headline(worst, paths, report, now),
            *(f'  {line}' for line in details),
            *(delivery.headline(other, paths, report, now) for other in others),
        ]
    )


def _describe_alarm(alarm: AlarmReport) -> str:
    command = f'kicker forget {shlex.quote(alarm["subject"])}'
    advice = f' (if it is gone for good: {command})' if alarm['subject'] else ''
    return f'{paint("Alarm", "bad")}: {alarm["reason"]}{advice}'


def _unknown_watches(report: Report) -> list[str]:
    """Delivery can be up to date while a watch cannot run, which is easy to miss in the table."""
    return [
        f'{name} is {paint_state("unknown")}: {watch["reason"]}'
        for name, watch in report['watches'].items()
        if watch['state'] == 'unknown' and watch['probed'] is not None
    ]


def _found_services(report: Report) -> Iterator[str]:
    for name, watch in report['watches'].items():
        if watch['kind'] != 'workload':
            continue
        rows = [
            [service, paint(state, 'good' if state == 'running' else 'bad')]
            for state in LISTS
            for service in watch['data'].get(state, ())
        ]
        if rows:
            yield table([f'Found by {name}', 'State'], rows)


def _details(report: Report) -> list[str]:
    return [
        f'The last probe of {name} printed:\n{textwrap.indent(details, "  ")}'
        for name, watch in report['watches'].items()
        if (details := watch.get('details'))
    ]


def _watches(report: Report, now: float) -> str:
    rows = [
        [
            name,
            _kind(watch),
            paint_state(watch['state']),
            times.ago(watch['probed'], now),
            times.ago(times.from_iso(watch['since']), now),
            watch['reason'],
        ]
        for name, watch in report['watches'].items()
    ]
    headings = ['Watch', 'Kind', 'State', 'Probed', 'Changed', 'Reason']
    return table(headings, rows) if rows else 'The charm watches nothing.'


def _old_watches(report: Report | None, now: float) -> str:
    if not report or not report['watches']:
        return 'It left no readings.'
    rows = [
        [
            name,
            _kind(watch),
            paint_state('unknown'),
            times.ago(times.from_iso(watch['since']), now),
            f'was {watch["state"]}' + (f': {watch["reason"]}' if watch['reason'] else ''),
        ]
        for name, watch in report['watches'].items()
    ]
    taken = times.when(report['time'], now)
    old = table(['Watch', 'Kind', 'State', 'Changed', 'Last reading'], rows)
    return f'Nothing is being watched. These readings are old, from {taken}:\n{old}'


def _kind(watch: WatchReport) -> str:
    return '-' if watch['kind'] == 'undefined' else watch['kind']


def _timers(report: Report, now: float) -> str:
    rows = [
        [
            name,
            times.when(timer['due'], now),
            f'every {times.span(timer["every"])}' if timer['every'] else 'no',
        ]
        for name, timer in sorted(report['timers'].items(), key=lambda item: item[1]['due'])
    ]
    return table(['Timer', 'Due', 'Repeats'], rows) if rows else ''


def _last_kick(report: Report | Outage, now: float) -> str:
    for entry in reversed(reports.history(report)):
        if entry['event'] == 'kick':
            ended = times.when(entry['time'], now)
            return f'Last kick: {entry["unit"]} at {ended}, delivered in {entry["latency"]:.2f} s'
    return ''
