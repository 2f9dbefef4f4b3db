"""Waits for what no watch can ask: a write that the workload refuses for now, or a task's end."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable
from typing import TypeVar, cast

from .._reading import Reading
from .._text import describe
from . import backend
from .kicker import Duration, to_period, to_seconds

logger = logging.getLogger(__name__)

T = TypeVar('T')
Errors = type[Exception] | tuple[type[Exception], ...]

_FIRST_GAP, _LAST_GAP = 0.25, 5.0
_LONGEST_SIMULATED = 24 * 3600.0  # So that a test of an endless retry ends.


def retry(
    function: Callable[[], T],
    *,
    timeout: Duration,
    period: Duration | None = None,
    errors: Errors | None = None,
) -> T:
    """Call a function in this hook until it neither raises nor returns ``False``.

    It returns the function's result. If the time runs out, the last call's outcome stands: its
    exception is raised, or ``False`` is returned. A reading that is not ready counts as ``False``.

    Args:
        function: It takes no arguments.
        timeout: How long to keep trying, or ``math.inf``. A call is never cut short.
        period: The pause between calls. By default it is 0.25 s, doubling to 5 s.
        errors: The exceptions that mean "not yet". By default all do, unless the timeout is
            endless: a dead server would then hold the machine lock for ever.
    """
    if not callable(function):
        raise TypeError('cannot retry that: pass the function, and not its result')
    left = to_seconds('timeout', timeout, at_least=0.0, endless=True)
    gap = to_period(period) or _FIRST_GAP
    if errors is None:
        errors = () if left == math.inf else Exception
    if is_simulated := bool(backend.overrides):  # Under `kicker.testing`, time does not pass.
        left = min(left, _LONGEST_SIMULATED)
    last_error = ''
    while True:
        began = time.monotonic()
        try:
            result = function()
        except errors as error:
            if (left := left - (time.monotonic() - began)) <= 0:
                raise
            if (text := describe(error)) != last_error:
                logger.info('kicker: retrying after %s', text)
                last_error = text
        else:
            left -= time.monotonic() - began
            if left <= 0 or not (isinstance(result, bool | Reading) and not result):
                return cast('T', result)
        pause = min(gap, left)
        if not is_simulated:
            time.sleep(pause)
        left -= pause  # Not by the clock, so that a test which patches `sleep` ends at once.
        gap = gap if period is not None else min(2 * gap, _LAST_GAP)
