"""`kicker status`: one verdict, then the evidence."""

from __future__ import annotations

import time
from argparse import Namespace
from collections.abc import Mapping
from typing import Any

from .._paths import Paths
from . import reports, times, units, verdicts
from .errors import Exit
from .output import Output, paint_state, plain, table
from .reports import Report


def status(options: Namespace, output: Output) -> Exit:
    paths = units.choose(options)
    report = reports.fetch(paths)
    output.write(to_json(paths, report), render(paths, report, colour=True))
    if report.outage:
        return Exit.DAEMON_DOWN
    return Exit.OK if verdicts.judge(paths, report)[0].state == 'up-to-date' else Exit.NO


def render(paths: Paths, report: Report, *, colour: bool = False, now: float | None = None) -> str:
    """Return what the command prints for people."""
    now = time.time() if now is None else now
    sections = [_opening(paths, report, now)]
    if report.outage:
        sections += [_old_watches(report.fields, now)]
    else:
        sections += [_watches(report.fields, now), _timers(report.fields, now)]
    text = '\n\n'.join(filter(None, [*sections, _last_kick(report.fields, now)]))
    return text if colour else plain(text)


def to_json(paths: Paths, report: Report) -> dict[str, Any]:
    """Return what the command prints for programs."""
    judged = verdicts.judge(paths, report)
    live = {} if report.outage else report.fields
    return {
        'unit': paths.unit,
        'verdict': judged[0].to_json(),
        'principal': next((v.to_json() for v in judged if v.unit != paths.unit), None),
        'paused_until': times.to_iso(live.get('paused_until')),
        'undelivered': live.get('owed', []),
        'watches': {
            name: _watch_to_json(watch, report)
            for name, watch in report.fields.get('watches', {}).items()
        },
        'timers': {
            name: {'due': times.to_iso(timer['due']), 'every': timer['every']}
            for name, timer in live.get('timers', {}).items()
        },
        'notices': live.get('notices', {}),
    }


def _watch_to_json(watch: Mapping[str, Any], report: Report) -> dict[str, Any]:
    reading = {key: watch[key] for key in ('state', 'reason', 'data', 'since')}
    if not report.outage:
        return {'kind': watch['kind'], **reading, 'probed': times.to_iso(watch['probed'])}
    unknown = {'state': 'unknown', 'reason': str(report.outage), 'data': {}, 'since': None}
    return {'kind': watch['kind'], **unknown, 'probed': None, 'last_known': reading}


def _opening(paths: Paths, report: Report, now: float) -> str:
    worst, *others = verdicts.judge(paths, report)
    details = verdicts.advice(worst, paths)
    if not report.outage and (owed := report.fields['owed']):
        details.insert(0, f'Not delivered yet: {", ".join(owed)}')
    return '\n'.join(
        [
            verdicts.headline(worst, report, now),
            *(f'  {line}' for line in details),
            *(verdicts.headline(other, report, now) for other in others),
        ]
    )


def _watches(fields: Mapping[str, Any], now: float) -> str:
    rows = [
        [
            name,
            _kind(watch),
            paint_state(watch['state']),
            times.ago(watch['probed'], now),
            times.ago(times.from_iso(watch['since']), now),
            watch['reason'],
        ]
        for name, watch in fields['watches'].items()
    ]
    headings = ['Watch', 'Kind', 'State', 'Probed', 'Changed', 'Reason']
    return table(headings, rows) if rows else 'The charm watches nothing.'


def _old_watches(fields: Mapping[str, Any], now: float) -> str:
    rows = [
        [
            name,
            _kind(watch),
            paint_state('unknown'),
            times.ago(times.from_iso(watch['since']), now),
            f'was {watch["state"]}' + (f': {watch["reason"]}' if watch['reason'] else ''),
        ]
        for name, watch in fields.get('watches', {}).items()
    ]
    if not rows:
        return 'It left no readings.'
    taken = times.when(fields['time'], now)
    old = table(['Watch', 'Kind', 'State', 'Changed', 'Last reading'], rows)
    return f'Nothing is being watched. These readings are old, from {taken}:\n{old}'


def _kind(watch: Mapping[str, Any]) -> str:
    return '-' if watch['kind'] == 'undefined' else watch['kind']


def _timers(fields: Mapping[str, Any], now: float) -> str:
    rows = [
        [
            name,
            times.when(timer['due'], now),
            f'every {times.span(timer["every"])}' if timer['every'] else 'no',
        ]
        for name, timer in sorted(fields['timers'].items(), key=lambda item: item[1]['due'])
    ]
    return table(['Timer', 'Due', 'Repeats'], rows) if rows else ''


def _last_kick(fields: Mapping[str, Any], now: float) -> str:
    for entry in reversed(fields.get('history', [])):
        if entry['event'] == 'kick':
            landed = times.when(entry['time'], now)
            return f'Last kick: {entry["unit"]} at {landed}, delivered in {entry["latency"]:.2f} s'
    return ''
