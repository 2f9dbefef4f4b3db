"""`kicker kick`, `pause` and `resume`. Each reaches even a daemon that is down."""

from __future__ import annotations

import time
from argparse import Namespace
from typing import TYPE_CHECKING

from .._names import LimitError
from .._paths import Paths
from .._protocol import control, inbox, notices
from . import delivery, reports, times, units
from .errors import CommandError, Exit
from .output import Output, print_error
from .reports import Outage

if TYPE_CHECKING:
    from .._protocol.messages import Batch, Operation
    from .._protocol.reports import Report

_LONGEST_PAUSE = 365 * 86400


def pause(options: Namespace, output: Output) -> Exit:
    if options.span is not None and not 0 < options.span <= _LONGEST_PAUSE:
        raise CommandError(
            f'cannot pause for {times.span(options.span)}: give a time of up to '
            f'{times.span(_LONGEST_PAUSE)}, or leave out --for to pause until resumed'
        )
    paths, now = units.choose(options), time.time()
    until = None if options.span is None else now + options.span
    end = '"kicker resume"' if until is None else times.when(until, now)
    outage = send(paths, {'do': 'pause', 'for': options.span})
    fields = {'unit': paths.unit, 'queued': bool(outage), 'paused_until': times.to_iso(until)}
    output.write(fields, f'Kicks for {paths.unit} are paused until {end}. Changes wait.')
    _warn_if_queued(outage)
    return Exit.OK


def resume(options: Namespace, output: Output) -> Exit:
    paths = units.choose(options)
    outage = send(paths, {'do': 'resume'})
    output.write({'unit': paths.unit, 'queued': bool(outage)}, f'Kicks for {paths.unit} are on.')
    _warn_if_queued(outage)
    return Exit.OK


def kick(options: Namespace, output: Output) -> Exit:
    if options.wait:
        units.refuse_to_wait_in_hook()
    paths, began = units.choose(options), time.monotonic()
    outage = send(paths, {'do': 'kick', 'by_hand': True})
    report = Outage(outage) if outage else reports.fetch(paths)
    delivered = False
    if options.wait and not isinstance(report, Outage):
        report, delivered = _await_delivery(paths, report, options.timeout)
    worst = delivery.of_units(paths, report)[0]
    if delivered:
        text, status = f'Kicked {paths.unit} in {time.monotonic() - began:.2f} s.', Exit.OK
    elif options.wait or worst.state in ('paused', 'daemon-down'):
        text = f'The kick has to wait. {delivery.headline(worst, paths, report, time.time())}'
        status = Exit.DAEMON_DOWN if isinstance(report, Outage) else Exit.NO
    else:
        text, status = f'Asked for a kick of {paths.unit}.', Exit.OK
    fields = {'unit': paths.unit, 'queued': bool(outage), 'delivered': delivered}
    output.write({**fields, 'verdict': worst.to_json()}, text)
    return status


def _await_delivery(paths: Paths, asked: Report, timeout: float) -> tuple[Report | Outage, bool]:
    """Wait until the kick is acknowledged, has failed once more, or cannot be sent."""
    report = asked
    for report in reports.poll(paths, timeout):
        if isinstance(report, Outage):
            continue
        if report['pid'] != asked['pid']:  # A new daemon counts from the start.
            asked = report
        deliveries = delivery.of_units(paths, report)
        acknowledged = report['acknowledged'] >= asked['generation']
        if acknowledged and all(
            d.state == 'up-to-date' for d in deliveries if d.unit != paths.unit
        ):
            return report, True
        if deliveries[0].state == 'paused' or _failures(paths, report) > _failures(paths, asked):
            break
    return report, False


def _failures(paths: Paths, report: Report) -> int:
    return sum(each.failures for each in delivery.of_units(paths, report))


def send(
    paths: Paths, operation: Operation, *, timeout: float = control.ANSWER_TIMEOUT
) -> control.NoAnswerError | None:
    """Send an operation. If it had to be left in the inbox, return why."""
    batch = inbox.batch([operation])
    if not (outage := _ask(paths, batch, timeout)):
        return None
    try:
        inbox.leave(paths, batch)
    except LimitError as error:
        raise CommandError(str(error), Exit.NO) from None
    except OSError as error:
        # A slow daemon may yet act on the first copy, so ask again. The id makes it count once.
        if outage := _ask(paths, batch, control.ANSWER_TIMEOUT):
            message = f'cannot store the request: {error.strerror}; and {outage}'
            raise CommandError(message, Exit.DAEMON_DOWN) from None
    return outage


def _ask(paths: Paths, batch: Batch, timeout: float) -> control.NoAnswerError | None:
    try:
        answer = control.ask(paths, {'do': 'sync', 'letter': batch}, timeout=timeout)
    except control.NoAnswerError as outage:
        return outage
    if answer['refused']:
        raise CommandError(answer['refused'][0], Exit.NO)
    if cause := answer.get('unsaved'):
        kinds = {operation['do'] for operation in batch['orders']}
        if 'notify' in kinds:
            raise CommandError(notices.unsaved(cause), Exit.NO)
        if 'kick' not in kinds:  # A new daemon kicks anyway.
            print_error(f'cannot store this: {cause}; it holds only until the daemon restarts')
    return None


def _warn_if_queued(outage: Exception | None) -> None:
    if outage:
        print_error(f'{outage}; it will find this request when it is back')
