"""Finds in the journal how a service ended at some moment, and what it last wrote."""

from __future__ import annotations

import itertools
import math
import signal
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypedDict

from .._secrets import redact_lines
from .._text import one_line

# systemd's MESSAGE_ID for a process that failed, a unit that failed, and one that ended well.
_PROCESS_EXIT = '98e322203f7a4ed290d09fe03c09fe15'
_UNIT_FAILED = 'd9b373ed55a64feb8242e02dbe79a49c'
_UNIT_SUCCESS = '7ad2d189f7e94e70a38c781354912448'

# Counted apart, or systemd's many lines about a crash would push out the service's own.
_OWN_LINES, _SYSTEMD_LINES = 8, 4
_MAX_LINE = 300
# How late journald may be in reading a service's output.
_LAG = 2.0
# A watch reports a stop as it begins, and systemd allows it 90 s by default.
_LONGEST_STOP = 100.0
# A watch may report a crash only after systemd has begun the next run.
_LATEST_REPORT = 30.0
# systemd writes a line for each process that it kills.
_MAX_ENTRIES = 2000


class ExitStatus(TypedDict):
    result: str
    """systemd's word, such as `exit-code`, `signal`, `timeout`, `oom-kill` or `success`."""
    code: int | None
    signal: str | None


class Line(NamedTuple):
    time: float
    source: str
    text: str


class _Entry(NamedTuple):
    time: float
    invocation: str
    message_id: str
    fields: Mapping[str, Any]

    def text(self, name: str) -> str:
        value = self.fields.get(name, '')
        return value.decode(errors='replace') if isinstance(value, bytes) else str(value)


_Run = list[_Entry]
"""What systemd wrote about one invocation of a service."""


class Journal:
    def __init__(self) -> None:
        """Raises ImportError without systemd-python, and OSError if it cannot be opened."""
        from systemd import journal  # pyright: ignore[reportAttributeAccessIssue]

        self._reader: Any = journal.Reader()

    def look_up(
        self, service: str, state: str, moment: float
    ) -> tuple[ExitStatus | None, list[Line]]:
        """Return the exit status and last lines of the run that a watch found in this state."""
        self._select()
        if not (latest := next(self._before(moment), None)):
            return None, []
        boot = _hex(latest.fields['_BOOT_ID'])
        self._select(_BOOT_ID=boot, _PID='1', UNIT=service)
        earlier, run, later = _choose(self._runs_around(moment), state, moment)
        result = None if state == 'faulty' else _result(run)
        until = max(moment, result.time if result else moment) + _LAG
        of_systemd = [entry for entry in run if entry.time <= until][-_SYSTEMD_LINES:]

        self._select(_BOOT_ID=boot, _SYSTEMD_UNIT=service)
        since = earlier[-1].time if earlier else 0.0
        written = itertools.takewhile(lambda entry: entry.time > since, self._before(until))
        of_run = (entry for entry in written if _is_of_run(entry, earlier, run, later))
        # Twice as many are masked as shown, since a key's first lines tell what its last ones are.
        own = list(itertools.islice(of_run, 2 * _OWN_LINES))[::-1]
        lines = _lines(own)[-_OWN_LINES:] + _lines(of_systemd)
        return result and _exit_status(run, result), sorted(lines, key=lambda line: line.time)

    def _runs_around(self, moment: float) -> list[_Run]:
        before = _first_runs(self._before(moment + _LAG), lambda run: run[0].time <= moment, 3)
        self._reader.seek_realtime(moment + _LAG)
        after = itertools.takewhile(
            lambda entry: entry.time <= moment + _LONGEST_STOP, self._walk(self._reader.get_next)
        )
        entries = [*reversed(before), *_first_runs(after, lambda _: True, 2)]
        return list(_split(iter(entries)))

    def _select(self, **fields: str) -> None:
        self._reader.flush_matches()
        self._reader.add_match(**fields)

    def _before(self, moment: float) -> Iterator[_Entry]:
        self._reader.seek_realtime(moment)
        return self._walk(self._reader.get_previous)

    def _walk(self, step: Callable[[], Mapping[str, Any]]) -> Iterator[_Entry]:
        for fields in itertools.islice(iter(step, {}), _MAX_ENTRIES):
            sent = fields.get('_SOURCE_REALTIME_TIMESTAMP') or fields['__REALTIME_TIMESTAMP']
            invocation = fields.get('_SYSTEMD_INVOCATION_ID') or fields.get('INVOCATION_ID')
            yield _Entry(
                sent.timestamp(), _hex(invocation), _hex(fields.get('MESSAGE_ID')), fields
            )


