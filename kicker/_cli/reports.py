"""Gets the daemon's report, or what is left of it when the daemon is down."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple, cast

from .. import _files
from .._paths import Paths
from .._protocol import control

if TYPE_CHECKING:
    from .._json import ReadingJson
    from .._protocol.reports import AlarmReport, HistoryEntry, Report, WatchReport

# Below what a person notices. A report costs the daemon about a millisecond.
POLL_PERIOD = 0.1


class Outage(NamedTuple):
    """The daemon did not answer."""

    error: control.NoAnswerError
    last_report: Report | None = None

    @property
    def reading(self) -> ReadingJson:
        """What every watch reads meanwhile."""
        return {'state': 'unknown', 'reason': str(self.error), 'data': {}, 'since': None}


def fetch(paths: Paths) -> Report | Outage:
    try:
        return control.ask(paths, {'do': 'report'})
    except control.NoAnswerError as error:
        return Outage(error, cast('Report | None', _files.load_if_readable(paths.last_report)))


def poll(paths: Paths, timeout: float) -> Iterator[Report | Outage]:
    """Yield reports until the time is up, and at least one."""
    deadline = time.monotonic() + timeout
    yield fetch(paths)
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(POLL_PERIOD, left))
        yield fetch(paths)


def history(report: Report | Outage) -> list[HistoryEntry]:
    latest = report.last_report if isinstance(report, Outage) else report
    return latest['history'] if latest else []


def alarms(report: Report) -> list[AlarmReport]:
    deliveries = [report['principal'], report] if 'principal' in report else [report]
    return [alarm for each in deliveries for alarm in each.get('alarms', ())]


def watches(report: Report | Outage) -> dict[str, WatchReport]:
    latest = report.last_report if isinstance(report, Outage) else report
    return latest['watches'] if latest else {}


def reading_of(watch: WatchReport) -> ReadingJson:
    return {
        'state': watch['state'],
        'reason': watch['reason'],
        'data': watch['data'],
        'since': watch['since'],
    }
