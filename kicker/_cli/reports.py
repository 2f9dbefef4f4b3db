"""Gets the daemon's report, or what is left of it when the daemon is down."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .. import _control, _files
from .._paths import Paths

# Below what a person notices. A report costs the daemon about a millisecond.
POLL_PERIOD = 0.1


class Report(NamedTuple):
    fields: Mapping[str, Any]
    """As the daemon's `Reporter` makes them. Empty if it is down and left none."""

    outage: _control.NoAnswerError | None
    """If set, the fields are old."""


def fetch(paths: Paths) -> Report:
    try:
        return Report(_control.ask(paths, {'do': 'report'}), None)
    except _control.NoAnswerError as error:
        return Report(_files.load_if_readable(paths.last_report) or {}, error)


def poll(paths: Paths, timeout: float) -> Iterator[Report]:
    """Yield reports until the time is up, and at least one."""
    deadline = time.monotonic() + timeout
    yield fetch(paths)
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(POLL_PERIOD, left))
        yield fetch(paths)
