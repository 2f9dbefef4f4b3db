"""`kicker kick`, `notify`, `pause` and `resume`. Each reaches even a daemon that is down."""

from __future__ import annotations

import time
from argparse import Namespace
from collections.abc import Sequence

from .. import _control, _inbox, _notices
from .._paths import Paths
from . import reports, times, units, verdicts
from .errors import CommandError, Exit
from .output import Output, complain
from .reports import Report

# A workload's callback is waiting. If the daemon is slower than this, the inbox takes over.
_NOTIFY_TIMEOUT = 0.2
_LONGEST_PAUSE = 365 * 86400


def notify(options: Namespace, output: Output) -> Exit:
    try:
        order = _notices.order(options.key, _pairs(options.data))
    except ValueError as error:
        raise CommandError(str(error)) from None
    paths = units.choose(options)
    outage = _send(paths, order, timeout=_NOTIFY_TIMEOUT)
    output.write({'unit': paths.unit, 'queued': bool(outage)}, '')
    return Exit.OK


def pause(options: Namespace, output: Output) -> Exit:
    if options.span is not None and not 0 < options.span <= _LONGEST_PAUSE:
        raise CommandError(
            f'cannot pause for {times.span(options.span)}: give a time of up to '
            f'{times.span(_LONGEST_PAUSE)}, or leave out --for to pause until resumed'
        )
    paths, now = units.choose(options), time.time()
    until = None if options.span is None else now + options.span
    end = '"kicker resume"' if until is None else times.when(until, now)
    outage = _send(paths, {'do': 'pause', 'for': options.span})
    fields = {'unit': paths.unit, 'queued': bool(outage), 'paused_until': times.to_iso(until)}
    output.write(fields, f'Kicks for {paths.unit} are paused until {end}. Changes wait.')
    _mention(outage)
    return Exit.OK


def resume(options: Namespace, output: Output) -> Exit:
    paths = units.choose(options)
    outage = _send(paths, {'do': 'resume'})
    output.write({'unit': paths.unit, 'queued': bool(outage)}, f'Kicks for {paths.unit} are on.')
    _mention(outage)
    return Exit.OK


def kick(options: Namespace, output: Output) -> Exit:
    if options.wait and units.in_hook():
        raise CommandError(
            'cannot wait for a kick inside a hook, an action or "juju exec", '
            'which holds the machine lock that the kick needs; leave out --wait'
        )
    paths, began = units.choose(options), time.monotonic()
    outage = _send(paths, {'do': 'kick'})
    report = Report({}, outage) if outage else reports.fetch(paths)
    delivered = False
    if options.wait and not report.outage:
        report, delivered = _await_delivery(paths, report, options.timeout)
    worst = verdicts.judge(paths, report)[0]
    if delivered:
        text, status = f'Kicked {paths.unit} in {time.monotonic() - began:.2f} s.', Exit.OK
    elif options.wait or worst.state in ('paused', 'daemon-down'):
        text = f'The kick has to wait. {verdicts.headline(worst, report, time.time())}'
        status = Exit.DAEMON_DOWN if report.outage else Exit.NO
    else:
        text, status = f'Asked for a kick of {paths.unit}.', Exit.OK
    fields = {'unit': paths.unit, 'queued': bool(outage), 'delivered': delivered}
    output.write({**fields, 'verdict': worst.to_json()}, text)
    return status


def _await_delivery(paths: Paths, asked: Report, timeout: float) -> tuple[Report, bool]:
    """Wait until the kick is acknowledged, has failed once more, or cannot be sent."""
    report = asked
    for report in reports.poll(paths, timeout):
        if report.outage:
            continue
        if report.fields['pid'] != asked.fields['pid']:  # A new daemon counts from the start.
            asked = report
        judged = verdicts.judge(paths, report)
        own_is_paid = report.fields['acknowledged'] >= asked.fields['generation']
        if own_is_paid and all(v.state == 'up-to-date' for v in judged if v.unit != paths.unit):
            return report, True
        if judged[0].state == 'paused' or _failures(paths, report) > _failures(paths, asked):
            break
    return report, False


def _failures(paths: Paths, report: Report) -> int:
    return sum(verdict.failures for verdict in verdicts.judge(paths, report))


def _send(
    paths: Paths, order: _inbox.Order, *, timeout: float = _control.ANSWER_TIMEOUT
) -> _control.NoAnswerError | None:
    """Hand over an order. If it had to be left in the inbox, return why."""
    letter = _inbox.letter([order])
    try:
        answer = _control.ask(paths, {'do': 'sync', 'letter': letter}, timeout=timeout)
    except _control.NoAnswerError as outage:
        try:
            _inbox.leave(paths, letter)
        except OSError as error:
            message = f'cannot store the request: {error.strerror}; and {outage}'
            raise CommandError(message, Exit.DAEMON_DOWN) from None
        return outage
    if answer['refused']:
        raise CommandError(answer['refused'][0], Exit.NO)
    return None


def _mention(outage: Exception | None) -> None:
    if outage:
        complain(f'{outage}; it will find this request when it is back')


def _pairs(words: Sequence[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for word in words:
        name, equals, value = word.partition('=')
        if not (name and equals):
            raise ValueError(f'cannot use {word!r} as data: expected NAME=VALUE')
        if name in pairs:
            raise ValueError(f'cannot use {word!r} as data: {name!r} is given twice')
        pairs[name] = value
    return pairs
