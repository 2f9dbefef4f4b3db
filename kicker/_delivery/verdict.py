"""Sums up the problems of a principal's workload in one reading, for its subordinate's status."""

from __future__ import annotations

from collections.abc import Sequence

from .._reading import Reading
from .._text import listed, one_line
from .problems import Problem

# These leave room in a status for what follows the cause.
_MAX_CAUSE = 120
_MAX_CAUSES = 160


def verdict(
    alarms: Sequence[Problem],
    waiting: Sequence[Problem] = (),
    on_purpose: Sequence[Problem] = (),
    *,
    is_principal_active: bool = False,
) -> Reading:
    if not alarms and waiting:
        return Reading('unknown', _causes(waiting))
    if not alarms:
        return Reading('ready', _causes(on_purpose))
    data: dict[str, object] = {'principal-active': True} if is_principal_active else {}
    if subject := next((each.subject for each in alarms if each.subject), None):
        data['hint'] = one_line(f'if it is gone for good, run forget name={subject}')
    return Reading('not-ready', _causes(alarms), data)


def _causes(problems: Sequence[Problem]) -> str:
    """Two watches may follow one service."""
    reasons = list(dict.fromkeys(one_line(each.reason, _MAX_CAUSE) for each in problems))
    texts = (listed(reasons, most) for most in (3, 2))
    return next((text for text in texts if len(text) <= _MAX_CAUSES), listed(reasons, 1))
