"""`kicker notify`: over the control socket for root, and the notice socket for other users."""

from __future__ import annotations

import os
import time
from argparse import Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING

from .._paths import Paths
from .._protocol import control, notices
from . import delivery, operations, reports, times, units
from .arguments import DEFAULT_TIMEOUT
from .errors import CommandError, Exit
from .output import Output, plain
from .reports import Outage

if TYPE_CHECKING:
    from .._protocol.messages import Notify
    from .._protocol.reports import Report

# A workload's callback is waiting. If the daemon is slower than this, the inbox takes over.
_ANSWER_TIMEOUT = 0.2
# Only root can use the inbox. This outlasts a restart of the daemon.
_USER_TIMEOUT = 10.0


def notify(options: Namespace, output: Output) -> Exit:
    try:
        notice = notices.operation(options.key, _pairs(options.data))
    except ValueError as error:
        raise CommandError(str(error)) from None
    if options.wait:
        units.refuse_to_wait_in_hook()
    paths, timeout = units.find(options), options.timeout
    send_timeout = _USER_TIMEOUT if timeout is None else timeout
    if timeout is None:
        timeout = DEFAULT_TIMEOUT
    outage = None
    if units.is_readable(paths):
        outage = operations.send(paths, notice, timeout=_ANSWER_TIMEOUT)
        if options.wait:
            _await_delivery(paths, notice['key'], timeout)
    else:
        _send_as_user(paths, notice, send_timeout, timeout if options.wait else None)
    fields = {'unit': paths.unit, 'queued': bool(outage)}
    output.write({**fields, 'delivered': True} if options.wait else fields, '')
    return Exit.OK


def _await_delivery(paths: Paths, key: str, timeout: float) -> None:
    """Wait through failed kicks and restarts, since the notice outlasts them."""
    first: Report | None = None
    for report in reports.poll(paths, timeout):
        if isinstance(report, Outage):
            continue
        if first is None or report['pid'] != first['pid']:  # A new daemon counts from the start.
            first = report
        if key not in report['notices'] or report['acknowledged'] >= first['generation']:
            return
    report = reports.fetch(paths)
    own = next(each for each in delivery.of_units(paths, report) if each.unit == paths.unit)
    cause = plain(delivery.headline(own, paths, report, time.time()))
    status = Exit.DAEMON_DOWN if isinstance(report, Outage) else Exit.NO
    raise CommandError(f'{_not_handled(timeout)}; {cause}', status)


def _send_as_user(
    paths: Paths, notice: Notify, send_timeout: float, wait_timeout: float | None
) -> None:
    """Send the notice until it is taken, or handled. Its id keeps it from counting twice."""
    request, began = {**notice, 'id': os.urandom(8).hex()}, time.monotonic()
    taken, timeout = False, send_timeout
    while True:
        delay = reports.POLL_PERIOD
        try:
            answer = control.send_notice(paths, request)
        except control.NotPermittedError:  # The hook or daemon that opens it may be running.
            cause = f'the charm of {paths.unit} lists no user in notices_from'
            failure = CommandError(f'cannot send the notice: {cause}; use sudo')
        except control.NoAnswerError as error:
            failure = CommandError(f'cannot send the notice: {error}', Exit.DAEMON_DOWN)
        else:
            if 'forbidden' in answer:
                raise CommandError(answer['forbidden'])
            if 'refused' in answer:
                raise CommandError(answer['refused'], Exit.NO)
            taken, delay = 'handled' in answer, answer.get('retry_after', delay)
            if taken:
                if answer.get('handled') or wait_timeout is None:
                    return
                timeout = wait_timeout
            failure = CommandError('cannot send the notice: this user sends too many', Exit.NO)
        if (left := began + timeout - time.monotonic()) <= 0:
            raise CommandError(_not_handled(timeout), failure.status) if taken else failure
        time.sleep(min(delay, left))


def _not_handled(timeout: float) -> str:
    return f'the notice is stored, but the charm did not handle it within {times.span(timeout)}'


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
