"""Puts what was found into one reading, and keeps that within its size. No I/O."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

from ..._reading import MAX_DATA_BYTES, Reading, State
from ..._text import listed
from ..._watches.workload_lists import LISTS, PROBLEMS, Fault
from ..systemd.conditions import Condition, is_failure, phrase

# When the data is too large, a list names at most this many instances of a template.
_MAX_NAMED = 50


def summarise(
    found: Mapping[str, Condition],
    sockets: Mapping[str, Sequence[str]],
    faults: Sequence[Fault] = (),
    lost_addresses: Sequence[str] = (),
    daemons: Sequence[str] = (),
) -> Reading:
    lists: dict[str, list[str]] = {name: [] for name in LISTS}
    for name, condition in found.items():
        lists['failed' if is_failure(condition) else condition].append(name)
    state, reason = _verdict(found, faults, daemons)
    seldom = {'faults': list(faults), 'lost-addresses': list(lost_addresses)}
    data = {**lists, 'sockets': sockets, **{key: each for key, each in seldom.items() if each}}
    with contextlib.suppress(ValueError):
        return Reading(state, reason, data)
    with contextlib.suppress(ValueError):
        return Reading(state, reason, data | _folded(lists, sockets, faults))
    limit = f'the names of the services are over {MAX_DATA_BYTES // 1024} KiB'
    return Reading('unknown', f'{limit}: add a pattern to ignore')


def _verdict(
    found: Mapping[str, Condition], faults: Sequence[Fault], daemons: Sequence[str]
) -> tuple[State, str]:
    problems = [
        f'{name} {phrase(condition)}'
        for problem in ('restarting', *PROBLEMS)
        for name, condition in found.items()
        if condition == problem
    ]
    problems += [fault['reason'] for fault in faults]
    running = list(found or daemons)
    if problems or not running:
        return 'not-ready', listed(problems) or 'found no long-running service'
    return 'ready', f'{listed(running)} {phrase("running", len(running))}'


def _folded(
    lists: Mapping[str, list[str]], sockets: Mapping[str, Sequence[str]], faults: Sequence[Fault]
) -> dict[str, Any]:
    """Let a pattern stand for many instances, and count them so that one more is a change."""
    data: dict[str, Any] = {'instances': {}}
    for key, names in lists.items():
        counts = collections.Counter(map(_pattern, names))
        many = {pattern: count for pattern, count in counts.items() if count > _MAX_NAMED}
        data[key] = sorted(many.keys() | {name for name in names if _pattern(name) not in many})
        for pattern, count in many.items():
            data['instances'].setdefault(pattern, {})[key] = count
    named = {name for key in lists for name in data[key]}
    data['sockets'] = {name: each for name, each in sockets.items() if name in named}
    if faults:
        data['faults'] = list(faults[:_MAX_NAMED])
    return {key: value for key, value in data.items() if value or key != 'instances'}


def _pattern(name: str) -> str:
    template, is_instance, _ = name.partition('@')
    return f'{template}@*.service' if is_instance else name
