"""Follows one watch for `Kicker.wait` and `kicker wait`, with no reading from before the call."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from .. import _reading
from .._paths import Paths
from .._reading import UNFINISHED, UNREAD, Reading
from . import control

if TYPE_CHECKING:
    from .messages import WaitRequest

# systemd restarts the daemon after a second.
_RETRY_GAP = 0.05
# Far below what a socket can wait for. No probe may take longer.
_LONGEST_REQUEST = 7 * 24 * 3600.0


def fresh_readings(
    paths: Paths,
    watch: str,
    timeout: float,
    *,
    once: bool = False,
    period: float | None = None,
    definition: int | None = None,
) -> Iterator[Reading | control.NoAnswerError]:
    """Until the time is up, and at least once, yield a reading or why the daemon gave none."""
    began = time.monotonic()
    request: WaitRequest = {
        'do': 'wait',
        'watch': watch,
        'definition': definition,
        'period': period,
        'seen': None,
        'waited': 0.0,
        'limit': min(timeout, _LONGEST_REQUEST),
    }
    while True:
        try:
            limit = request['limit'] + control.ANSWER_TIMEOUT
            fields = request['seen'] = control.ask(paths, request, timeout=limit)['reading']
        except control.NoAnswerError as error:
            request['seen'] = None
            yield error
            time.sleep(_RETRY_GAP)
        else:
            reading = _reading.from_json(fields) if fields else UNREAD
            yield UNFINISHED if reading == UNREAD else reading
        request['waited'] = time.monotonic() - began
        request['limit'] = min(timeout - request['waited'], _LONGEST_REQUEST)
        if once or request['limit'] <= 0:
            return
