"""Commands that show what has happened: `debug-log` and `show-status-log`. Times are in UTC."""

from __future__ import annotations

import datetime
import fnmatch
import time

from tests.testbed.juju.common import JujuError, UsageError
from tests.testbed.juju.common.link import Json
from tests.testbed.juju.server.entities import History
from tests.testbed.juju.server.log import Record, rank

from .registry import JUJU, Request, table

_DEFAULT_LINES = 10  # Juju's, for debug-log.
_DEFAULT_ENTRIES = 20  # Juju's, for show-status-log.
_JUJU_4_LAG = 1.8  # Seconds by which its show-status-log lags behind `juju status`.


@JUJU.add('debug-log', i='include', x='exclude', l='level', n='lines')
async def debug_log(
    request: Request,
    *,
    replay: bool = False,
    tail: bool = False,
    no_tail: bool = False,
    lines: int = -1,
    limit: int = -1,
    level: str = 'TRACE',
    include: tuple[str, ...] = (),
    exclude: tuple[str, ...] = (),
    include_module: tuple[str, ...] = (),
    date: bool = False,
    ms: bool = False,
    utc: bool = False,
) -> None:
    if no_tail and lines >= 0:
        raise JujuError('setting --no-tail and --lines not valid')
    lines = _DEFAULT_LINES if lines < 0 else lines
    lowest, log = rank(level), request.model.log

    def wanted(record: Record) -> bool:
        return (
            rank(record.level) >= lowest
            and (not include or _is_from(record, include))
            and not _is_from(record, exclude)
            and record.module.startswith(include_module or '')
        )

    def line(record: Record) -> str:
        stamp = _moment(record.when).isoformat(' ', 'milliseconds')
        stamp = stamp[0 if date else 11 : 23 if ms else 19]
        return f'{record.entity}: {stamp} {record.level} {record.module} {record.message}\n'

    def follow(record: Record) -> None:
        if wanted(record):
            request.client.write(line(record))

    records = [record for record in log.records if wanted(record)]
    if limit > 0:
        records = records[:limit] if replay else records[-limit:]
    elif limit < 0 and not replay:
        records = records[max(len(records) - lines, 0) :]
    request.client.write(''.join(map(line, records)))
    if tail and not no_tail:
        log.followers.append(follow)
        await request.client.wait_closed()
        log.followers.remove(follow)


def _is_from(record: Record, names: tuple[str, ...]) -> bool:
    """Whether one of `names`, each a tag, a unit or an application, covers the record."""
    app = record.entity.removeprefix('unit-').rpartition('-')[0]
    return any(
        fnmatch.fnmatch(record.entity, f'unit-{name.replace("/", "-")}' if '/' in name else name)
        or name == app
        for name in names
    )


@JUJU.add('show-status-log')
def show_status_log(
    request: Request,
    name: str,
    *,
    type: str = 'unit',
    n: int = 0,
    days: int = 0,
    utc: bool = False,
) -> list[Json] | str:
    entries = sorted(
        (
            (entry, kind)
            for kind, history in _histories(request, name, type).items()
            for entry in history.entries
            if not days or entry.since > time.time() - days * 86400
        ),
        key=lambda pair: pair[0].since,
    )
    stamp = '%Y-%m-%dT%H:%M:%S.%fZ'
    if request.model.is_juju_4:
        entries = [pair for pair in entries if pair[0].since < time.time() - _JUJU_4_LAG]
        stamp = '%Y-%m-%dT%H:%M:%SZ'
    rows = [
        {
            'status': entry.current,
            **({'message': entry.message} if entry.message else {}),
            'since': _moment(entry.since).strftime(stamp),
            'type': kind,
        }
        for entry, kind in (entries if days else entries[-(n or _DEFAULT_ENTRIES) :])
    ]
    if not request.human_readable:
        return rows
    cells = [(row['since'], row['type'], row['status'], row.get('message', '')) for row in rows]
    return table([('Time', 'Type', 'Status', 'Message'), *cells])


def _histories(request: Request, name: str, kind: str) -> dict[str, History]:
    if kind == 'application':
        return {kind: request.model.app(name).status}
    if kind not in ('unit', 'juju-unit', 'workload'):
        raise UsageError(f'the test bed keeps no status history of type "{kind}"')
    unit = request.model.unit(name)
    both = {'juju-unit': unit.agent, 'workload': unit.workload}
    return both if kind == 'unit' else {kind: both[kind]}


def _moment(when: float) -> datetime.datetime:
    return datetime.datetime.fromtimestamp(when, datetime.timezone.utc)