def _hex(identifier: object) -> str:
    """systemd-python gives some as UUIDs and some as text."""
    return str(identifier or '').replace('-', '')


def _split(entries: Iterator[_Entry]) -> Iterator[_Run]:
    return (list(run) for _, run in itertools.groupby(entries, lambda entry: entry.invocation))


def _first_runs(
    entries: Iterator[_Entry], counts: Callable[[_Run], bool], most: int
) -> list[_Entry]:
    found: list[_Entry] = []
    for run in _split(entries):
        found += run
        if (most := most - counts(run)) == 0:
            break
    return found


def _choose(runs: list[_Run], state: str, moment: float) -> tuple[_Run, _Run, _Run]:
    """Return the run that the reading was about, between its neighbours. Each may be empty."""
    padded: list[_Run] = [[], [], *runs, []]
    at = 1 + sum(run[0].time <= moment for run in runs)
    own, previous = _result(padded[at]), _result(padded[at - 1])
    if state != 'faulty' and previous and not (own and own.time <= moment):
        is_recent = moment - previous.time <= _LATEST_REPORT
        # One that a watch calls stopped may be on its way down, and not up after a crash.
        is_stopping = state == 'stopped' and any(e.text('JOB_TYPE') == 'stop' for e in padded[at])
        at -= state == 'failed' or (is_recent and not is_stopping)
    return padded[at - 1], padded[at], padded[at + 1]


def _is_of_run(entry: _Entry, earlier: _Run, run: _Run, later: _Run) -> bool:
    """A run may write before systemd says that it began, and be read after it has ended."""
    if not run:
        return not later
    invocations = {each[0].invocation for each in (earlier, run, later) if each}
    if entry.invocation and entry.invocation in invocations:
        return entry.invocation == run[0].invocation
    # journald cannot tell the run of a process that has gone, so take the nearest.
    since = (earlier[-1].time + run[0].time) / 2 if earlier else -math.inf
    until = (run[-1].time + later[0].time) / 2 if later else math.inf
    return since < entry.time <= until


def _result(run: _Run) -> _Entry | None:
    return next((each for each in run if each.message_id in (_UNIT_FAILED, _UNIT_SUCCESS)), None)


def _exit_status(run: _Run, result: _Entry) -> ExitStatus:
    word = one_line(result.text('UNIT_RESULT')) or 'success'
    status: ExitStatus = {'result': word, 'code': None, 'signal': None}
    # The first exit is the cause. A failed reload ends nothing.
    exits = (e for e in run if e.message_id == _PROCESS_EXIT and e.text('COMMAND') != 'ExecReload')
    if (cause := next(exits, None)) and cause.text('EXIT_STATUS').isdecimal():
        number = int(cause.text('EXIT_STATUS'))
        if cause.text('EXIT_CODE') == 'exited':
            status['code'] = number
        else:
            names = {each.value: each.name for each in signal.Signals}
            status['signal'] = names.get(number, f'signal {number}')
    return status


def _lines(entries: list[_Entry]) -> list[Line]:
    # Colours go before masking, since they may stand between a secret and its name.
    found = [
        (entry, text)
        for entry in entries
        for line in entry.text('MESSAGE').splitlines()[-2 * _OWN_LINES :]
        if (text := one_line(line, 4 * _MAX_LINE))
    ]
    masked = redact_lines(text for _, text in found)
    return [
        Line(entry.time, _source(entry), one_line(text, _MAX_LINE))
        for (entry, _), text in zip(found, masked, strict=True)
    ]


def _source(entry: _Entry) -> str:
    return one_line(entry.text('SYSLOG_IDENTIFIER') or entry.text('_COMM'), 40)
