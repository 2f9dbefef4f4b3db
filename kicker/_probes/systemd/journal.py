"""Asks the journal for runs that ended unseen, and that systemd has since forgotten."""

from __future__ import annotations

import contextlib
import json
import subprocess
from typing import Any, NamedTuple

from ..._files import DAMAGE
from .runs import Run

# From systemd's sd-messages.h.
_SUCCEEDED = '7ad2d189f7e94e70a38c781354912448'
_FAILED = 'd9b373ed55a64feb8242e02dbe79a49c'
_PROCESS_EXITED = '98e322203f7a4ed290d09fe03c09fe15'
# A run takes up to six.
_ENTRIES = 60
_TIMEOUT = 2.0


class LoggedRun(NamedTuple):
    ended_at: float
    run: Run
    is_one_shot: bool
    """Only one that has succeeded shows that."""


def latest_runs(name: str, *, this_boot: bool) -> list[LoggedRun]:
    """Return the runs of a unit or a pattern, oldest first, or none if it cannot. This blocks."""
    argv = ['journalctl', '--quiet', '--output=json', f'--lines={_ENTRIES}', f'--unit={name}']
    argv += ['--boot'] if this_boot else []
    try:
        done = subprocess.run(
            [*argv, '_PID=1'], stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT
        )
    except (OSError, subprocess.TimeoutExpired):
        return []
    return parse(done.stdout)


def parse(output: bytes) -> list[LoggedRun]:
    entries: dict[str, list[dict[str, Any]]] = {}
    for line in output.splitlines():
        with contextlib.suppress(*DAMAGE):
            entry = json.loads(line)
            entries.setdefault(entry['INVOCATION_ID'], []).append(entry)
    runs: list[LoggedRun] = []
    for run, own in entries.items():
        with contextlib.suppress(*DAMAGE):
            runs += _ended(run, own)
    return sorted(runs, key=lambda each: each.ended_at)


def _ended(run: str, entries: list[dict[str, Any]]) -> list[LoggedRun]:
    by_kind = {entry.get('MESSAGE_ID'): entry for entry in entries}
    finished = [each for each in entries if _has_finished(each)]
    was_stopped = any(each.get('JOB_TYPE') == 'stop' for each in entries)
    if finished:
        end, result, status = finished[0], 'success', 0
    elif end := by_kind.get(_FAILED):
        result, exited = str(end['UNIT_RESULT']), by_kind.get(_PROCESS_EXITED, {})
        status = int(exited['EXIT_STATUS']) if exited.get('COMMAND') == 'ExecStart' else None
        status = -status if status and exited['EXIT_CODE'] != 'exited' else status
    elif end := by_kind.get(_SUCCEEDED):
        result, status = 'canceled' if was_stopped else 'success', 0
    else:
        return []
    at = int(end.get('_SOURCE_REALTIME_TIMESTAMP') or end['__REALTIME_TIMESTAMP']) / 1e6
    is_one_shot = bool(finished) and not was_stopped
    return [LoggedRun(at, Run(str(end['UNIT']), run, result, status), is_one_shot)]


def _has_finished(entry: dict[str, Any]) -> bool:
    """Of any other type of service, systemd says "Started"."""
    return entry.get('JOB_RESULT') == 'done' and str(entry['MESSAGE']).startswith('Finished ')
